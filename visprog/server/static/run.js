// One run as a card. The server writes its answer, pictures and steps, as it does for the report; this file
// turns clicks on them into corrections, and sends those one after another.

import { download, follow, json } from "./api.js";
import { button, el, fill, keepingFocus, plural, pointerReleased, say, single, submitting } from "./dom.js";
import { listen, showSuggestions } from "./marks.js";
import { programEditor } from "./program.js";
import { mount } from "./viewer.js";

export class RunCard {
  /**
   * `key` names the card's drafts. `extra(card)` gives more controls, beside the answer. `before()` precedes each
   * action, and `onChange()` follows each new run. `revive(post)` makes again what the server has forgotten.
   */
  constructor({ key, title, extra, revive, before = async () => {}, onChange = () => {} }) {
    this.extra = extra;
    this.revive = revive;
    this.before = before;
    this.onChange = onChange;
    this.run = null;
    this.queue = Promise.resolve(true);
    this.pending = 0; // actions under way or waiting
    this.sent = new Set(); // the corrections among those
    this.changes = []; // the corrections that were made on this card, and not undone
    this.places = new Map(); // each viewer's zoom
    this.suggested = {}; // boxes, by the name of their step
    this.controller = null;
    this.status = el("span.grow", { role: "status" });
    this.progress = el("div.line.progress", { hidden: true }, this.status, button("Stop", () => this.controller?.abort()));
    this.problem = el("p.notice.error", { role: "alert", hidden: true });
    this.done = el("p.notice.ok", { role: "status", hidden: true });
    this.parts = { answer: el("div.grow", { "aria-live": "polite" }), evidence: el("div.stack"), steps: el("div"), definitions: el("div") };
    this.controls = el("div.row");
    this.editor = programEditor(key, (program) => this.correct({ program }));
    this.actions = el("div.stack");
    this.header = el("header.stack.tight", el("h2", { dir: "auto" }, title));
    this.element = el(
      "article.card.stack.run",
      { tabindex: -1 },
      this.header,
      el("div.stack.pinned", this.progress, this.problem, el("div.row", this.parts.answer, this.controls)),
      [this.parts.evidence, this.parts.steps, this.editor.element, this.actions, this.done, this.parts.definitions],
    );
    listen(this.element, (step, change) => this.correct({ overrides: { [step]: change } }), (step) => this.suggest(step));
  }

  /** The same for two runs with the same program, corrections and answer. */
  get state() {
    return this.run && JSON.stringify([this.run.program, this.run.trace.corrections, this.run.answer]);
  }

  /**
   * Do `action(post)` after the card's earlier actions, unless one of those fails. Returns whether it was done.
   * `post(path, body)` makes a request's result the card's run. Text that the action returns is shown.
   */
  perform(action, doing = "Sending…") {
    const turn = this.pending++ ? this.queue : Promise.resolve(true);
    this.queue = turn.then(async (unbroken) => {
      const before = this.run;
      const done = unbroken && (await this.attempt(action, doing));
      await pointerReleased();
      if (!--this.pending) this.sent.clear();
      this.progress.hidden = true;
      if (this.run === before) {
        this.drawControls();
      } else {
        this.draw();
        this.onChange();
      }
      return done;
    });
    return this.queue;
  }

  async attempt(action, doing) {
    const { signal } = (this.controller = new AbortController());
    const post = async (path, body) => {
      this.run = await follow(path, { ...body, trace: true, view: true }, (event) => this.hear(event, path), signal);
    };
    this.status.textContent = doing;
    this.progress.hidden = false;
    say(this.problem, null);
    say(this.done, null);
    if (!this.run) this.drawControls();
    try {
      await this.before();
      const message = await action(post).catch(async (error) => {
        if (error.code !== 404) throw error;
        await this.revive(post);
        return action(post);
      });
      say(this.done, message);
      return true;
    } catch (error) {
      const dropped = this.pending > 1 ? " What you did after that was not applied." : "";
      say(this.problem, (signal.aborted ? "Stopped." : error.message) + dropped);
      return false;
    }
  }

  correct(change) {
    const [key, { program }] = [JSON.stringify(change), this.run];
    if (this.sent.has(key)) return false;
    this.sent.add(key);
    const done = this.perform(async (post) => {
      if (change.overrides && program !== this.run.program) throw new Error("The program changed before that correction. Make it again.");
      await post(`runs/${this.run.id}/rerun`, change);
      this.changes.push(change);
      if (change.program) this.suggested = {};
    });
    this.drawControls();
    return done;
  }

  undo() {
    return this.perform(async (post) => {
      await post(`runs/${this.run.id}/undo`, {});
      this.changes.pop();
    });
  }

  async suggest(step) {
    const ask = async () => void (this.suggested[step] = await json(`runs/${this.run.id}/alike`, { step }));
    if (await this.perform(ask, "Looking for more like these…")) this.draw();
  }

  hear({ event, ahead, view }, path) {
    if (event === "queued" && ahead) this.status.textContent = `Waiting for ${plural(ahead, "other request")}…`;
    if (event === "started") this.status.textContent = path === "ask" ? "Writing the program…" : "Running the steps…";
    if (event === "program") this.status.textContent = "Running the steps…";
    if (view && !this.run) this.show(view);
  }

  /** What was unfolded, ticked, scrolled or zoomed stays so. */
  show(view) {
    const folds = () => [...this.element.querySelectorAll("[data-fold]")];
    const wasOpen = new Map(folds().map((node) => [node.dataset.fold, node.open ?? node.checked]));
    const scrolled = [...this.element.querySelectorAll(".crops")].map((node) => node.scrollTop);
    for (const [name, node] of Object.entries(this.parts)) node.innerHTML = view[name] ?? ""; // escaped by the server
    for (const node of folds().filter(({ dataset }) => wasOpen.has(dataset.fold))) {
      node[node.matches("details") ? "open" : "checked"] = wasOpen.get(node.dataset.fold);
    }
    this.element.querySelectorAll(".crops").forEach((node, n) => (node.scrollTop = scrolled[n] ?? 0));
    showSuggestions(this.element, this.suggested, (step, change) => this.correct({ overrides: { [step]: change } }));
    mount(this.element, this.places);
  }

  draw() {
    const { run } = this;
    const isWhy = run.trace.method === "why";
    keepingFocus(this.element, () => {
      this.element.classList.add("answered");
      this.show(run.view);
      this.editor.show(isWhy ? null : run.trace);
      this.drawControls();
      fill(this.actions, !isWhy && this.buttons());
    });
  }

  drawControls() {
    const undo = this.run?.trace.corrections.length > 0 && this.run.trace.method !== "why";
    const controls = [undo && button("Undo", single(() => this.undo()), { "data-key": "undo" }), this.extra(this)];
    keepingFocus(this.element, () => fill(this.controls, controls));
  }

  buttons() {
    const { trace } = this.run;
    const edits = Number(this.parts.answer.querySelector("[data-edits]")?.dataset.edits ?? 0);
    const isClip = trace.pictures[trace.steps.find(({ name }) => name === (trace.picture ?? trace.result))?.output?.picture]?.video;
    const save = (part, name) => () => this.perform(() => download(`runs/${this.run.id}/${part}`, name), `Preparing ${name}…`);
    const held = Boolean(this.parts.answer.querySelector("[data-held]"));
    const [text, part, name] = edits > 1 ? ["images", "images", "edited.zip"] : isClip ? ["clip", "clip", "edited.mp4"] : ["image", "image", "edited.png"];
    const result = button(`Download ${text}`, save(`${part}?anyway=${held}`, name), { class: "primary", disabled: held });
    const accept = el("input", { type: "checkbox", onchange: () => (result.disabled = !accept.checked) });
    const question = el("input", { required: true, value: trace.question });
    const teach = async () => {
      const saved = await json(`runs/${this.run.id}/example`, { question: question.value });
      return `Saved to ${saved.file}. The planner uses it from the next question on.`;
    };
    const example = el(
      "form.row.inset",
      { onsubmit: submitting(() => this.perform(teach)) },
      el("label.grow.field", "The question that this program answers, worded to stand alone", question),
      el("button.primary", "Save example"),
    );
    return [
      held && el("label.notice.unsure", accept, " It may still show what was to be hidden. I have looked, and accept it as it is."),
      el(
        "div.row",
        edits > 0 && result,
        button("Download report", save("report", "report.html")),
        edits > 0 && button("Report with originals", save("report?originals=true", "report-with-originals.html")),
        button(edits ? "Trace with originals" : "Download trace", save("trace", "trace.json")),
      ),
      trace.program !== "" && el("details", el("summary.small", "Save as an example"), example),
    ];
  }
}

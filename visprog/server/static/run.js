// One run as a card: its answer, program and steps, and every way to correct them.

import { download, follow, json } from "./api.js";
import { button, el, fill, focusKey, percent, plural, pointerReleased, redraw, say, single, submitting } from "./dom.js";
import { resultView } from "./objects.js";
import { programEditor } from "./program.js";
import { stepView, viewOf } from "./step.js";

const LONG_ANSWER = 40; // characters

export class RunCard {
  /**
   * `pictures` are shown until the trace brings its own. `extra(card)` gives more controls, beside the answer.
   * `revive(post)` makes again what the server has forgotten. `onChange()` follows each new run.
   */
  constructor({ title, pictures = {}, followUp = false, extra, revive, onChange = () => {} }) {
    Object.assign(this, { title, pictures, followUp, extra, revive, onChange });
    this.run = null;
    this.queue = Promise.resolve(true);
    this.pending = 0; // actions under way or waiting
    this.sent = new Set(); // the corrections among those
    this.unfolded = new Set(); // the names of the rounds whose steps are on show
    this.suggested = {}; // boxes, by the name of their step
    this.controller = null;
    this.status = el("span.grow", { role: "status" });
    this.progress = el("div.line.progress", { hidden: true }, this.status, button("Stop", () => this.controller?.abort()));
    this.problem = el("p.notice.error", { role: "alert", hidden: true });
    this.done = el("p.notice.ok", { role: "status", hidden: true });
    this.head = el("div.stack.verdict", { "aria-live": "polite" });
    this.editor = programEditor((program) => this.correct({ program }));
    this.program = el("div");
    this.steps = el("ol.steps", { "aria-label": "Steps" });
    this.actions = el("div.stack");
    this.element = el(
      "article.card.stack.run",
      { tabindex: -1 },
      el("header", followUp && el("p.eyebrow", "Follow-up"), el("h2", title)),
      el("div.stack.pinned", this.progress, this.problem, this.head),
      (this.why = el("div.stack")),
      this.program,
      this.steps,
      this.actions,
      this.done,
    );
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
        this.drawHead();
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
      this.run = await follow(path, { ...body, trace: true }, (event) => this.hear(event, path), signal);
    };
    this.status.textContent = doing;
    this.progress.hidden = false;
    say(this.problem, null);
    say(this.done, null);
    if (!this.run) this.drawHead();
    try {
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
      if (change.program) this.suggested = {};
    });
    this.drawHead();
    return done;
  }

  async suggest(step) {
    const ask = async () => void (this.suggested[step] = await json(`runs/${this.run.id}/alike`, { step }));
    if (await this.perform(ask, "Looking for more like these…")) this.draw();
  }

  hear(event, path) {
    if (event.event === "queued" && event.ahead) {
      this.status.textContent = `Waiting for ${event.ahead} other ${event.ahead === 1 ? "request" : "requests"}…`;
    } else if (event.event === "started") {
      this.status.textContent = path === "ask" ? "Writing the program…" : "Running the steps…";
    } else if (event.event === "program") {
      this.status.textContent = "Running the steps…";
      if (!this.run) fill(this.program, el("pre", event.program));
      if (!this.run) fill(this.steps);
    } else if (event.event === "step" && !this.run) {
      this.steps.append(stepView(event.step, viewOf({ steps: [event.step], pictures: this.pictures })));
    }
  }

  draw() {
    const { run } = this;
    if (!run) return this.drawHead();
    const { trace } = run;
    const hadFocus = this.element.contains(document.activeElement);
    const view = (this.view = viewOf(trace, {
      reused: run.reused,
      again: trace.corrections.length > 0,
      unfolded: this.unfolded,
      suggested: this.suggested,
      suggest: (name) => this.suggest(name),
      correct: (name, change) => this.correct({ overrides: { [name]: change } }),
    }));
    this.element.classList.add("answered");
    this.drawHead();
    fill(
      this.why,
      resultView(view),
      run.error && el(`p.notice.${run.status}`, run.error),
      run.answer !== null && run.explanation !== run.answer && el("p.explanation", run.explanation),
      trace.notes.map((note) => el("p.notice.unsure", note)),
      trace.corrections.length > 0 && history(trace.corrections),
    );
    // The program for "Why?" is the answer's own text, which need not be shown three times.
    const recited = trace.earlier.length > 0 && trace.steps.length === 1 && trace.steps[0].name === "evidence";
    this.program.hidden = this.steps.hidden = recited;
    this.editor.show(trace);
    if (!this.editor.parentNode || !run.program) fill(this.program, run.program !== "" && this.editor);
    redraw(this.steps, trace.steps.map((step, n) => stepView(step, view, n)));
    redraw(this.actions, this.buttons());
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  drawHead() {
    const verdict = this.run && this.view ? this.verdict() : el("span.grow");
    const hadFocus = this.head.contains(document.activeElement);
    redraw(this.head, el("div.row", verdict, this.extra(this)));
    if (hadFocus && !this.head.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  verdict() {
    const { run } = this;
    const { corrections, original } = run.trace;
    const { length: edits } = this.view.edits;
    const answer = edits ? (edits === 1 ? "Image" : plural(edits, "image")) : (run.answer ?? "No answer");
    const undo = () => this.perform((post) => post(`runs/${this.run.id}/undo`, {}));
    return [
      el(answer.length > LONG_ANSWER ? "p.answer.long" : "p.answer", answer),
      run.status !== "ok" && el(`span.badge.${run.status}`, run.status),
      run.confidence !== null &&
        el(`span.badge.${run.confidence < 0.6 ? "unsure" : "ok"}`, `${percent(run.confidence)} confident`),
      corrections.length > 0 && el("span.badge.person", "corrected"),
      original && original.answer !== run.answer && el("span.muted.small", `was ${original.answer ?? "no answer"}`),
      el("span.grow"),
      corrections.length > 0 && button("Undo", single(undo), { "data-key": "undo" }),
    ];
  }

  buttons() {
    const { trace } = this.run;
    const { length: edits } = this.view.edits;
    const save = (part, name) => () => this.perform(() => download(`runs/${this.run.id}/${part}`, name), `Preparing ${name}…`);
    const question = el("input", { required: true, value: trace.question, "data-key": "example" });
    const teach = async () => {
      const saved = await json(`runs/${this.run.id}/example`, { question: question.value });
      form.hidden = true;
      focusKey(this.actions, "teach");
      return `Saved to ${saved.file}. The planner uses it from the next question on.`;
    };
    const form = el(
      "form.row.inset",
      { hidden: true, onsubmit: submitting(() => this.perform(teach)) },
      el("label.grow.field", `The question that this program answers${this.followUp ? ", worded to stand alone" : ""}`, question),
      el("button.primary", "Save example"),
    );
    const open = () => {
      form.hidden = !form.hidden;
      question.focus();
    };
    const row = el(
      "div.row",
      edits === 1 && button("Download image", save("image", "edited.png"), { class: "primary" }),
      edits > 1 && button("Download images", save("images", "edited.zip"), { class: "primary" }),
      button("Download report", save("report", "report.html")),
      button("Download trace", save("trace", "trace.json")),
      trace.program !== "" && button("Save as an example", open, { "data-key": "teach" }),
      el("span.grow"),
      "total" in trace.seconds && el("span.small.muted", `${trace.seconds.total.toFixed(1)} s`),
    );
    return [row, form];
  }
}

function history(corrections) {
  const boxes = (verb, { length }) => length > 0 && `${verb} ${plural(length, "box", "boxes")}`;
  const told = ({ action, step, value, remove, keep, add }) => {
    if (action === "program") return "edited the program";
    if (action === "value") return `set ${step} to ${value}`;
    return `${[boxes("removed", remove), boxes("restored", keep), boxes("drew", add)].filter(Boolean).join(" and ")} in ${step}`;
  };
  return el("p.small.person.history", `A person ${corrections.map(told).join(", then ")}.`);
}

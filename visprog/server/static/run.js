// One run as a card. The server writes its answer, pictures and steps, as it does for the report; this file
// turns clicks on them into corrections, and sends those one after another.

import { download, follow, json, waitingWords } from "./api.js";
import { button, el, fill } from "./dom.js";
import { listen, replace, showSuggestions } from "./marks.js";
import { keepingFocus, pointerReleased, say, single } from "./page.js";
import { programEditor } from "./program.js";
import { mount } from "./viewer.js";

const PLANNING = "Writing the program…", RUNNING = "Running the steps…";

export class RunCard {
  /**
   * `key` names the card's draft. `extra(card)` gives more controls, beside the answer. `before()` precedes each
   * action, and `keep()` stores each new run. `revive(post)` makes again what the server has forgotten.
   * `elsewhere(step)` looks for a step's boxes in other photos.
   */
  constructor({ key, title, extra, revive, elsewhere = null, before = async () => {}, keep = async () => {} }) {
    this.owner = { extra, revive, elsewhere, before, keep };
    this.run = null;
    this.shown = null; // the state of the run that is drawn, which can be behind `run`
    this.queue = Promise.resolve(true);
    this.pending = 0; // actions under way or waiting
    this.sent = new Set(); // the corrections among those
    this.changes = []; // the corrections that were made on this card, and not undone
    this.places = new Map(); // each viewer's zoom
    this.suggested = {}; // boxes, by the name of their step
    this.controller = null;
    this.status = el("span.grow", { role: "status" });
    this.progress = el("div.line.progress", { hidden: true }, this.status, button("Stop", () => this.controller.abort()));
    this.problem = el("p.notice.error", { role: "alert", hidden: true });
    this.done = el("p.notice.ok", { role: "status", hidden: true });
    this.controls = el("div.row");
    this.editor = programEditor(key, (program) => this.correct({ program }));
    this.header = el("header.stack.tight", el("h2", { dir: "auto" }, title));
    this.parts = { answer: el("div.grow", { "aria-live": "polite" }), evidence: el("div.stack"), steps: el("div"), actions: el("div.stack"), definitions: el("div") };
    const { answer, evidence, steps, actions, definitions } = this.parts;
    this.pinned = el("div.stack.pinned", this.progress, this.problem, this.done, el("div.row", answer, this.controls));
    this.element = el("article.card.stack.run", { tabindex: -1 }, this.header, this.pinned, evidence, steps, this.editor.element, actions, definitions);
    listen(this);
  }

  /** The same for two runs with the same program, corrections and answer. */
  get state() {
    return this.run && JSON.stringify([this.run.program, this.run.trace.corrections, this.run.answer]);
  }

  /**
   * Do `action(post)` after the card's earlier actions, unless one of those fails. Returns whether it was done.
   * `post(path, body)` makes a request's result the card's run.
   */
  perform(action, doing = "Sending…") {
    const turn = this.pending++ ? this.queue : Promise.resolve(true);
    this.queue = turn.then(async (unbroken) => {
      const before = this.run;
      const problem = unbroken && (await this.attempt(action, doing));
      if (this.run !== before) await this.owner.keep(); // first, so that a reload loses nothing that was seen
      await pointerReleased();
      // Nothing waits from here on: an action that follows what is shown below must find the queue free.
      if (!--this.pending) this.sent.clear();
      if (problem) say(this.problem, problem + (this.pending ? " What you did after that was not applied." : ""));
      this.progress.hidden = true;
      if (this.run === before) this.drawControls();
      else this.draw();
      return unbroken && !problem;
    });
    return this.queue;
  }

  /** Returns what went wrong, if anything did. */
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
      await this.owner.before();
      await action(post).catch(async (error) => {
        if (error.code !== 404) throw error;
        await this.owner.revive(post);
        await action(post);
      });
    } catch (error) {
      return signal.aborted ? "Stopped." : error.message;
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

  override(step, change) {
    return this.correct({ overrides: { [step]: change } });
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

  /** A person accepts the result that they see, and not what a correction that is still running makes of it. */
  download(part, file) {
    const seen = this.shown;
    const address = () => `runs/${this.run.id}/${this.state === seen ? part : part.replace("?anyway=true", "")}`;
    return this.perform(() => download(address(), file), `Preparing ${file}…`);
  }

  saveExample(question) {
    return this.perform(async () => {
      const { file } = await json(`runs/${this.run.id}/example`, { question });
      say(this.done, `Saved to ${file}. The planner uses it from the next question on.`);
    });
  }

  hear(event, path = "") {
    const stage = { started: path && (path === "ask" ? PLANNING : RUNNING), program: RUNNING }[event.event];
    this.status.textContent = stage || waitingWords(event) || this.status.textContent;
    if (event.view && !this.run) this.show(event.view);
  }

  show(view) {
    for (const [name, node] of Object.entries(this.parts)) replace(node, view[name] ?? "");
    showSuggestions(this);
    mount(this.element, this.places);
  }

  draw() {
    keepingFocus(this.element, () => {
      this.shown = this.state;
      this.element.classList.add("answered");
      this.show(this.run.view);
      this.editor.show(this.run.trace);
      this.drawControls();
    });
  }

  drawControls() {
    const undo = this.run?.trace.corrections.length > 0 && this.run.trace.method !== "why";
    const controls = [undo && button("Undo", single(() => this.undo()), { "data-key": "undo" }), this.owner.extra(this)];
    keepingFocus(this.element, () => fill(this.controls, controls));
  }
}

// The Folders view: starting a job, watching it, its total and files, its audit and its learning. review.js has its items.

import { follow, json } from "./api.js";
import { button, byId, el, fill, number, plural } from "./dom.js";
import { draft, keepDraft } from "./keep.js";
import { currentView, markPlace, plainly, pointerReleased, present, query, reporting, route, say } from "./page.js";
import { Review } from "./review.js";

const POLL_MS = 1000;
const SAMPLE = 40;
const MOST_CHANGES = 500;
const nameOf = (folder) => folder.split(/[\\/]/).filter((part) => part !== "visprog-runs").slice(-2).toReversed().join(" in ");
const firstList = (folder) => (/[\\/]search-[^\\/]*$/.test(folder) ? "yes" : "");

class FoldersView {
  constructor() {
    this.job = null;
    this.moved = Promise.resolve();
    const question = byId("job-question");
    question.value = draft("folder question");
    question.oninput = () => keepDraft("folder question", question.value);
    byId("job-form").onsubmit = reporting(byId("job-error"), async ({ submitter }) => {
      present({ starting: true });
      const request = { photos: byId("photos").value.trim(), question: question.value.trim(), search: submitter.value === "search" };
      const { folder } = await json("batches/start", request).finally(() => present({ starting: false }));
      byId("new-job").open = false;
      await this.go({ folder, list: request.search ? "yes" : "" }, { afresh: true });
    });
    byId("batch-form").onsubmit = () => this.go({ folder: byId("batch-path").value.trim() });
    byId("jobs").onchange = ({ target }) => this.go({ folder: target.value, list: firstList(target.value) });
    addEventListener("beforeunload", (event) => this.job?.review.hasUnsaved() && event.preventDefault());
    addEventListener("keydown", (event) => currentView() === "review" && this.job?.review.key(event));
    addEventListener("focus", () => this.job?.refresh()); // another tab may have changed it
    route("review", (place) => this.inTurn(() => this.show(place)));
  }

  /** One move at a time, or a slow reply to an earlier one could undo a later one. */
  inTurn(move) {
    return (this.moved = this.moved.then(reporting(byId("batch-error"), move)));
  }

  /** `list` is "sample" for the audit's items, or "yes" for a search's hits. With `afresh`, all is read again. */
  go(place, { afresh = false, step = true } = {}) {
    return this.inTurn(() => this.open(place, step, afresh));
  }

  /** Go to a place as the URL names it. */
  async show(place) {
    const [known, { folders }] = await Promise.all([json("batches"), json("status")]);
    fill(byId("jobs"), el("option", { value: "", disabled: true }, "Choose a job"), known.map((folder) => new Option(nameOf(folder), folder))).value = "";
    fill(byId("folders"), folders.map((folder) => new Option("", folder)));
    byId("photos").value ||= folders.find((folder) => !known.includes(folder)) ?? "";
    const folder = place.folder ?? this.job?.folder ?? (known.length === 1 ? known[0] : "");
    present({ jobs: known.length > 0, "no-folders": !folders.length, "new-job": folders.length > 0 });
    byId("new-job").open = !folder;
    if (folder) await this.open({ list: place.folder ? "" : firstList(folder), ...place, folder }, false);
  }

  async open({ folder, item = null, list = "" }, step, afresh = false) {
    const same = !afresh && this.job?.folder === folder && this.job.list === list;
    if ((same && item === this.job.review.open?.item.id) || (this.job && !(await this.job.review.mayLeave()))) return this.job.mark(false);
    if (!same) {
      const job = new Job(folder, list, this);
      await job.read();
      this.job?.review.open?.card.controller?.abort();
      this.job = job;
      job.begin();
    }
    await this.job.review.show(item, step);
  }
}

/** One batch folder, with one way of listing its items. */
class Job {
  constructor(folder, list, view) {
    this.folder = folder;
    this.list = list;
    this.view = view;
    this.progress = null; // of the server's own work on it
    this.summary = null; // null until it has an item
    this.audit = { truths: {}, columns: [], notes: [], estimate: null, basis: "", blind_spot: "" };
    this.timer = 0;
    this.reads = 0;
    this.review = new Review(this);
  }

  get closed() {
    return this.view.job !== this;
  }

  get(part, fields = {}) {
    return json(`batches/${part}?${query({ folder: this.folder, ...fields })}`);
  }

  post(part, fields = {}) {
    return json(`batches/${part}`, { folder: this.folder, ...fields });
  }

  items(fields) {
    return this.get("items", { sample: this.list === "sample", answer: this.list === "yes" && "yes", ...fields });
  }

  mark(step) {
    const jobs = byId("jobs");
    if (![...jobs.options].some(({ value }) => value === this.folder)) jobs.add(new Option(nameOf(this.folder), this.folder));
    Object.assign(jobs, { value: this.folder, hidden: false });
    markPlace("review", { folder: this.folder, item: this.review.open?.item.id, list: this.list }, step);
  }

  goTo(item) {
    return this.view.go({ folder: this.folder, list: this.list, item });
  }

  relist(list, item = null) {
    return this.view.go({ folder: this.folder, list, item }, { afresh: true, step: list !== this.list });
  }

  async read() {
    const turn = ++this.reads;
    const progress = await this.get("progress");
    // A job that has only just begun, or that ended before its first item, has no folder to list yet.
    const summary = await this.items({}).catch((error) => (progress.running || progress.error || error.code === 404 ? this.summary : Promise.reject(error)));
    const audit = summary?.auditable && !progress.running && (await this.get("audit").catch(({ message }) => ({ ...this.audit, notes: [message] })));
    await pointerReleased();
    if (turn !== this.reads) return; // a later reading has newer facts
    Object.assign(this, { progress, summary, audit: audit || this.audit });
    this.review.take(summary?.items ?? [], !this.review.touched);
  }

  refresh() {
    return reporting(byId("batch-error"), async () => {
      await this.read();
      this.draw();
      if (!this.closed && !this.review.open && !this.progress.running) await this.review.show(null, false);
    })();
  }

  /** Take over the page's controls. */
  begin() {
    const actions = {
      stop: () => this.post("stop").then(() => this.refresh()),
      resume: () => this.post("resume").then(() => this.refresh()),
      rescan: () => actions.resume(),
      draw: () => this.post("sample", { size: this.drawn + this.undrawn, column: byId("column").value || null }).then(() => this.relist("sample")),
      "list-sample": () => this.relist("sample"),
      filter: () => this.relist(this.list ? "" : "yes"),
      learn: () => this.teach("Learning…", () => follow("batches/learn", { folder: this.folder }, hearLearning)),
      unlearn: () => this.teach("Undoing…", () => this.post("unlearn")),
    };
    for (const [id, action] of Object.entries(actions)) byId(id).onclick = reporting(byId("action-error"), action);
    for (const id of ["item", "column"]) fill(byId(id));
    present({ "review-welcome": false, job: true, "truth-form": false, "action-error": false });
    this.draw();
  }

  /** Learning, and undoing it, change the answers, so that the job is read again afterwards. */
  async teach(doing, work) {
    if (!byId("learning").hidden || !(await this.review.mayLeave())) return;
    present({ learning: doing });
    await work().finally(() => present({ learning: false }));
    this.review.forgetUnsaved(); // as the person has agreed
    byId("learned").open = true;
    if (!this.closed) await this.relist(this.list, this.review.open?.item.id);
  }

  get drawn() {
    return Object.keys(this.audit.truths).length;
  }

  get undrawn() {
    return Math.min(SAMPLE, this.summary?.total - this.drawn);
  }

  draw() {
    if (this.closed) return;
    const { summary, progress: { running, stage, files, error, ...counts } } = this;
    clearTimeout(this.timer);
    // A large job takes longer to list, so it is asked less often.
    if (running) this.timer = setTimeout(() => this.closed || this.refresh(), POLL_MS + counts.done);
    const [done, total] = running ? [counts.done, counts.total] : [summary?.total ?? 0, summary?.expected ?? 0];
    Object.assign(byId("bar"), { max: total || 1, value: done });
    for (const link of byId("links").querySelectorAll("a")) link.href = files + link.dataset.file;
    say(byId("job-failure"), error);
    present({
      "job-title": summary?.question ?? nameOf(this.folder),
      progress: running || !summary?.finished,
      done: total ? `${running ? "" : "Stopped at "}${number(done)} of ${plural(total, "item")}` : running && stage,
      stop: running,
      resume: !running,
      headline: summary?.answer[0],
      more: summary?.answer.slice(1).join(" "),
      links: Boolean(summary),
      export: Boolean(summary?.export),
      held: summary?.held && `${summary.held} held back until you accept them`,
      rescan: summary?.editable && summary.finished && !running,
      audit: summary?.auditable && !running,
      learn: summary?.learnable && summary.reviewed > 0 && !running,
      learned: Boolean(summary?.learned),
    });
    this.drawAudit();
    if (summary?.learned) this.drawLearned(summary.learned);
    this.review.draw();
  }

  drawAudit() {
    const { drawn, undrawn, audit: { truths, columns, estimate, basis, blind_spot: blindSpot, notes } } = this;
    const given = Object.values(truths).filter(Boolean).length;
    if (!byId("column").length) fill(byId("column"), columns.map((name) => new Option(name))); // once, so that a choice stays
    present({
      estimate: estimate && [el("strong", estimate), " ", el("span.small.muted", `${basis} ${blindSpot}`)],
      "audit-notes": plainly(notes.join(" ")),
      "audit-page": Boolean(estimate),
      column: columns.length > 0,
      draw: given === drawn && undrawn > 0 && (drawn ? `Draw ${undrawn} more` : "Audit a random sample"),
      "list-sample": drawn > 0 && this.list !== "sample",
      given: drawn ? `Audit: ${given} of ${drawn} truths given.` : `Give the true answer of ${undrawn} photos to learn how far off the total is.`,
    });
  }

  drawLearned({ summary, changes, rerun, label_next: next }) {
    const link = (id) => button(id, () => this.goTo(id), { class: "quiet clip", title: id });
    const change = ({ id, before, after }) => el("li.line.small", link(id), el("span.muted.clip", `${before ?? "none"} → ${after ?? "none"}`));
    present({
      "learned-title": `Learned from your corrections: ${plural(changes.length, "answer")} changed, of ${rerun} run again`,
      "learned-summary": plainly(summary),
      changes: [...changes.slice(0, MOST_CHANGES).map(change), changes.length > MOST_CHANGES && el("li.small.muted", "and more")],
      "label-next": next.length > 0 && ["Worth reviewing next: ", next.map(link)],
    });
  }
}

function hearLearning({ event, ahead, stage, done, total }) {
  if (event === "queued" && ahead) present({ learning: "Waiting for other requests…" });
  if (event === "progress") present({ learning: `${stage}: ${Math.round((100 * done) / total)}%` });
}

new FoldersView();

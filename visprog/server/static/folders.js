// The Folders view: starting a job, watching it, its total and files, its audit and its learning. review.js has its items.

import { follow, json, waitingWords } from "./api.js";
import { button, byId, el, fill, number, plural } from "./dom.js";
import { draft, keepDraft } from "./keep.js";
import { currentView, markPlace, pointerReleased, present, query, redraw, reporting, route, say } from "./page.js";
import { Review } from "./review.js";

const POLL_MS = 1000;
const SAMPLE = 40;
const MOST_CHANGES = 500;
const firstList = (folder) => (/[\\/]search\.[^\\/]*$/.test(folder) ? "yes" : "");

/** A job that the page started has its question in its folder's name, as in visprog-runs/how-many-cups-1a2b. */
function nameOf(folder) {
  const [name, parent, photos] = folder.split(/[\\/]/).toReversed();
  return parent === "visprog-runs" ? `${name.replace(/-\w{4}$/, "").replaceAll("-", " ").replace(".", ": ")} (${photos})` : `${name} (${parent})`;
}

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
      await this.go({ folder, list: firstList(folder) }, { afresh: true });
    });
    byId("batch-form").onsubmit = () => this.go({ folder: byId("batch-path").value.trim() });
    byId("filter").onclick = () => this.job.relist(this.job.list ? "" : "yes");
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
      fill(byId("item"));
      present({ "review-welcome": false, job: true });
      job.draw();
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
    this.audit = { truths: {}, columns: [], notes: [], estimate: null };
    this.timer = 0;
    this.reads = 0;
    this.review = new Review(this);
    // These keep their state when the rest is drawn again.
    this.problem = el("p.notice.error", { role: "alert", hidden: true });
    this.column = el("select", { "aria-label": "What to total" });
    this.learning = el("span.small.muted", { id: "learning", role: "status", hidden: true });
    this.learned = el("details.learned");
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

  /** Learning, and undoing it, change the answers, so that the job is read again afterwards. */
  async teach(doing, work) {
    if (!this.learning.hidden || !(await this.review.mayLeave())) return;
    const tell = (words) => words && say(this.learning, words);
    tell(doing);
    await work((event) => tell(waitingWords(event))).finally(() => say(this.learning, null));
    this.review.forgetUnsaved(); // as the person has agreed
    if (this.closed) return;
    await this.relist(this.list, this.review.open?.item.id);
    this.view.job.learned.open = true;
  }

  get drawn() {
    return Object.keys(this.audit.truths).length;
  }

  control(text, action, quiet = false) {
    return button(text, reporting(this.problem, action), { "data-key": text, class: quiet && "quiet" });
  }

  /** A control that stops the job or sets it going. */
  steer(text, route, quiet = false) {
    return this.control(text, () => this.post(route).then(() => this.refresh()), quiet);
  }

  draw() {
    if (this.closed) return;
    const { summary, progress: { running, done, error } } = this;
    clearTimeout(this.timer);
    // A large job takes longer to list, so it is asked less often.
    if (running) this.timer = setTimeout(() => this.closed || this.refresh(), POLL_MS + done);
    const [headline, ...more] = summary?.answer ?? [];
    const learn = () => this.teach("Learning…", (hear) => follow("batches/learn", { folder: this.folder }, hear));
    redraw(
      byId("job"),
      el("h2", { dir: "auto" }, summary?.question ?? nameOf(this.folder)),
      (running || !summary?.finished) && this.progressBar(),
      error && el("p.notice.error", { role: "alert" }, error),
      headline && el("p.headline", headline),
      more.length && el("p.small.muted.more", more.join(" ")),
      summary && this.links(),
      summary?.auditable && !running && this.auditPart(),
      el("p.row", summary?.learnable && summary.reviewed && !running && this.control("Learn from my corrections", learn), this.learning),
      summary?.learned && this.learnedPart(summary.learned),
      this.problem,
    );
    this.review.draw();
  }

  progressBar() {
    const { summary, progress, progress: { running } } = this;
    const [done, total] = running ? [progress.done, progress.total] : [summary?.total ?? 0, summary?.expected ?? 0];
    const count = `${running ? "" : "Stopped at "}${number(done)} of ${plural(total, "item")}`;
    return el(
      "div.line",
      el("progress.grow", { "aria-label": "Progress", max: total || 1, value: done }),
      el("span.small.muted", { id: "done" }, total ? count : running && progress.stage),
      running ? this.steer("Stop", "stop") : this.steer("Resume", "resume"),
    );
  }

  links() {
    const { summary, progress: { files, running } } = this;
    const link = (text, file) => el("a", { href: files + file, "data-key": file, ...(file.endsWith(".html") ? { target: "_blank" } : { download: true }) }, text);
    return el(
      "p.row.small",
      link("Table (CSV)", "results.csv"),
      link("Gallery", "index.html"),
      summary.export && link("Export (ZIP)", "export.zip"),
      this.audit.estimate && link("Audit report", "audit.html"),
      summary.held && el("span.badge.unsure", `${summary.held} held back until accepted`),
      summary.editable && summary.finished && !running && this.steer("Look for new photos", "resume", true),
    );
  }

  auditPart() {
    const { drawn, column, audit: { truths, columns, estimate, notes } } = this;
    const [given, undrawn] = [Object.values(truths).filter(Boolean).length, Math.min(SAMPLE, this.summary.total - drawn)];
    if (!column.length) fill(column, columns.map((name) => new Option(name)));
    const draw = () => this.post("sample", { size: drawn + undrawn, column: column.value || null }).then(() => this.relist("sample"));
    const status = drawn ? `Audit: ${given} of ${drawn} truths given.` : `Give the true answer of ${undrawn} photos to learn how far off the total is.`;
    const controls = [
      columns.length && column,
      given === drawn && undrawn > 0 && this.control(drawn ? `Draw ${undrawn} more` : "Audit a random sample", draw),
      drawn && this.list !== "sample" && this.control("List the sample", () => this.relist("sample")),
    ];
    return [
      estimate && el("p", { id: "estimate" }, el("strong", estimate)),
      notes.length && el("p.small.muted.more", notes.join(" ")),
      el("div.row", { id: "audit" }, controls, el("span.small.muted", status)),
    ];
  }

  learnedPart({ summary, changes, rerun, label_next: next }) {
    const link = (id) => button(id, () => this.goTo(id), { class: "quiet clip", title: id });
    const change = ({ id, before, after }) => el("li.line.small", link(id), el("span.muted.clip", `${before ?? "none"} → ${after ?? "none"}`));
    return fill(
      this.learned,
      el("summary", `Learned from your corrections: ${plural(changes.length, "answer")} changed, of ${rerun} run again`),
      el("p.small", summary),
      el("ul.changes", { "aria-label": "Changed answers" }, changes.slice(0, MOST_CHANGES).map(change), changes.length > MOST_CHANGES && el("li.small.muted", "and more")),
      next.length && el("p.small", "Worth reviewing next: ", next.map(link)),
      this.control("Undo learning", () => this.teach("Undoing…", () => this.post("unlearn"))),
    );
  }
}

new FoldersView();

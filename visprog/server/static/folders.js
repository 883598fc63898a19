// The Folders view: starting a job, watching it, its total and its files. review.js has its items.

import { json } from "./api.js";
import { Audit } from "./audit.js";
import { button, byId, el, fill, plural, redraw, reporting, say, submitting } from "./dom.js";
import { Learning } from "./learning.js";
import { markPlace } from "./place.js";
import { Review } from "./review.js";

const POLL_MS = 1000;
const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
const nameOf = (folder) => folder.split(/[\\/]/).filter((part) => part !== "visprog-runs").slice(-2).toReversed().join(" in ");

export class FoldersView {
  constructor() {
    this.job = null;
    const start = async (search) => {
      say(byId("starting"), "Writing the program…");
      const request = { photos: byId("photos").value.trim(), question: byId("job-question").value.trim(), search };
      const { folder } = await json("batches/start", request).finally(() => say(byId("starting"), null));
      byId("new-job").open = false;
      await this.go({ folder, list: search ? "yes" : "" }, true, true);
    };
    byId("job-form").onsubmit = submitting(reporting(byId("job-error"), (event) => start(event.submitter.value === "search")));
    byId("batch-form").onsubmit = submitting(() => this.go({ folder: byId("batch-path").value.trim() }));
    byId("jobs").onchange = ({ target }) => this.go({ folder: target.value, list: /[\\/]search-[^\\/]*$/.test(target.value) ? "yes" : "" });
    addEventListener("beforeunload", (event) => this.job?.review.hasUnsaved() && event.preventDefault());
    addEventListener("keydown", (event) => byId("review-view").hidden || this.job?.review.key(event));
    addEventListener("focus", () => this.job?.refresh()); // another tab may have changed it
  }

  /** Go to a place as the URL names it. */
  show(place) {
    return reporting(byId("batch-error"), async () => {
      const [known, { folders }] = await Promise.all([json("batches"), json("status")]);
      fill(byId("jobs"), el("option", { value: "", disabled: true }, "Choose a job"), known.map((folder) => el("option", { value: folder }, nameOf(folder))));
      fill(byId("folders"), folders.map((value) => el("option", { value })));
      byId("photos").value ||= folders.find((folder) => !known.includes(folder)) ?? "";
      const folder = place.folder ?? this.job?.folder ?? (known.length === 1 ? known[0] : "");
      [byId("jobs").value, byId("jobs").hidden, byId("new-job").open] = [folder, !known.length, !folder];
      [byId("no-folders").hidden, byId("new-job").hidden] = [folders.length > 0, !folders.length];
      if (folder) await this.go({ ...place, folder }, false);
    })();
  }

  /** `list` is "sample" for the audit's items, or "yes" for a search's hits. With `afresh`, all is read again. */
  go({ folder, item = null, list = "" }, step = true, afresh = false) {
    return reporting(byId("batch-error"), async () => {
      const same = !afresh && this.job?.folder === folder && this.job.list === list;
      if ((same && item === this.job.review.open?.item.id) || (this.job && !(await this.job.review.mayLeave()))) return this.job.mark(false);
      if (!same) {
        const job = new Job(folder, list, this.go.bind(this));
        await job.read();
        this.job?.close();
        this.job = job;
        job.begin();
        if (![...byId("jobs").options].some(({ value }) => value === folder)) byId("jobs").append(el("option", { value: folder }, nameOf(folder)));
        [byId("jobs").value, byId("jobs").hidden] = [folder, false];
      }
      await this.job.review.show(item, step);
    })();
  }
}

/** One batch folder, with one way of listing its items. */
class Job {
  constructor(folder, list, go) {
    this.folder = folder;
    this.list = list;
    this.go = go;
    this.progress = null; // of the server's own work on it
    this.summary = null; // null until it has an item
    this.closed = false;
    this.timer = 0;
    this.reads = 0;
    this.problem = el("p.notice.error", { role: "alert" });
    this.review = new Review(this);
    this.audit = new Audit(this);
    this.learning = new Learning(this);
  }

  get(route, fields = {}) {
    return json(`batches/${route}?${query({ folder: this.folder, ...fields })}`);
  }

  items(fields) {
    return this.get("items", { sample: this.list === "sample", answer: this.list === "yes" && "yes", ...fields });
  }

  mark(step) {
    markPlace("review", { folder: this.folder, item: this.review.open?.item.id, list: this.list }, step);
  }

  relist(list) {
    return this.go({ folder: this.folder, list, item: list === this.list ? this.review.open?.item.id : null }, list !== this.list, true);
  }

  async read() {
    const turn = ++this.reads;
    const progress = await this.get("progress");
    // A job that has only just begun, or that failed at once, has no folder to list yet.
    const summary = await this.items({}).catch((error) => (progress.running || progress.error ? this.summary : Promise.reject(error)));
    if (turn !== this.reads) return; // a later reading has newer facts
    [this.progress, this.summary] = [progress, summary];
    this.review.take(summary?.items ?? [], !this.review.touched);
    if (summary?.auditable && !progress.running) await this.audit.read();
  }

  begin() {
    fill(byId("item"));
    this.draw();
  }

  close() {
    this.closed = true;
    clearTimeout(this.timer);
    this.review.open?.card.controller?.abort();
  }

  refresh() {
    return reporting(byId("batch-error"), async () => {
      await this.read();
      this.draw();
      if (!this.closed && !this.review.open && !this.progress.running) await this.review.show(null, false);
    })();
  }

  draw() {
    if (this.closed) return;
    const { summary, progress, folder } = this;
    clearTimeout(this.timer);
    // A large job takes longer to list, so it is asked less often.
    if (progress.running) this.timer = setTimeout(() => this.refresh(), POLL_MS + progress.done);
    const act = (route) => reporting(byId("batch-error"), () => json(`batches/${route}`, { folder }).then(() => this.refresh()));
    const [done, total] = progress.running ? [progress.done, progress.total] : [summary?.total ?? 0, summary?.expected ?? 0];
    const link = (name, text, more = {}) => el("a", { href: progress.files + name, "data-key": name, ...more }, text);
    const [headline, ...rest] = summary?.answer ?? [];
    say(this.problem, progress.error);
    byId("review-welcome").hidden = true;
    byId("job").hidden = false;
    redraw(
      byId("total"),
      el("h2", { dir: "auto" }, summary?.question ?? nameOf(folder)),
      (progress.running || summary?.finished === false) &&
        el(
          "div.line",
          el("progress.grow", { "aria-label": "Progress", max: total || null, value: total ? done : null }),
          el("span.small.muted", { role: "status" }, total ? `${progress.running ? "" : "Stopped at "}${done.toLocaleString("en")} of ${plural(total, "item")}` : "Starting…"),
          button(progress.running ? "Stop" : "Resume", act(progress.running ? "stop" : "resume"), { "data-key": "run" }),
        ),
      this.problem,
      headline && el("p.headline", headline),
      rest.length > 0 && el("p.small.muted.more", rest.join(" ")),
      summary &&
        el(
          "p.row.small",
          link("results.csv", "Table (CSV)", { download: true }),
          link("index.html", "Gallery", { target: "_blank" }),
          summary.export && link("export.zip", "Export (ZIP)", { download: true, title: summary.export }),
          this.audit.sample.estimate && link("audit.html", "Audit report", { target: "_blank" }),
          summary.held > 0 && el("span.badge.unsure", `${summary.held} held back until you accept them`),
          summary.editable && summary.finished && !progress.running && button("Look for new photos", act("resume"), { class: "quiet", "data-key": "run" }),
        ),
    );
    for (const part of [this.audit, this.learning, this.review]) part.draw();
  }
}

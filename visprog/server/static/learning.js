// Learning from a job's reviewed items: the button, the answers that changed, and undoing it.

import { follow, json } from "./api.js";
import { button, byId, el, plural, redraw, reporting, say } from "./dom.js";

const MOST_LISTED = 500;

export class Learning {
  constructor(job) {
    this.job = job;
    this.working = false;
    this.status = el("span.small.muted", { role: "status", hidden: true });
    this.problem = el("p.notice.error", { role: "alert", hidden: true });
  }

  /** A click handler that does `work()`, and then reads the job again. */
  action(doing, work) {
    return reporting(this.problem, async () => {
      if (this.working || !(await this.job.review.mayLeave())) return;
      this.working = true;
      say(this.status, doing);
      await work().finally(() => say(this.status, (this.working = false)));
      if (this.job.closed) return;
      if (this.job.review.open) this.job.review.open.saved = this.job.review.open.card.state; // they agreed to discard the rest
      await this.job.relist(this.job.list);
      byId("learn").querySelector("details")?.setAttribute("open", "");
    });
  }

  hear({ event, ahead, stage, done, total }) {
    if (event === "queued" && ahead) say(this.status, "Waiting for other requests…");
    if (event === "progress") say(this.status, `${stage}: ${Math.round((100 * done) / total)}%`);
  }

  draw() {
    const { folder, summary, review, progress } = this.job;
    const learned = summary?.learned;
    const learn = this.action("Learning…", () => follow("batches/learn", { folder }, (event) => this.hear(event)));
    const undo = this.action("Undoing…", () => json("batches/unlearn", { folder }));
    const link = (id) => button(id, () => review.goTo(id), { class: "quiet clip", title: id });
    const change = ({ id, before, after }) => el("li.line.small", link(id), el("span.muted.clip", `${before ?? "none"} → ${after ?? "none"}`));
    redraw(
      byId("learn"),
      summary?.learnable && summary.reviewed > 0 && !progress.running && el("div.row", button("Learn from my corrections", learn, { "data-key": "learn" }), this.status),
      learned &&
        el(
          "details.learned",
          { open: byId("learn").querySelector("details")?.open },
          el("summary", `Learned from your corrections: ${plural(learned.changes.length, "answer")} changed, of ${learned.rerun} run again`),
          el(
            "div.stack.tight",
            el("p.small.summary", learned.summary),
            el("ul.changes", { "aria-label": "Changed answers" }, learned.changes.slice(0, MOST_LISTED).map(change)),
            learned.changes.length > MOST_LISTED && el("p.small.muted", `These are the first ${MOST_LISTED}.`),
            learned.label_next.length > 0 && el("p.small", "Worth reviewing next: ", learned.label_next.map(link)),
            el("div", button("Undo learning", undo)),
          ),
        ),
      this.problem,
    );
  }
}

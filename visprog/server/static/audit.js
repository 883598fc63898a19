// A job's audit: its random sample, the truths that a person gives, and the estimate.

import { json } from "./api.js";
import { button, byId, el, redraw, reporting, submitting } from "./dom.js";

const SAMPLE = 40;

export class Audit {
  constructor(job) {
    this.job = job;
    this.sample = { truths: {}, columns: [], estimate: null, basis: "", blind_spot: "", notes: [] };
    this.problem = el("p.notice.error", { role: "alert", hidden: true });
  }

  async read() {
    this.sample = await this.job.get("audit").catch(({ message }) => ({ ...this.sample, notes: [message] }));
  }

  draw() {
    const { job } = this, { truths, columns, estimate, basis, blind_spot: blindSpot, notes } = this.sample;
    const [drawn, given] = [Object.keys(truths).length, Object.values(truths).filter(Boolean).length];
    const more = Math.min(SAMPLE, job.summary?.total - drawn);
    const column = columns.length > 0 && el("select", { "aria-label": "What to total" }, columns.map((name) => el("option", name)));
    const drawMore = reporting(this.problem, async () => {
      await json("batches/sample", { folder: job.folder, size: drawn + more, column: column ? column.value : null });
      await job.go({ folder: job.folder, list: "sample" }, true, true);
    });
    redraw(
      byId("audit"),
      job.summary?.auditable && !job.progress.running && [
        estimate && el("p.estimate", el("strong", estimate), " ", el("span.small.muted", `${basis} ${blindSpot}`)),
        estimate && notes.length > 0 ? el("details.small.muted", el("summary", "Notes on the audit"), notes.map((note) => el("p", note))) : notes.map((note) => el("p.small.muted", note)),
        el(
          "div.row",
          column,
          given === drawn && more > 0 && button(drawn ? `Draw ${more} more` : "Audit a random sample", drawMore),
          drawn > 0 && job.list !== "sample" && button("List the sample", () => job.relist("sample")),
          el("span.small.muted", drawn ? `Audit: ${given} of ${drawn} truths given.` : `Give the true answer of ${more} photos to learn how far off the total is.`),
        ),
        this.problem,
      ],
    );
  }

  /** For an item of the sample. It is never filled in from the answer: a truth must be the person's own. */
  form(id) {
    if (!(id in this.sample.truths)) return null;
    const { job } = this;
    let seen = this.sample.truths[id]; // a truth that someone else has given since is not overwritten unseen
    const input = el("input", { value: seen, autocomplete: "off" });
    const problem = el("p.notice.error", { role: "alert", hidden: true });
    const give = async () => {
      await json("batches/truth", { folder: job.folder, id, truth: input.value, seen }).finally(async () => {
        await this.read();
        seen = this.sample.truths[id];
        job.draw();
      });
      if (job.list === "sample" && job.review.open.item.id === id) await job.review.move(1);
    };
    return el(
      "form.card.row.truth",
      { onsubmit: submitting(reporting(problem, give)) },
      el("label.grow.field", `${job.summary.question} Its true answer, for the audit:`, input),
      el("button", "Give truth"),
      problem,
    );
  }
}

// An audit in the Review view: its random sample, the truths that a person gives, and the estimate.

import { json } from "./api.js";
import { button, byId, el, redraw, say, submitting } from "./dom.js";

const SAMPLE = 40;

export function drawAudit(batch, { showSample }) {
  const { truths, estimate, notes } = batch.audit;
  const [drawn, given] = [Object.keys(truths).length, Object.values(truths).filter(Boolean).length];
  const problem = el("p.notice.error", { role: "alert", hidden: true });
  const draw = () =>
    json("batches/sample", { folder: batch.folder, size: drawn + SAMPLE }).then(
      () => showSample(true),
      (error) => say(problem, error.message),
    );
  redraw(
    byId("audit"),
    batch.editable && [
      drawn > 0 && el("p.small.muted", `Audit: ${given} of ${drawn} truths given.`),
      estimate && el("p.small.estimate", el("strong", estimate)),
      notes.length > 0 && el("details.small.muted", el("summary", "Notes on the audit"), notes.map((note) => el("p", note))),
      drawn > 0 && button(batch.sample ? "List all items" : "List the sample", () => showSample(!batch.sample), { "data-key": "list" }),
      given === drawn && drawn < batch.total && button(drawn ? `Draw ${SAMPLE} more` : "Audit a random sample", draw),
      problem,
    ],
  );
}

/** It is never filled in from the answer: a truth must be the person's own. */
export function truthForm(batch, id, onGiven) {
  const input = el("input", { value: batch.audit.truths[id], autocomplete: "off" });
  const problem = el("p.notice.error", { role: "alert", hidden: true });
  async function give() {
    try {
      batch.audit = await json("batches/truth", { folder: batch.folder, id, truth: input.value });
      say(problem, null);
      onGiven();
    } catch (error) {
      say(problem, error.message);
    }
  }
  return el(
    "form.card.row.truth",
    { onsubmit: submitting(give) },
    el("label.grow.field", "This item is in the audit's sample. Its true answer:", input),
    el("button", "Give truth"),
    problem,
  );
}

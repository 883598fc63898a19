// Learning from a batch's reviewed items: the button, the answers that changed, and undoing it.

import { follow, json } from "./api.js";
import { button, byId, el, plural, redraw, say } from "./dom.js";

const MOST_LISTED = 500;
const status = el("p.small.muted", { role: "status", hidden: true });
const problem = el("p.notice.error", { role: "alert", hidden: true });
let working = false;

function hear({ event, ahead, stage, done, total }) {
  if (event === "queued" && ahead) say(status, "Waiting for other requests…");
  if (event === "progress") say(status, `${stage}: ${Math.round((100 * done) / total)}%`);
}

export function drawLearning(batch, { mayLeave, openItem, reload }) {
  const { folder, learned } = batch;
  const job = (doing, work) => async () => {
    if (working || !(await mayLeave())) return;
    working = true;
    say(problem, null);
    say(status, doing);
    try {
      say(status, await work());
      await reload();
    } catch (error) {
      say(status, null);
      say(problem, error.message);
    }
    working = false;
  };
  const learn = job("Learning…", async () => void (await follow("batches/learn", { folder }, hear)));
  const undo = job("Undoing…", async () => `${plural((await json("batches/unlearn", { folder })).length, "answer")} changed back.`);
  const link = (id) => button(id, () => openItem(id), { class: "quiet clip", title: id });
  const change = ({ id, before, after }) => el("li.line.small", link(id), el("span.muted.clip", `${before ?? "none"} → ${after ?? "none"}`));
  redraw(byId("learn"), batch.editable && [button("Learn from my corrections", learn, { "data-key": "learn" }), status, problem]);
  redraw(
    byId("learned"),
    learned &&
      el(
        "details.card.learned",
        { open: working },
        el("summary", `Learned from your corrections: ${plural(learned.changes.length, "answer")} changed, of ${learned.rerun} run again`),
        el(
          "div.stack.tight",
          el("p.small.summary", learned.summary),
          el("ul.changes", { "aria-label": "Changed answers" }, learned.changes.slice(0, MOST_LISTED).map(change)),
          learned.changes.length > MOST_LISTED && el("p.small.muted", `These are the first ${MOST_LISTED}; round.json under taught/ has all.`),
          learned.label_next.length > 0 && el("p.small", "Worth reviewing next: ", learned.label_next.map(link)),
          el("div", button("Undo learning", undo)),
        ),
      ),
  );
}

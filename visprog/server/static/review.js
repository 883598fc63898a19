// The Review view: a batch's items, least confident first, each opened as a run to accept or correct.

import { json } from "./api.js";
import { drawAudit, truthForm } from "./audit.js";
import { button, byId, el, fill, percent, plural, redraw, say, single, submitting } from "./dom.js";
import { drawLearning } from "./learning.js";
import { markPlace } from "./place.js";
import { RunCard } from "./run.js";

let batch = null; // the server's listing, with {folder, sample, audit}: `sample` lists only the audit's items
let open = null; // {item, card, version, saved}: `saved` is the card's state that the folder holds

const reporting = (action) => async (...given) => {
  try {
    say(byId("batch-error"), null);
    await action(...given);
  } catch (error) {
    say(byId("batch-error"), error.message);
  }
};
const unsaved = () => Boolean(batch?.editable && open?.card.run) && open.card.state !== open.saved;
const isReviewed = (item) => item.corrected || item.accepted;
const listLength = () => (batch.sample ? Object.keys(batch.audit.truths).length : batch.total);
const mark = (step) => markPlace("review", { folder: batch.folder, item: open?.item.id, sample: batch.sample && "1" }, step);

/** A correction that is still running counts as unsaved. */
async function mayLeave() {
  while (open?.card.run && open.card.pending) await open.card.queue;
  return !unsaved() || confirm(`Discard the unsaved corrections to ${open.item.id}?`);
}

export function startReviewing() {
  const keys = { a: accept, s: save, n: () => move(1), p: () => move(-1) };
  byId("batch-form").onsubmit = submitting(() => go({ folder: byId("batch-path").value.trim() }));
  byId("more").onclick = reporting(loadMore);
  addEventListener("beforeunload", (event) => (unsaved() || (open?.card.sent.size ?? 0) > 0) && event.preventDefault());
  addEventListener("keydown", (event) => {
    const typing = event.target.closest?.("input, textarea, select");
    if (!open || byId("review-view").hidden || typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    keys[event.key.toLowerCase()]?.();
  });
}

export const showBatch = reporting(async (place) => {
  const folders = await json("batches");
  const entry = (folder) => el("li", button(el("span.clip", folder.split(/[\\/]/).slice(-2).join("/")), () => go({ folder }), { title: folder }));
  fill(byId("batches"), folders.map(entry)).hidden = folders.length < 2;
  const folder = place.folder ?? batch?.folder ?? (folders.length === 1 && folders[0]);
  if (folder) await go({ ...place, folder }, false);
});

const page = ({ folder, sample }, more) => json(`batches/items?${new URLSearchParams({ folder, sample, ...more })}`);

/** Go to a place as the URL names it. With `afresh`, the listing and the item are read again. */
const go = reporting(async ({ folder, item: id, sample }, step = true, afresh = false) => {
  const sameList = !afresh && batch?.folder === folder && batch.sample === Boolean(sample);
  if ((sameList && id === open?.item.id) || !(await mayLeave())) return mark(false);
  if (!sameList) {
    const wanted = { folder, sample: Boolean(sample) };
    const listing = await page(wanted);
    const audit = await json(`batches/audit?${new URLSearchParams({ folder })}`).catch(({ message }) => ({ truths: {}, notes: [message] }));
    batch = { ...listing, ...wanted, audit };
    open?.card.controller?.abort();
    open = null;
    byId("batch-path").value = folder;
    fill(byId("item"));
    drawSide();
  }
  if (id && !batch.items.some((item) => item.id === id)) {
    batch.items.unshift({ ...(await page(batch, { id })).items[0], moved: true });
  }
  const item = batch.items.find((each) => each.id === id) ?? batch.items[0];
  if (item) openItem(item, step);
  else mark(step);
});

async function loadMore() {
  // Items reviewed since they were listed have moved to the end of the server's order.
  const { items } = await page(batch, { offset: batch.items.filter((item) => !item.moved).length });
  const listed = new Set(batch.items.map(({ id }) => id));
  batch.items.push(...items.filter(({ id }) => !listed.has(id)));
  drawItems();
}

function drawSide() {
  const mine = batch;
  const actions = {
    mayLeave,
    openItem: (item) => go({ folder: mine.folder, item }),
    reload: () => batch.folder === mine.folder && go({ folder: batch.folder, sample: batch.sample, item: open?.item.id }, false, true),
    showSample: (sample) => go({ folder: mine.folder, sample }, true, true),
  };
  drawLearning(batch, actions);
  drawAudit(batch, actions);
  drawItems();
}

function drawItems() {
  const entry = (item) => {
    const doubtful = item.second_look.length > 0 || (item.status === "ok" && item.confidence < 0.6);
    let [tone, label] = [doubtful ? "unsure" : item.status, item.confidence === null ? item.status : percent(item.confidence)];
    if (item.second_look.length) label = "look again";
    if (isReviewed(item)) [tone, label] = item.corrected ? ["person", "corrected"] : ["ok", "accepted"];
    if (batch.sample) [tone, label] = batch.audit.truths[item.id] ? ["ok", `truth ${batch.audit.truths[item.id]}`] : ["unsure", "no truth"];
    const parts = [el("span.grow.clip", item.id), el("span.muted.clip", item.answer ?? ""), el(`span.badge.${tone}`, label)];
    const attributes = { "aria-current": item === open?.item && "true", "data-key": item.id, title: item.id };
    return el("li", button(parts, () => go({ ...batch, item: item.id }), attributes));
  };
  const list = byId("items");
  const { scrollTop } = list;
  redraw(list, batch.items.map(entry));
  list.scrollTop = scrollTop;
  byId("tally").textContent = batch.editable
    ? `${batch.reviewed.toLocaleString("en")} of ${plural(batch.total, "item")} reviewed, ${batch.corrected} corrected.`
    : "This is an evaluation, whose answers stay the models' own: nothing can be saved.";
  Object.assign(byId("reviewed"), { max: batch.total || 1, value: batch.reviewed, hidden: !batch.editable });
  byId("keys").hidden = !batch.editable;
  byId("more").hidden = batch.items.length >= listLength();
}

/** Only the list scrolls: scrollIntoView would move the page too. */
function showCurrentRow() {
  const list = byId("items");
  const [row, frame] = [list.querySelector("[aria-current]"), list].map((node) => node.getBoundingClientRect());
  list.scrollTop += Math.min(row.top - frame.top - row.height, 0) + Math.max(row.bottom - frame.bottom + row.height, 0);
}

const move = reporting(async (by) => {
  const { item } = open;
  if (by > 0 && item === batch.items.at(-1) && batch.items.length < listLength()) await loadMore();
  const next = batch.items[batch.items.indexOf(item) + by];
  if (next) await go({ ...batch, item: next.id });
});

/** Change the open item in the folder, once its corrections have run. `route()` gives null to do nothing. */
function write(route, body = {}) {
  const [mine, listing] = [open, batch];
  const { item, card } = mine;
  if (!card.run || !batch.editable) return false;
  return card.perform(async () => {
    if (!route()) return;
    const row = await json(`runs/${card.run.id}/${route()}`, body).catch((error) => {
      mine.stale = error.code === 409;
      throw error;
    });
    listing.corrected += row.corrected - item.corrected;
    listing.reviewed += isReviewed(row) - isReviewed(item);
    Object.assign(item, row, { moved: item.moved || (!listing.sample && !isReviewed(item)) });
    Object.assign(mine, { version: row.version, saved: card.state });
    drawItems();
  }, "Saving…");
}

const save = () => write(() => unsaved() && "save");

async function accept() {
  const mine = open;
  if ((await write(() => (unsaved() ? "save" : !isReviewed(mine.item) && "accept"))) && open === mine) move(1);
}

async function takeBack() {
  const mine = open;
  if ((await write(() => "revert")) && open === mine) openItem(mine.item, false);
}

function controls({ item, card, stale }) {
  const control = (text, action, key, more) => button(text, single(action), { "data-key": text, "aria-keyshortcuts": key, ...more });
  const withdraw = () => write(() => "accept", { accepted: false });
  const changes = () => {
    if (stale) return control("Open it again", () => openItem(item, false));
    if (unsaved() || card.sent.size) return control("Save to batch", save, "s", { class: "primary" });
    if (item.corrected) return [el("span.badge.ok", "saved"), control("Take back", takeBack)];
    if (item.accepted) return [el("span.badge.ok", "accepted"), control("Withdraw", withdraw)];
    return card.run.status !== "error" && control("Accept", accept, "a", { class: "primary" });
  };
  return [
    card.run && batch.editable && changes(),
    batch.items.indexOf(item) + 1 < listLength() && control("Next item", () => move(1), "n"),
  ];
}

async function openItem(item, step) {
  open?.card.controller?.abort();
  const [mine, where] = [{ item }, { folder: batch.folder, id: item.id }];
  const card = (mine.card = new RunCard({
    title: item.id,
    extra: () => open === mine && controls(mine),
    revive: (post) => card.run && post("batches/open", { ...where, stored: card.run.trace, version: mine.version }),
  }));
  const hadFocus = byId("item").contains(document.activeElement);
  const question = el("p.muted");
  const given = () => {
    drawSide();
    if (batch.sample && open === mine) move(1);
  };
  open = mine;
  card.element.querySelector("header").append(question, ...item.second_look.map((reason) => el("p.notice.unsure", reason)));
  const truth = item.id in batch.audit.truths && truthForm(batch, item.id, given);
  fill(byId("item"), truth, card.element);
  if (hadFocus) (truth && batch.sample ? truth.elements[0] : card.element).focus({ preventScroll: true });
  if (byId("item").getBoundingClientRect().top < 0) byId("item").scrollIntoView({ block: "start" });
  mark(step);
  drawItems();
  showCurrentRow();
  await card.perform(async (post) => {
    await post("batches/open", where);
    Object.assign(mine, { version: card.run.version, saved: card.state });
    question.textContent = card.run.trace.question;
    // Someone else may have changed it since it was listed.
    if (item.version !== mine.version) Object.assign(item, (await page({ ...batch, ...where }, { id: item.id })).items[0]);
    drawItems();
  });
}

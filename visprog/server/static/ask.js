// The Ask view: the question box and the thread of runs.

import { json } from "./api.js";
import { button, byId, el, fill, say, single, submitting } from "./dom.js";
import { keep, newKey, recall } from "./keep.js";
import { Photos, notKept, slotOf, upload } from "./photos.js";
import { here, markPlace } from "./place.js";
import { RunCard } from "./run.js";

// An exchange is {key, question, photos, after, seen, card}: `seen` is the state of `after` when it was asked.
let thread = null; // {key, exchanges, loaded}
const photos = new Photos(changed);

export function startAsking() {
  byId("pick").onclick = () => byId("files").click();
  byId("files").onchange = ({ target }) => {
    addFiles([...target.files], false);
    target.value = "";
  };
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      byId("pick").classList.toggle("over", name === "dragover");
      if (name === "drop") addFiles([...event.dataTransfer.files], true);
    });
  }
  addEventListener("paste", (event) => addFiles([...event.clipboardData.files], true));
  byId("follow").onchange = drawComposer;
  byId("composer").onsubmit = submitting(() => ask(byId("question").value.trim(), byId("follow").checked && last()));
  byId("afresh").onclick = () => showThread({}, true);
}

export function showThread({ thread: key }, afresh = false) {
  if (afresh || !thread || (key && key !== thread.key)) {
    const mine = (thread = { key: key ?? newKey(), exchanges: [] });
    fill(byId("thread"));
    photos.list = [];
    photos.draw();
    drawComposer();
    mine.loaded = key && load(mine).catch(notKept);
  }
  markPlace("ask", { thread: thread.key }, afresh);
}

async function load(mine) {
  const stored = (await recall(mine.key)) ?? { photos: [], exchanges: [] };
  const all = async (keys) => (await Promise.all(keys.map(recall))).filter(Boolean);
  const exchanges = await all(stored.exchanges);
  const found = await all([...new Set([stored, ...exchanges].flatMap((each) => each.photos))]);
  const photosOf = (keys) => keys.flatMap((key) => found.find((photo) => photo.key === key) ?? []);
  if (thread !== mine) return;
  for (const { run, ...each } of exchanges) {
    if (photosOf(each.photos).length < each.photos.length) continue;
    const after = mine.exchanges.find(({ key }) => key === each.after);
    const { card } = append({ ...each, photos: photosOf(each.photos), after });
    card.run = run;
    card.draw();
  }
  photos.set(photosOf(stored.photos));
  mine.exchanges.at(-1)?.card.element.scrollIntoView({ block: "start" });
}

async function addFiles(files, dropped) {
  if (!files.length) return;
  if (here().view !== "ask") {
    location.hash = "#ask";
    showThread(here().state);
  }
  await thread.loaded;
  // After a question, a photo that is dropped in is most likely the next subject.
  photos.add(files, dropped && thread.exchanges.some(isAboutThesePhotos));
  byId("question").focus({ preventScroll: true });
}

const keysOf = (list) => list.map(({ key }) => key);
const isAboutThesePhotos = (exchange) => String(keysOf(exchange.photos)) === String(keysOf(photos.list));
const isStale = ({ after, seen }) => Boolean(after) && (after.card.state !== seen || isStale(after));

/** The exchange that a follow-up would build on. */
const last = () => thread.exchanges.findLast((each) => each.card.run?.program && isAboutThesePhotos(each));

function changed() {
  keep(thread.key, { photos: keysOf(photos.list), exchanges: keysOf(thread.exchanges) }).catch(notKept);
  for (const exchange of thread.exchanges) exchange.stale.hidden = !(exchange.card.run && isStale(exchange));
  drawComposer();
}

function drawComposer() {
  const examples = { 2: "Are there more dogs on the left?", 3: "How many dogs are there in all?" };
  const example = examples[Math.min(photos.list.length, 3)] ?? "How many cups are there?";
  byId("welcome").hidden = thread.exchanges.length > 0;
  byId("afresh").hidden = !thread.exchanges.length;
  byId("follow-row").hidden = !last();
  byId("question").placeholder = last() && byId("follow").checked ? "And how many of those are red?" : example;
}

async function ask(question, after) {
  byId("submit").disabled = true;
  try {
    await thread.loaded;
    await photos.uploaded;
    const lacking = !after && !photos.list.length ? "Add an image first." : !question && "Type a question.";
    say(byId("ask-error"), lacking);
    if (lacking) return;
    const exchange = append({ key: newKey(), question, photos: after ? after.photos : photos.list, after: after || null });
    if (byId("question").value.trim() === question) byId("question").value = "";
    remember(exchange);
    exchange.card.element.scrollIntoView({ block: "start" });
    await send(exchange);
    if ((exchange.card.run?.status ?? "error") === "error") byId("question").value ||= question;
  } finally {
    byId("submit").disabled = false;
  }
}

const references = (exchange) => exchange.photos.map(({ id }) => ({ id }));

const send = (exchange) =>
  exchange.card.perform(async (post) => {
    const { question, after } = exchange;
    await after?.card.queue;
    const seen = after?.card.state;
    await post("ask", { question, ...(after ? { after: after.card.run.id } : { images: references(exchange) }) });
    exchange.seen = seen;
  });

/** The server keeps only recent runs and uploads, and none across a restart. */
async function revive(exchange, post) {
  const { card, after } = exchange;
  if (after) await after.card.perform(async () => void (await json(`runs/${after.card.run.id}`)));
  for (const photo of exchange.photos) await upload(photo);
  if (card.run?.program) await post("restore", { stored: card.run.trace, images: references(exchange) });
}

function remember({ key, question, photos, after, seen, card }) {
  keep(key, { key, question, photos: keysOf(photos), after: after?.key, seen, run: card.run }).catch(notKept);
  changed();
}

function append(exchange) {
  const named = exchange.photos.map(({ picture }, n, all) => ({ ...picture, slot: slotOf(n, all.length) }));
  const mayDiscard = () => !exchange.card.run?.trace.corrections.length || confirm("Discard your corrections to this answer?");
  const again = single(() => mayDiscard() && send(exchange));
  const extra = ({ run, pending }) => [
    !pending && (!run || run.status === "error") && !run?.trace.corrections.length && button("Try again", again),
    run?.answer != null && run.trace.steps.some((step) => !step.operator || step.loop) && button("Why?", single(() => ask("Why?", exchange))),
  ];
  exchange.card = new RunCard({
    title: exchange.question,
    pictures: Object.fromEntries(named.map((picture) => [picture.slot, picture])),
    followUp: Boolean(exchange.after),
    extra,
    revive: (post) => revive(exchange, post),
    onChange: () => remember(exchange),
  });
  exchange.stale = el(
    "p.notice.unsure.stale",
    { hidden: true },
    "Out of date: an answer that this follows has changed since. ",
    button("Ask again", again, { class: "quiet" }),
  );
  exchange.card.element.querySelector("header").after(exchange.stale);
  thread.exchanges.push(exchange);
  byId("thread").append(exchange.card.element);
  return exchange;
}

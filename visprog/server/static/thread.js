// A thread of questions. Every tab that shows it shares one stored copy, and hears of the others' changes.

import { json } from "./api.js";
import { button, el } from "./dom.js";
import { keep, newKey, notKept, recall } from "./keep.js";
import { single } from "./page.js";
import { upload } from "./photos.js";
import { RunCard } from "./run.js";

export const otherTabs = new BroadcastChannel("visprog");
export const keysOf = (list) => list.map(({ key }) => key);
const union = (...lists) => [...new Set(lists.flat())];

export class Thread {
  constructor(key, onChange) {
    this.key = key;
    this.onChange = onChange;
    this.exchanges = [];
    this.element = el("div.stack.thread");
    this.loaded = Promise.resolve([]);
  }

  /** Bring in what is stored, and give the photos that the next question is about. */
  load() {
    const photo = async (key) => this.exchanges.flatMap(({ photos }) => photos).find((each) => each.key === key) ?? recall(key);
    const read = async () => {
      const stored = (await recall(this.key)) ?? { photos: [], exchanges: [] };
      for (const key of stored.exchanges) {
        const known = this.exchanges.find((each) => each.key === key);
        const record = known ? null : await recall(key);
        const photos = await Promise.all(record?.photos.map(photo) ?? []);
        const after = this.exchanges.find((each) => each.key === record?.after);
        const exchange = known ?? (record && photos.every(Boolean) && this.add({ ...record, photos, after }));
        if (exchange && !exchange.card.pending && (await exchange.catchUp())) exchange.card.draw();
      }
      this.show();
      return (await Promise.all(stored.photos.map(photo))).filter(Boolean);
    };
    return (this.loaded = this.loaded.then(read).catch((error) => (notKept(error), [])));
  }

  add(fields) {
    const exchange = new Exchange(this, fields);
    this.exchanges.push(exchange);
    this.element.append(exchange.card.element);
    return exchange;
  }

  /** Exchanges are added to those stored, and never replace them. */
  async save(photos = null) {
    const merged = (stored = { photos: [], exchanges: [], used: [] }) => ({
      title: this.exchanges[0]?.question ?? stored.title,
      photos: photos ? keysOf(photos) : stored.photos,
      exchanges: union(stored.exchanges, keysOf(this.exchanges)),
      used: union(stored.used ?? [], ...this.exchanges.map((each) => keysOf(each.photos))),
    });
    this.show();
    await keep(this.key, merged).catch(notKept);
    otherTabs.postMessage(this.key);
  }

  show() {
    for (const each of this.exchanges) each.notice.hidden = !each.isStale();
    this.onChange();
  }
}

class Exchange {
  /** `after` is the exchange that it follows. `seen` is the state that one had, if this one built on its steps. */
  constructor(thread, { key = newKey(), question, photos, after = null, seen = null }) {
    this.thread = thread;
    this.key = key;
    this.question = question;
    this.photos = photos;
    this.after = after;
    this.seen = seen;
    this.storedRun = null; // the id of the run that this tab last stored or read
    const mayDiscard = () => !this.card.run?.trace.corrections.length || confirm("Discard your corrections to this answer?");
    const again = single(() => mayDiscard() && this.send());
    const failed = ({ run, pending }) => !pending && (!run || (run.status === "error" && !run.trace.corrections.length));
    this.card = new RunCard({
      key,
      title: question,
      extra: (card) => failed(card) && button("Try again", again),
      before: async () => void (await this.catchUp().catch(notKept)),
      revive: (post) => this.revive(post),
      keep: () => this.save(),
    });
    const outOfDate = "Out of date: an answer that this builds on has changed since. ";
    this.notice = el("p.notice.unsure", { hidden: true }, outOfDate, button("Ask again", again, { class: "quiet" }));
    this.card.header.append(this.notice);
    this.card.drawControls();
  }

  isStale() {
    return Boolean(this.after && this.seen) && (this.after.card.state !== this.seen || this.after.isStale());
  }

  /** Take the stored run if another tab, or an earlier visit, made it. Returns whether it did. */
  async catchUp() {
    const known = this.card.run;
    const { run, seen } = (await recall(this.key)) ?? {};
    if (!run || [this.storedRun, known?.id].includes(run.id)) return false;
    const view = await json("view", { stored: run.trace });
    if (this.card.run !== known) return false; // this tab has made a newer one meanwhile
    this.card.run = { ...run, view };
    Object.assign(this, { storedRun: run.id, seen });
    return true;
  }

  async save() {
    const { key, question, photos, after, seen, card } = this;
    const run = card.run && { ...card.run, view: null };
    const kept = keep(key, { key, question, photos: keysOf(photos), after: after?.key, seen, run });
    await Promise.all([kept.then(() => (this.storedRun = run?.id), notKept), this.thread.save()]);
  }

  images() {
    return this.photos.map(({ id }) => ({ id }));
  }

  send() {
    return this.card.perform(async (post) => {
      const { question, after } = this;
      await after?.card.queue;
      const seen = after?.card.state;
      await post("ask", { question, zones: this.photos[0].zones, ...(after ? { after: after.card.run.id } : { images: this.images() }) });
      this.seen = this.card.run.reused.length ? seen : null;
    });
  }

  /** A run that failed for want of a zone then has its answer. */
  setZones(zones) {
    const { card } = this;
    if (card.run?.program && card.run.trace.method !== "why") card.perform((post) => post(`runs/${card.run.id}/rerun`, { zones }));
  }

  /** The server keeps only recent runs and uploads, and none across a restart. */
  async revive(post) {
    const { card, after } = this;
    if (after) await after.card.perform(async () => void (await json(`runs/${after.card.run.id}`)));
    for (const photo of this.photos) await upload(photo);
    if (card.run?.program) await post("restore", { stored: card.run.trace, images: this.images() });
  }
}

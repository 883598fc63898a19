// A job's items, the most doubtful first, each opened as a run to accept or correct.

import { follow, json } from "./api.js";
import { button, byId, el, fill, isShortcut, number, percent, plural } from "./dom.js";
import { present, reporting, say, single } from "./page.js";
import { RunCard } from "./run.js";

const PAGE = 100;

export class Review {
  constructor(job) {
    this.job = job;
    this.items = [];
    this.open = null;
    this.touched = false; // once a person works through the list, its order stays
  }

  /** Bring the listed items up to date, and add the others. */
  take(items, reorder = false) {
    const known = new Map(this.items.map((item) => [item.id, item]));
    const fresh = items.map((item) => Object.assign(known.get(item.id) ?? {}, item));
    this.items = reorder ? fresh : [...new Set([...this.items, ...fresh])];
    return fresh;
  }

  /** Mark these items as alike, and list them straight after `first`. */
  putAfter(first, items) {
    const alike = this.take(items.map((item) => ({ ...item, alike: true })));
    const rest = this.items.filter((item) => !alike.includes(item));
    this.items = rest.toSpliced(rest.indexOf(first) + 1, 0, ...alike);
    this.draw();
  }

  /** Reviewed items move to the end of the server's order, so no offset tells which are not yet listed. */
  async loadMore(more = PAGE) {
    this.touched = true;
    this.take((await this.job.items({ limit: this.items.length + more })).items);
    this.draw();
  }

  hasUnsaved() {
    return Boolean(this.open && (this.open.isUnsaved() || this.open.card.sent.size));
  }

  /** A correction that is still running counts as unsaved. */
  async mayLeave() {
    while (this.open?.card.run && this.open.card.pending) await this.open.card.queue;
    return !this.hasUnsaved() || confirm(`Discard the unsaved corrections to ${this.open.item.id}?`);
  }

  forgetUnsaved() {
    if (this.open) this.open.saved = this.open.card.state;
  }

  /** Open an item; by default the first that needs a truth, or the first of all. `step` says that a person chose it. */
  async show(id, step) {
    const { job } = this, auditing = job.list === "sample";
    if (auditing && this.items.length < job.drawn) await this.loadMore(job.drawn);
    const find = async () => this.items.find((each) => each.id === id) ?? this.take((await job.items({ id })).items)[0];
    const lacksTruth = (each) => auditing && !job.audit.truths[each.id];
    const item = id ? await find() : !job.progress.running && (this.items.find(lacksTruth) ?? this.items[0]);
    if (item) {
      this.open?.card.controller?.abort();
      this.touched = true;
      this.open = new OpenItem(this, item);
      const { card, truth } = this.open, hadFocus = byId("item").contains(document.activeElement);
      fill(byId("item"), card.element);
      if (hadFocus) (auditing ? truth : card.element)?.focus({ preventScroll: true });
      if (id && step) byId("item").scrollIntoView({ block: "start" });
      this.draw();
      this.revealRow();
      this.open.load();
    }
    job.mark(step);
  }

  /** Only the list scrolls: scrollIntoView would move the page too. */
  revealRow() {
    const list = byId("items");
    const [row, frame] = [list.querySelector("[aria-current]"), list].map((node) => node.getBoundingClientRect());
    list.scrollTop += Math.min(row.top - frame.top - row.height, 0) + Math.max(row.bottom - frame.bottom + row.height, 0);
  }

  move(by) {
    return reporting(byId("batch-error"), async () => {
      const { item } = this.open;
      if (by > 0 && item === this.items.at(-1)) await this.loadMore();
      const next = this.items[this.items.indexOf(item) + by];
      if (next) await this.job.goTo(next.id);
    })();
  }

  key(event) {
    const { open } = this;
    if (!open || event.repeat || !isShortcut(event)) return;
    ({ a: () => open.accept(), s: () => open.save(), n: () => this.move(1), p: () => this.move(-1) })[event.key.toLowerCase()]?.();
  }

  badge(item) {
    const truth = this.job.audit.truths[item.id];
    if (this.job.list === "sample") return truth ? ["ok", `truth ${truth}`] : ["unsure", "no truth"];
    if (item.corrected || item.accepted) return item.held ? ["unsure", "held"] : item.corrected ? ["person", "corrected"] : ["ok", "accepted"];
    if (item.held || item.gone) return ["unsure", item.held ? "held" : "gone"];
    if (item.alike) return ["again", "alike"];
    if (item.confidence === null) return [item.status, item.status];
    return [item.status === "ok" && item.confidence < 0.6 ? "unsure" : item.status, percent(item.confidence)];
  }

  draw() {
    const { summary, progress, list, closed } = this.job;
    if (closed) return;
    const entry = (item) => {
      const [tone, label] = this.badge(item);
      const about = item.second_look[0] ?? item.error ?? (summary.edit ? "" : item.answer);
      const parts = [
        item.thumbnail && el("img", { src: progress.files + item.thumbnail, alt: "", loading: "lazy" }),
        el("span.grow", el("span.name.clamp", item.id), el("span.muted.clamp", about)),
        el(`span.badge.${tone}`, label),
      ];
      const attributes = { "aria-current": item === this.open?.item && "true", "data-key": item.id, title: item.id };
      return el("li", button(parts, () => this.job.goTo(item.id), attributes));
    };
    const { scrollTop } = byId("items");
    const more = this.items.length < summary?.listed ? [el("li", button("Show more", reporting(byId("batch-error"), () => this.loadMore())))] : [];
    const yesOrNo = this.items.some(({ answer }) => answer === "yes" || answer === "no");
    present({
      items: [...this.items.map(entry), ...more],
      tally: summary?.editable
        ? `${number(summary.reviewed)} of ${plural(summary.total, "item")} reviewed, ${summary.corrected} corrected.`
        : summary && "This is an evaluation, whose answers stay the models' own: nothing can be saved.",
      filter: list ? "List all items" : yesOrNo && "List only the yeses",
      keys: summary?.editable,
    });
    byId("items").scrollTop = scrollTop;
    this.open?.card.drawControls();
  }
}

class OpenItem {
  constructor(review, item) {
    this.review = review;
    this.job = review.job;
    this.item = item;
    this.where = { folder: this.job.folder, id: item.id };
    this.version = null; // of the item, as this person last saw it
    this.saved = null; // the card's state that the folder holds
    this.card = new RunCard({
      key: JSON.stringify(this.where),
      title: item.id,
      extra: () => this.controls(),
      elsewhere: (step) => this.listAlike(step),
      revive: (post) => this.card.run && post("batches/open", { ...this.where, stored: this.card.run.trace, version: this.version }),
    });
    this.about = this.card.header.appendChild(el("div.stack.tight"));
    this.truth = item.id in this.job.audit.truths ? this.askTruth() : null;
  }

  /** The field for an item of the audit's sample. It is never filled in from the answer: a truth must be the person's own. */
  askTruth() {
    const { job, review, card, item: { id } } = this;
    let seen = job.audit.truths[id]; // a truth that someone else has given since is not overwritten unseen
    const field = el("input", { value: seen, autocomplete: "off" });
    const onsubmit = reporting(card.problem, async () => {
      await job.post("truth", { id, truth: field.value, seen }).finally(async () => {
        job.audit = await job.get("audit");
        seen = job.audit.truths[id];
        job.draw();
      });
      if (job.list === "sample" && review.open === this) await review.move(1);
    });
    const label = el("label.grow.field", `${job.summary.question} Its true answer, for the audit:`, field);
    card.pinned.append(el("form.line.truth", { onsubmit }, label, el("button", "Give truth")));
    return field;
  }

  isUnsaved() {
    return Boolean(this.job.summary.editable && this.card.run) && this.card.state !== this.saved;
  }

  load() {
    return this.card.perform((post) => this.reopen(post), "Opening…");
  }

  async reopen(post) {
    const { card, item, job } = this;
    await post("batches/open", this.where);
    [this.version, this.saved, card.changes] = [card.run.version, card.state, []];
    if (item.version !== this.version) { // someone else has changed it since it was listed
      this.review.take((await job.items({ id: item.id })).items);
      await job.refresh();
    }
    const { question } = card.run.trace;
    fill(this.about, question !== job.summary.question && el("p.muted", question), item.second_look.map((reason) => el("p.notice.unsure", reason)));
  }

  /** Change the item in the folder, once its corrections have run. `route()` gives nothing to do nothing. */
  write(route, body = {}) {
    const { card, item, job } = this;
    if (!card.run || !job.summary.editable) return false;
    return card.perform(async (post) => {
      const chosen = route();
      if (!chosen) return;
      const row = await json(`runs/${card.run.id}/${chosen}`, body).catch((error) => (error.code === 409 ? this.merge(post) : Promise.reject(error)));
      Object.assign(item, row);
      [this.version, this.saved, card.changes] = [row.version, card.state, []];
      if (chosen.endsWith("revert")) await this.reopen(post);
      else fill(this.about);
      job.refresh();
    }, "Saving…");
  }

  /** After a refusal, take the other person's version and make this person's corrections again on it. */
  async merge(post) {
    const { card } = this;
    const [mine, lost] = [card.changes, []];
    await this.reopen(post);
    for (const change of mine) {
      await post(`runs/${card.run.id}/rerun`, change).then(() => card.changes.push(change), ({ message }) => lost.push(message));
    }
    const now = mine.length ? "Your corrections are now added to theirs: check them, and save again." : "This is how it is now.";
    throw new Error(`Someone else changed this item after you opened it. ${now}${lost.length ? ` Not all could be made again: ${lost[0]}` : ""}`);
  }

  save() {
    return this.write(() => this.isUnsaved() && "save");
  }

  async accept() {
    const { item } = this;
    const route = () => (this.isUnsaved() ? "save" : (item.held || !(item.corrected || item.accepted)) && "accept");
    if ((await this.write(route)) && this.review.open === this && !item.held) this.review.move(1);
  }

  /** The items that show more of what "More like these" was asked about come next. */
  listAlike(step) {
    const { card, item, review } = this;
    return card.perform(async () => {
      const items = await follow(`runs/${card.run.id}/alike-items`, { step }, (event) => card.hear(event), card.controller.signal);
      review.putAfter(item, items);
      say(card.done, items.length ? `Found in ${plural(items.length, "other photo")}. Next item goes through them, the most alike first.` : "No other photo shows one like these.");
    }, "Comparing the other photos…");
  }

  controls() {
    const { item, card, review, job } = this;
    const control = (text, action, key = null) =>
      button(text, single(action), { "data-key": text, "aria-keyshortcuts": key, class: ["a", "s"].includes(key) && "primary" });
    const changes = () => {
      if (this.isUnsaved() || card.sent.size) return control("Save", () => this.save(), "s");
      return [
        item.corrected && [el("span.badge.ok", "saved"), control("Take back", () => this.write(() => "revert"))],
        item.taken_back && control("Put my corrections back", () => this.write(() => "unrevert")),
        item.accepted && [el("span.badge.ok", "accepted"), control("Withdraw", () => this.write(() => "accept", { accepted: false }))],
        card.run.status !== "error" && !item.accepted && (item.held || !item.corrected) && control("Accept", () => this.accept(), "a"),
      ];
    };
    return [
      card.run && job.summary.editable && changes(),
      review.items.indexOf(item) + 1 < job.summary.listed && control("Next item", () => review.move(1), "n"),
    ];
  }
}

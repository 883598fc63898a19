// The Ask view: the photos, the question box, and the thread that they belong to.

import { byId, el, fill, plural, say, submitting } from "./dom.js";
import { keep, newKey, notKept, recall, threads } from "./keep.js";
import { Photos } from "./photos.js";
import { here, markPlace } from "./place.js";
import { Thread, keysOf, otherTabs } from "./thread.js";
import { zoneControls } from "./zones.js";

const EXAMPLES = ["How many cups are there?", "Are there more dogs on the left?", "How many dogs are there in all?"];

export class AskView {
  constructor() {
    this.thread = null;
    this.photos = new Photos(() => this.thread.save(this.photos.list));
    this.question = byId("question");
    byId("pick").onclick = () => byId("files").click();
    byId("files").onchange = ({ target }) => {
      this.addFiles([...target.files], false);
      target.value = "";
    };
    const drag = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      byId("pick").classList.toggle("over", event.type === "dragover");
      if (event.type === "drop") this.addFiles([...event.dataTransfer.files], true);
    };
    for (const name of ["dragover", "dragleave", "drop"]) addEventListener(name, drag);
    addEventListener("paste", (event) => this.addFiles([...event.clipboardData.files], true));
    this.question.oninput = () => this.type(this.question.value);
    byId("composer").onsubmit = submitting(() => this.ask(this.question.value.trim()));
    byId("afresh").onclick = () => this.show({}, true);
    otherTabs.onmessage = async ({ data: key }) => {
      await (key === this.thread?.key ? this.thread.load() : this.listThreads());
    };
  }

  /** Go to a place as the URL names it. */
  async show({ thread: key = null }, afresh = false) {
    const opening = afresh || !this.thread || (key && key !== this.thread.key);
    if (opening) this.thread = new Thread(key ?? newKey(), () => this.draw());
    const { thread } = this;
    markPlace("ask", { thread: thread.key }, afresh);
    if (!opening) return;
    fill(byId("thread"), thread.element);
    this.question.value = "";
    this.photos.show([]);
    const [photos, draft] = await Promise.all([thread.load(), recall(`question ${thread.key}`).catch(notKept)]);
    if (thread !== this.thread) return;
    this.question.value ||= draft ?? "";
    if (!this.photos.list.length) this.photos.show(photos);
    this.draw();
    thread.exchanges.at(-1)?.card.element.scrollIntoView({ block: "start" });
  }

  type(text) {
    if (this.question.value !== text) this.question.value = text;
    keep(`question ${this.thread.key}`, text).catch(notKept);
  }

  async addFiles(files, dropped) {
    if (!files.length) return;
    if (here().view !== "ask") {
      location.hash = "#ask";
      await this.show(here().state);
    }
    await this.thread.loaded;
    // After a question, a photo that is dropped in is most likely the next subject.
    this.photos.add(files, dropped && this.aboutThesePhotos().length > 0);
    this.question.focus({ preventScroll: true });
  }

  aboutThesePhotos() {
    return this.thread.exchanges.filter(({ photos }) => String(keysOf(photos)) === String(keysOf(this.photos.list)));
  }

  /** The exchange that the next question continues. */
  last() {
    return this.aboutThesePhotos().findLast(({ card }) => card.run?.program && card.run.status !== "error");
  }

  draw() {
    const begun = this.thread.exchanges.length > 0;
    byId("welcome").hidden = begun;
    byId("afresh").hidden = !begun;
    const example = EXAMPLES[Math.min(this.photos.list.length, 3) - 1] ?? EXAMPLES[0];
    this.question.placeholder = this.last() ? "And how many of those are red?" : example;
    this.drawZones();
    this.listThreads();
  }

  drawZones() {
    const [photo, ...others] = this.photos.list;
    const change = (zones) => {
      keep(photo.key, Object.assign(photo, { zones })).catch(notKept);
      this.aboutThesePhotos().at(-1)?.setZones(zones);
      this.drawZones();
    };
    fill(byId("zones"), photo?.picture && !others.length && zoneControls(photo, change));
  }

  async listThreads() {
    const others = ((await threads().catch(notKept)) ?? []).filter(({ key }) => key !== this.thread?.key);
    const when = (time) => new Date(time).toLocaleString([], { weekday: "short", hour: "numeric", minute: "2-digit" });
    const entry = ({ key, title = "A thread", time, exchanges }) =>
      el("li", el("a", { href: `#ask?thread=${key}`, title }, el("span.clip", title), el("span.small.muted", `${when(time)}, ${plural(exchanges.length, "question")}`)));
    fill(byId("threads"), others.map(entry)).parentNode.hidden = !others.length;
  }

  async ask(question) {
    const { thread, photos } = this;
    byId("submit").disabled = true;
    try {
      await thread.loaded;
      await photos.uploaded;
      const lacking = !photos.list.length ? "Add a photo first." : !question && "Type a question.";
      say(byId("ask-error"), lacking);
      if (lacking) return;
      const exchange = thread.add({ question, photos: photos.list, after: this.last() });
      if (this.question.value.trim() === question) this.type("");
      exchange.save();
      exchange.card.element.scrollIntoView({ block: "start" });
      await exchange.send();
      if ((exchange.card.run?.status ?? "error") === "error") this.type(this.question.value || question);
    } finally {
      byId("submit").disabled = false;
    }
  }
}

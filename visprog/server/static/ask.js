// The Ask view: the photos, the question box, and the thread that they belong to.

import { byId, el, fill, plural } from "./dom.js";
import { draft, keepDraft, newKey, notKept, threads } from "./keep.js";
import { currentView, markPlace, present, route, say } from "./page.js";
import { Photos } from "./photos.js";
import { Thread, keysOf, otherTabs } from "./thread.js";

const EXAMPLES = ["How many cups are there?", "Are there more dogs on the left?", "How many dogs are there in all?"];

class AskView {
  constructor() {
    this.thread = null;
    this.ready = Promise.resolve(); // once the thread and its photos have been read
    this.photos = new Photos(() => this.thread.save(this.photos.list), (zones) => this.aboutThesePhotos().at(-1)?.setZones(zones));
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
    this.question.oninput = () => this.keepQuestion();
    this.question.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      byId("submit").click();
    };
    byId("composer").onsubmit = () => this.ask(this.question.value.trim());
    byId("afresh").onclick = () => this.show({}, true);
    otherTabs.onmessage = ({ data: key }) => (key === this.thread?.key ? this.thread.load() : this.listThreads());
    addEventListener("beforeunload", (event) => this.thread?.exchanges.some(({ card }) => card.sent.size) && event.preventDefault());
    this.followUrl = route("ask", (place) => this.show(place));
  }

  /** Go to a place as the URL names it. */
  show({ thread: key = null }, afresh = false) {
    const opening = afresh || !this.thread || (key && key !== this.thread.key);
    if (opening) this.thread = new Thread(key ?? newKey(), () => this.draw());
    const { thread } = this;
    markPlace("ask", { thread: thread.key }, afresh);
    if (!opening) return;
    fill(byId("thread"), thread.element);
    this.question.value = draft(`question ${thread.key}`);
    this.photos.show([]);
    this.ready = thread.load().then((photos) => {
      if (thread !== this.thread) return;
      this.photos.show(photos);
      this.draw();
      thread.exchanges.at(-1)?.card.element.scrollIntoView({ block: "start" });
    });
  }

  keepQuestion() {
    keepDraft(`question ${this.thread.key}`, this.question.value);
  }

  async addFiles(files, dropped) {
    if (!files.length) return;
    if (currentView() !== "ask") {
      location.hash = "#ask";
      this.followUrl();
    }
    await this.ready;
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
    present({ welcome: !begun, afresh: begun });
    const example = EXAMPLES[Math.min(this.photos.list.length, 3) - 1] ?? EXAMPLES[0];
    this.question.placeholder = this.last() ? "How many of those are red?" : example;
    this.listThreads();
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
      await this.ready;
      await photos.uploaded;
      const lacking = !photos.list.length ? "Add a photo first." : !question && "Type a question.";
      say(byId("ask-error"), lacking);
      if (lacking) return;
      const exchange = thread.add({ question, photos: photos.list, after: this.last() });
      if (this.question.value.trim() === question) this.question.value = "";
      exchange.card.element.scrollIntoView({ block: "start" });
      // The draft goes only once the question is stored in its thread.
      await Promise.all([exchange.save().then(() => this.keepQuestion()), exchange.send()]);
      if (thread !== this.thread || (exchange.card.run?.status ?? "error") !== "error") return;
      this.question.value ||= question;
      this.keepQuestion();
    } finally {
      byId("submit").disabled = false;
    }
  }
}

new AskView();

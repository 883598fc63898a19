// The photos that the next question is about. Each is {key, file, id, picture}; the last two come with its upload.

import { json } from "./api.js";
import { button, byId, el, fill, plural, say } from "./dom.js";
import { keep, newKey, notKept } from "./keep.js";

const MOST = 64;

export async function upload(photo) {
  Object.assign(photo, await json(`images?name=${encodeURIComponent(photo.file.name)}`, photo.file));
  await keep(photo.key, photo).catch(notKept);
}

export class Photos {
  constructor(onChange) {
    this.list = [];
    this.uploaded = Promise.resolve();
    this.onChange = onChange;
    this.replaced = []; // they come back if the photos that took their place are refused
  }

  show(list) {
    this.list = list;
    this.draw();
  }

  set(list) {
    this.show(list);
    this.onChange();
  }

  /** Add files, or put them in the place of the others. Either way it says so, and offers the other. */
  add(files, replacing) {
    const [before, added] = [this.list, files.map((file) => ({ key: newKey(), file }))];
    const count = added.length + (replacing ? 0 : before.length);
    say(byId("images-error"), count > MOST && `Give up to ${MOST} images, not ${count}. For more, ask about their folder under Folders.`);
    if (count > MOST) return;
    this.set(replacing ? added : [...before, ...added]);
    if (before.length) this.offerOther(before, added, replacing);
    for (const photo of added) this.uploaded = this.uploaded.then(() => this.read(photo));
  }

  offerOther(before, added, replacing) {
    const [old, fresh] = [before, added].map((list) => (list.length === 1 ? list[0].file.name : plural(list.length, "image")));
    const other = replacing ? [...before, ...added] : added;
    const choose = () => this.set(other.filter((photo) => !photo.refused));
    fill(
      byId("images-note"),
      replacing ? `${fresh} replaced ${old}. ` : `Added ${fresh}, to ask about with ${old}. `,
      other.length <= MOST && button(replacing ? "Use both" : "Replace instead", choose, { class: "quiet" }),
    ).hidden = false;
    this.replaced = replacing ? before : [];
  }

  async read(photo) {
    try {
      await upload(photo);
      this.draw(true);
      this.onChange();
    } catch (error) {
      photo.refused = true;
      say(byId("images-error"), error.message);
      const rest = this.list.filter((other) => other !== photo);
      this.set(rest.length ? rest : this.replaced.filter((other) => !other.refused));
    }
  }

  draw(keepNote = false) {
    const { list } = this;
    const entry = (photo, n) => {
      const { name } = photo.file;
      const remove = () => {
        this.set(list.filter((other) => other !== photo));
        byId("pick").focus();
      };
      return el(
        "li",
        photo.picture ? el("img", { src: photo.picture.data, alt: name }) : el("p.working.muted", "Reading…"),
        el(
          "div.line.small",
          list.length > 1 && el("span.badge", list.length === 2 ? ["left", "right"][n] : String(n + 1)),
          el("span.grow.muted.clip", { title: name }, name),
          button(list.length > 2 ? "×" : "Remove", remove, { class: "quiet", "aria-label": `Remove ${name}` }),
        ),
        photo.picture?.notes.map((note) => el("p.small.muted", note)),
      );
    };
    if (!keepNote) {
      byId("images-note").hidden = true;
      this.replaced = [];
    }
    fill(byId("images"), list.map(entry)).hidden = !list.length;
    byId("images").classList.toggle("many", list.length > 2);
    byId("pick-title").textContent = list.length ? "Add more images" : "Add an image";
    byId("pick").classList.toggle("empty", !list.length);
  }
}

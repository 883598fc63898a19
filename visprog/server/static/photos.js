// The photos that the next question is about, and their zones: the lines and areas that a question can name.
// Each photo is {key, file, id, picture, zones}; the id and the picture come with its upload.

import { json } from "./api.js";
import { button, byId, el, fill, plural } from "./dom.js";
import { keep, newKey, notKept } from "./keep.js";
import { present, say } from "./page.js";
import { mount, pointOf, shape } from "./viewer.js";

const MOST = 64;

export async function upload(photo) {
  Object.assign(photo, await json(`images?name=${encodeURIComponent(photo.file.name)}`, photo.file));
  await keep(photo.key, photo).catch(notKept);
}

export class Photos {
  /** `onChange()` follows a change of the list, and `onZones(zones)` one of the only photo's zones. */
  constructor(onChange, onZones) {
    this.onChange = onChange;
    this.onZones = onZones;
    this.list = [];
    this.uploaded = Promise.resolve();
  }

  show(list) {
    this.list = list;
    present({ "images-note": false });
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
    for (const photo of added) this.uploaded = this.uploaded.then(() => this.read(photo, before));
  }

  offerOther(before, added, replacing) {
    const [old, fresh] = [before, added].map((list) => (list.length === 1 ? list[0].file.name : plural(list.length, "image")));
    const other = replacing ? [...before, ...added] : added;
    const choose = () => this.set(other.filter((photo) => !photo.refused));
    const told = replacing ? `${fresh} replaced ${old}. ` : `Added ${fresh}, to ask about with ${old}. `;
    present({ "images-note": [told, other.length <= MOST && button(replacing ? "Use both" : "Replace instead", choose, { class: "quiet" })] });
  }

  /** If every new photo is refused, those from `before` come back. */
  async read(photo, before) {
    try {
      await upload(photo);
      this.draw();
    } catch (error) {
      photo.refused = true;
      say(byId("images-error"), error.message);
      const rest = this.list.filter((other) => other !== photo);
      this.set(rest.length ? rest : before.filter((other) => !other.refused));
    }
  }

  draw() {
    const { list } = this;
    const entry = (photo, n) => {
      const { name } = photo.file;
      const remove = () => {
        this.set(list.filter((other) => other !== photo));
        byId("pick").focus();
      };
      return el(
        "li",
        photo.picture ? el("img", { src: photo.picture.data, alt: name }) : el("p.muted", "Reading…"),
        el(
          "div.line.small",
          list.length > 1 && el("span.badge", list.length === 2 ? ["left", "right"][n] : String(n + 1)),
          el("span.grow.muted.clamp", { title: name }, name),
          button(list.length > 2 ? "×" : "Remove", remove, { class: "quiet", "aria-label": `Remove ${name}` }),
        ),
        photo.picture?.notes.map((note) => el("p.small.muted", note)),
      );
    };
    present({ images: list.map(entry), "pick-title": list.length ? "Add more images" : "Add an image" });
    present({ zones: list.length === 1 && list[0].picture && this.zoneControls(list[0]) });
  }

  zoneControls(photo) {
    const change = async (zones) => {
      await keep(photo.key, Object.assign(photo, { zones })).catch(notKept);
      this.draw();
      this.onZones(zones);
    };
    const without = (name) => Object.fromEntries(Object.entries(photo.zones).filter(([other]) => other !== name));
    const remove = (name) => button(`${name} ×`, () => change(without(name)), { class: "small", "aria-label": `Remove the zone ${name}` });
    const add = () => drawZone(photo.picture, (name, points) => change({ ...photo.zones, [name]: points }));
    return [Object.keys(photo.zones ?? {}).map(remove), button("Draw a zone", add, { class: "quiet" })];
  }
}

function drawZone({ box: [, , width, height], data }, done) {
  const dialog = byId("zone-dialog"), form = dialog.querySelector("form"), { zone, typed } = form.elements;
  const [image, outline, dots] = [shape("image", { href: data, width, height }), shape("polygon", { class: "zone" }), shape("g", { class: "c1" })];
  const picture = shape("svg", { class: "picture", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Click the zone's points" });
  const figure = el("div.figure", { "data-viewer": "zone" }, fill(picture, image, outline, dots));
  const points = () => typed.value.split(",").filter(Boolean).map(Number);
  const show = () => {
    const corners = points().flatMap((x, n, all) => (n % 2 || !(all[n + 1] >= 0) ? [] : [[x * width, all[n + 1] * height]]));
    outline.setAttribute("points", corners.join(" "));
    fill(dots, corners.map(([cx, cy]) => shape("circle", { class: "path-end", cx, cy, r: width / 150 })));
  };
  image.addEventListener("click", (event) => {
    const [x, y] = pointOf(figure, /** @type {MouseEvent} */ (event));
    typed.value = [...points(), ...[x / width, y / height].map((part) => Number(Math.min(Math.max(part, 0), 1).toFixed(3)))].join(", ");
    show();
  });
  typed.oninput = show;
  form.onreset = () => setTimeout(show);
  form.onsubmit = ({ submitter }) => submitter.formNoValidate || done(zone.value.trim(), points());
  form.reset();
  fill(form.querySelector("figure"), figure);
  dialog.showModal();
  mount(dialog);
}

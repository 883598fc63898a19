// Zones: lines and areas that a person marks on a photo or a clip, for questions such as "How many cross the gate?"

import { button, el } from "./dom.js";
import { mount, pointOf, shape } from "./viewer.js";

/** The buttons that list, remove and add the photo's zones. `change(zones)` gets them all, by name. */
export function zoneControls({ picture, zones = {} }, change) {
  const without = (name) => Object.fromEntries(Object.entries(zones).filter(([other]) => other !== name));
  const add = () => drawZone(picture, (name, points) => change({ ...zones, [name]: points }));
  return [
    Object.keys(zones).map((name) => button(`${name} ×`, () => change(without(name)), { class: "small", "aria-label": `Remove the zone ${name}` })),
    button("Draw a zone", add, { class: "quiet" }),
  ];
}

function drawZone({ box: [, , width, height], data }, done) {
  const outline = shape("polygon", { class: "zone" });
  const dots = shape("g", { class: "c1" });
  const picture = shape("svg", { class: "picture", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Click the zone's points" });
  picture.append(shape("image", { href: data, width, height }), outline, dots);
  const figure = el("div.figure", { "data-viewer": "zone" }, picture);
  const name = el("input", { required: true, pattern: ".*\\S.*", placeholder: "gate" });
  const typed = el("input", { required: true, pattern: "(([01]|0?\\.\\d+), *){3,}([01]|0?\\.\\d+)", title: "x, y, x, y, … from 0 to 1" });
  const points = () => typed.value.split(",").filter(Boolean).map(Number);
  const show = () => {
    const corners = points().flatMap((x, n, all) => (n % 2 || !(all[n + 1] >= 0) ? [] : [[x * width, all[n + 1] * height]]));
    outline.setAttribute("points", corners.join(" "));
    dots.replaceChildren(...corners.map(([cx, cy]) => shape("circle", { class: "path-end", cx, cy, r: width / 150 })));
  };
  typed.oninput = show;
  picture.firstChild.addEventListener("click", (event) => {
    const [x, y] = pointOf(figure, /** @type {MouseEvent} */ (event));
    typed.value = [...points(), ...[x / width, y / height].map((part) => Number(Math.min(Math.max(part, 0), 1).toFixed(3)))].join(", ");
    show();
  });
  const form = el(
    "form.stack.tight",
    { method: "dialog", onsubmit: () => done(name.value.trim(), points()), onreset: () => setTimeout(show) },
    el("h2", "Click two points for a line, or more for an area"),
    el("div.panels", el("figure", figure)),
    el("div.row", el("label.field", "Its name, for your questions", name), el("label.field.grow", "Its points, as fractions of the picture", typed)),
    el("div.row", el("button.primary", "Add zone"), el("button", { type: "reset" }, "Start again"), button("Cancel", () => dialog.close())),
  );
  const dialog = el("dialog.card.wide", { onclose: () => dialog.remove(), "aria-label": "Draw a zone" }, form);
  document.body.append(dialog);
  dialog.showModal();
  mount(dialog);
}

// The photo viewer of the report and of the server's pages: labels, zoom, pan and drawing.
// It works on the figures of templates/figures.html. Points and boxes are in the upright original's pixels.

import { button, el, isShortcut } from "./dom.js";

const MOST_ZOOM = 24;
const SHORTEST_DRAG = 6; // screen pixels; anything less is a click
const LETTER = 7.2, LINE = 14; // the size of a label's characters
const GAP = 6; // between labels, so that two numbers do not read as one
const CROWD = 6; // boxes
const SCROLLING_MS = 400;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const meet = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

/** @type {WeakMap<Element, Viewer>} */
const viewers = new WeakMap();
const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => viewers.get(target).label()));
let scrolledAt = -Infinity;

/** An element of the picture, with these attributes. */
export function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export const rectangle = ([x0, y0, x1, y1], kind) => shape("rect", { class: kind, x: x0, y: y0, width: x1 - x0, height: y1 - y0 });

/** Bring the figures in `root` to life. `places` keeps each one's zoom for the figure that replaces it. */
export function mount(root, places = new Map()) {
  for (const figure of root.querySelectorAll("[data-viewer]")) {
    const { viewer: name } = figure.dataset;
    if (!places.has(name)) places.set(name, { zoom: 1, x: 0.5, y: 0.5, large: false, drawing: false });
    if (!viewers.has(figure)) viewers.set(figure, new Viewer(figure, places.get(name)));
    resizing.observe(figure);
    viewers.get(figure).show();
  }
}

/** The point of a figure's picture that a pointer is over. */
export function pointOf(figure, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(figure.querySelector(".picture").getScreenCTM().inverse());
  return [x, y];
}

class Viewer {
  /** `place` has the zoom, and the middle of the view as fractions of the picture. */
  constructor(figure, place) {
    this.figure = figure;
    this.place = place;
    this.picture = figure.querySelector(".picture");
    const { x, y, width, height } = this.picture.viewBox.baseVal;
    this.whole = { x, y, width, height };
    this.pointers = new Map();
    this.drag = null; // the press that began one, and whether it draws
    this.draft = null; // the box being drawn, and its element
    this.labels = el("div.labels", { "aria-hidden": "true" });
    const tool = (text, title, onclick) => button(text, onclick, { class: "quiet", title, "data-key": `${figure.dataset.viewer} ${title}` });
    this.pencil = figure.dataset.draws && tool("Draw a box", "Drag; or move it with the arrows, size it with Shift, and press Enter", (event) => this.toggleDrawing(!event.detail));
    this.enlarge = tool("", "Fill the window (F)", () => this.show({ large: !place.large }));
    const tools = el(
      "div.tools",
      this.pencil,
      figure.querySelector("[data-label]") && tool("Boxes", "Hide or show boxes and labels (H)", toggleMarks),
      tool("−", "Zoom out (-)", () => this.zoom(1 / 1.5)),
      tool("+", "Zoom in (+). The arrows, or a drag with Shift, move the picture", () => this.zoom(1.5)),
      this.enlarge,
    );
    figure.append(this.labels, tools);
    figure.tabIndex = 0;
    figure.dataset.key = figure.dataset.viewer;
    figure.addEventListener("keydown", (event) => this.key(event));
    const on = (name, handler) => this.picture.addEventListener(name, handler, { passive: false });
    on("wheel", (event) => this.wheel(event));
    on("pointerdown", (event) => this.press(event));
    on("pointermove", (event) => this.move(event));
    on("pointerup", (event) => this.release(event));
    on("pointercancel", (event) => this.release(event));
    on("touchmove", (event) => event.touches.length > 1 && event.preventDefault()); // a pinch is no scroll
  }

  show(changes = {}) {
    const { figure, whole } = this;
    const place = Object.assign(this.place, changes);
    for (const [name, on] of Object.entries({ zoomed: place.zoom > 1, large: place.large, drawing: place.drawing })) {
      figure.classList.toggle(name, on);
    }
    // Beside a tall picture there is room to spare, which shows more of it once it is zoomed.
    const room = this.picture.getBoundingClientRect();
    const fit = Math.min(room.width / whole.width, room.height / whole.height) * place.zoom;
    const [across, down] = [room.width / whole.width, room.height / whole.height].map((side) => Math.min(side / fit / 2 || 0.5, 0.5));
    place.x = clamp(place.x, across, 1 - across);
    place.y = clamp(place.y, down, 1 - down);
    const [width, height] = [whole.width / place.zoom, whole.height / place.zoom];
    const corner = [whole.x + place.x * whole.width - width / 2, whole.y + place.y * whole.height - height / 2];
    this.picture.setAttribute("viewBox", [...corner, width, height].join(" "));
    this.enlarge.textContent = place.large ? "Close" : "Enlarge";
    if (this.pencil) this.pencil.ariaPressed = String(place.drawing);
    this.label();
  }

  /** Each label goes beside its box where it covers no other box. With no such room, it shows on hover. */
  label() {
    const frame = this.picture.getBoundingClientRect();
    const marks = [...this.picture.querySelectorAll("[data-label]")].reverse().flatMap((mark) => {
      const { left, top, right, bottom, width } = mark.querySelector(".box").getBoundingClientRect();
      const box = [left - frame.left, top - frame.top, right - frame.left, bottom - frame.top];
      return width && meet(box, [0, 0, frame.width, frame.height]) ? [{ mark, box }] : [];
    });
    const taken = [];
    const spans = marks.filter(({ mark }) => mark.dataset.label).map(({ mark, box }) => {
      const [x0, y0, x1, y1] = box, width = LETTER * mark.dataset.label.length;
      const [left, top] = [clamp(x0, 0, frame.width - width), Math.max(y0, 0)];
      const spots = [[left, y0 - LINE], [left, y1], [x1 + 2, top], [x0 - width - 2, top], [x1 - width, y0 - LINE], [x1 - width, y1]]
        .map(([x, y]) => [x, y, x + width, y + LINE])
        .filter((spot) => spot[0] >= 0 && spot[1] >= 0 && spot[2] <= frame.width && spot[3] <= frame.height);
      // A label hides little of a box many times its size, so it may stand on one.
      const blocks = (other, spot) => meet(other, spot) && (other[2] - other[0]) * (other[3] - other[1]) < 12 * width * LINE;
      // In a crowd, the labels of near misses would bury those of the boxes that count.
      const waits = mark.matches(".miss") && marks.length > CROWD && this.place.zoom === 1;
      const open = spots.filter((spot) => !waits && !taken.some((other) => meet(other, spot)));
      const free = open.find((spot) => !marks.some((other) => meet(other.box, spot))) ?? open.find((spot) => !marks.some((other) => blocks(other.box, spot)));
      const [x, y] = free ?? spots[0] ?? [left + 3, top + 2];
      if (free) taken.push([x - GAP, y, free[2] + GAP, free[3]]);
      const classes = `${mark.getAttribute("class")}${!free && spots.length ? " crowded" : ""}`;
      return el("span", { class: classes, "data-objects": mark.dataset.objects, style: { left: `${x}px`, top: `${y}px` } }, mark.dataset.label);
    });
    this.labels.replaceChildren(...spans);
  }

  /** The point under `pointer`, or else the middle, stays where it is. */
  zoom(by, pointer = null) {
    const { place, whole } = this;
    const zoom = clamp(place.zoom * by, 1, MOST_ZOOM), kept = place.zoom / zoom;
    const point = pointer && pointOf(this.figure, pointer);
    const [x, y] = point ? [(point[0] - whole.x) / whole.width, (point[1] - whole.y) / whole.height] : [place.x, place.y];
    this.show({ zoom, x: x + (place.x - x) * kept, y: y + (place.y - y) * kept });
  }

  /** By screen pixels. */
  pan(dx, dy) {
    const { place, whole } = this, scale = this.picture.getScreenCTM().a;
    this.show({ x: place.x + dx / scale / whole.width, y: place.y + dy / scale / whole.height });
  }

  /** A page that is being scrolled goes on scrolling, as it does when there is nothing to zoom out of. */
  wheel(event) {
    const passing = event.timeStamp - scrolledAt < SCROLLING_MS || (event.deltaY >= 0 && this.place.zoom === 1);
    if (passing && !event.ctrlKey && !this.place.large) return;
    event.preventDefault();
    this.zoom(2 ** clamp(-event.deltaY / (event.ctrlKey ? 60 : 240), -0.5, 0.5), event);
  }

  /** A mouse draws unless Shift is held. A finger must be able to scroll, so it draws only when asked to. */
  press(event) {
    this.pointers.set(event.pointerId, event);
    const draws = this.pencil && !event.button && !event.shiftKey && (event.pointerType === "mouse" || this.place.drawing);
    this.drag = { start: event, draws: draws && this.pointers.size === 1 };
    this.sketch(null);
  }

  move(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before || !this.drag) return;
    if (!event.buttons) return void this.pointers.delete(event.pointerId); // it was released elsewhere
    const { start, draws } = this.drag, apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    const other = [...this.pointers.values()].find((each) => each !== before);
    if (!other && !this.drag.moved && apart(event, start) < SHORTEST_DRAG) return;
    this.drag.moved = true;
    this.picture.setPointerCapture(event.pointerId); // which also keeps the click from the box underneath
    this.pointers.set(event.pointerId, event);
    if (other) {
      this.zoom(apart(event, other) / (apart(before, other) || 1), other);
    } else if (draws) {
      const [[x0, y0], [x1, y1]] = [start, event].map((each) => pointOf(this.figure, each));
      this.sketch([Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)]);
    } else {
      this.pan(before.clientX - event.clientX, before.clientY - event.clientY);
    }
  }

  release(event) {
    this.pointers.delete(event.pointerId);
    const { width = 0, height = 0 } = this.draft?.node.getBoundingClientRect() ?? {};
    if (event.type === "pointerup" && Math.min(width, height) >= SHORTEST_DRAG) this.finish();
    this.sketch(null);
  }

  /** From the keyboard, it starts with a box in the middle of the view. */
  toggleDrawing(byKeyboard) {
    this.show({ drawing: byKeyboard || !this.place.drawing });
    const { x, y, width, height } = this.picture.viewBox.baseVal;
    this.sketch(byKeyboard ? [x + width * 0.4, y + height * 0.4, x + width * 0.6, y + height * 0.6] : null);
  }

  sketch(corners) {
    const { x, y, width, height } = this.whole;
    const box = corners?.map((value, n) => (n % 2 ? clamp(value, y, y + height) : clamp(value, x, x + width)));
    this.draft?.node.remove();
    this.draft = box && { box, node: this.picture.appendChild(rectangle(box, "box draft")) };
  }

  finish() {
    const detail = this.draft.box.map((value) => Math.round(value * 10) / 10);
    this.sketch(null);
    this.figure.dispatchEvent(new CustomEvent("drawn", { detail, bubbles: true }));
  }

  key(event) {
    const { place, draft } = this, [dx, dy] = ARROWS[event.key] ?? [0, 0];
    const { width, height } = this.picture.viewBox.baseVal;
    const nudge = () => {
      const [x0, y0, x1, y1] = draft.box, [x, y] = [dx * width * 0.02, dy * height * 0.02];
      this.sketch(event.shiftKey ? [x0, y0, Math.max(x1 + x, x0 + 1), Math.max(y1 + y, y0 + 1)] : [x0 + x, y0 + y, x1 + x, y1 + y]);
    };
    const leave = () => {
      this.sketch(null);
      this.show(place.drawing ? { drawing: false } : { large: false });
    };
    const arrow = draft ? nudge : place.zoom > 1 && (() => this.pan(dx * 60, dy * 60));
    const action = dx || dy ? arrow : {
      "+": () => this.zoom(1.5),
      "=": () => this.zoom(1.5),
      "-": () => this.zoom(1 / 1.5),
      0: () => this.show({ zoom: 1 }),
      f: () => this.show({ large: !place.large }),
      Enter: draft && (() => this.finish()),
      Escape: (place.drawing || place.large) && leave,
    }[event.key];
    if (!action || !isShortcut(event)) return;
    event.preventDefault();
    action();
  }
}

function toggleMarks() {
  document.documentElement.classList.toggle("unmarked");
}

// Everything that stands for an object has its key in data-objects. Pointing at one lights the others.
let lit = null;
function light(target) {
  const source = target?.closest?.("[data-objects]") ?? null;
  if (source === lit) return;
  lit = source;
  const keys = new Set(source?.dataset.objects.split(" "));
  for (const node of document.querySelectorAll("[data-objects]")) {
    const follows = node === source || !node.hasAttribute("data-source");
    node.classList.toggle("lit", follows && node.getAttribute("data-objects").split(" ").some((key) => keys.has(key)));
  }
}

const listen = (name, handler) => document.addEventListener(name, handler, { capture: true, passive: name === "scroll" });
listen("pointerover", ({ target }) => light(target.closest("[data-objects]") ?? document.activeElement));
listen("focusin", ({ target }) => light(target));
listen("focusout", () => light(null));
listen("scroll", (event) => (scrolledAt = event.timeStamp));
listen("keydown", (event) => event.key.toLowerCase() === "h" && isShortcut(event) && toggleMarks());
for (const name of ["change", "toggle"]) { // which can show the boxes that were left out
  listen(name, ({ target }) => target.closest(".run")?.querySelectorAll("[data-viewer]").forEach((figure) => viewers.get(figure)?.label()));
}

// A link opens the section that it leads into. It is followed here, since inside a notebook's frame
// the browser would resolve it against the notebook's own address.
listen("click", (event) => {
  const link = event.target.closest(".run a[href^='#']");
  const target = link && document.getElementById(link.getAttribute("href").slice(1));
  if (!target) return;
  event.preventDefault();
  target.closest("details")?.setAttribute("open", "");
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
});

addEventListener("beforeprint", () => document.querySelectorAll(".section").forEach((each) => each.setAttribute("open", "")));
mount(document);

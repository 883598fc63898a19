// A picture with boxes on it, on which a person can click a box or draw a new one.
// Every box is [x0, y0, x1, y1] in the pixels of the upright original, as in the trace.

import { el, single } from "./dom.js";

const SHORTEST_DRAG = 6; // screen pixels; anything less is a click
const KEY_STEP = 0.02; // of the picture's side
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Position `node` over `box`, in a parent that shows `frame`. */
function place(node, [x0, y0, x1, y1], [left, top, right, bottom]) {
  const [across, down] = [100 / (right - left), 100 / (bottom - top)];
  Object.assign(node.style, {
    left: `${(x0 - left) * across}%`,
    top: `${(y0 - top) * down}%`,
    width: `${(x1 - x0) * across}%`,
    height: `${(y1 - y0) * down}%`,
  });
  return node;
}

export function figure(image, { pictures, masks }, marks = [], onDraw = null) {
  const picture = pictures[image.picture];
  if (!picture) return el("p.small.muted", "An edited image."); // it comes with the result
  const frame = image.box;
  const outline = (mark) =>
    el(
      `div.box.${mark.kept ? "kept" : "missed"}`,
      { "data-mark": mark.number, onclick: single(mark.toggle), title: mark.toggle && mark.action },
      el("b", String(mark.number)),
    );
  const shade = ({ png, box }) => {
    const node = el("div.mask");
    node.style.maskImage = `url("data:image/png;base64,${png}")`;
    return place(node, box, frame);
  };
  const element = el(
    "figure.figure",
    place(el("img", { src: picture.data, alt: picture.name, draggable: "false" }), picture.box, frame),
    marks.filter((mark) => mark.kept && masks[mark.id]).map((mark) => shade(masks[mark.id])),
    // The smallest go on top, so that each can be clicked.
    marks.toSorted((a, b) => area(b.box) - area(a.box)).map((mark) => place(outline(mark), mark.box, frame)),
  );
  element.style.setProperty("--ratio", (frame[2] - frame[0]) / (frame[3] - frame[1]));
  if (onDraw) allowDrawing(element, frame, onDraw);
  return element;
}

/** A mouse can always drag. A finger scrolls the page until `element.startDrawing()`, which also takes the keys. */
function allowDrawing(element, frame, onDraw) {
  const [left, top, right, bottom] = frame;
  const draft = el("div.box.draft", { hidden: true });
  const help = el("figcaption", { hidden: true }, "Drag, or: arrows move, Shift+arrows resize, Enter adds, Esc cancels");
  let box, start, opener;

  const show = (corners) => {
    box = corners.map((value, n) => (n % 2 ? clamp(value, top, bottom) : clamp(value, left, right)));
    place(draft, box, frame).hidden = false;
  };
  const point = ({ clientX, clientY }) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [left + ((clientX - x) / width) * (right - left), top + ((clientY - y) / height) * (bottom - top)];
  };
  const stop = () => {
    start = null;
    draft.hidden = help.hidden = true;
    element.classList.remove("drawing");
  };
  const finish = (add) => {
    stop();
    opener?.focus({ preventScroll: true });
    if (add) onDraw(box.map((value) => Math.round(value * 10) / 10));
  };
  const drawing = () => element.classList.contains("drawing");

  element.append(draft, help);
  element.classList.add("editable");
  element.tabIndex = -1;
  element.startDrawing = () => {
    const [dx, dy] = [(right - left) * 0.4, (bottom - top) * 0.4];
    opener = document.activeElement;
    element.classList.add("drawing");
    help.hidden = false;
    show([left + dx, top + dy, right - dx, bottom - dy]);
    element.focus();
  };
  element.onblur = element.onpointercancel = stop;
  element.onpointerdown = (event) => {
    if (event.button === 0 && (event.pointerType === "mouse" || drawing())) start = event;
  };
  element.onpointermove = (event) => {
    if (!start || !event.buttons) return;
    if (Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) >= SHORTEST_DRAG) {
      element.setPointerCapture(event.pointerId); // which also keeps the click from the box underneath
    }
    if (!element.hasPointerCapture(event.pointerId)) return;
    const [[x0, y0], [x1, y1]] = [point(start), point(event)];
    show([Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)]);
  };
  element.onpointerup = (event) => {
    if (!start) return;
    const sides = [event.clientX - start.clientX, event.clientY - start.clientY].map(Math.abs);
    if (Math.min(...sides) >= SHORTEST_DRAG) finish(true);
    else stop();
  };
  element.onkeydown = (event) => {
    if (!drawing() || !(event.key in ARROWS || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (!(event.key in ARROWS)) return finish(event.key === "Enter");
    const [stepX, stepY] = [(right - left) * KEY_STEP, (bottom - top) * KEY_STEP];
    const [dx, dy] = [ARROWS[event.key][0] * stepX, ARROWS[event.key][1] * stepY];
    const [x0, y0, x1, y1] = box;
    if (event.shiftKey) return show([x0, y0, Math.max(x1 + dx, x0 + stepX), Math.max(y1 + dy, y0 + stepY)]);
    const [x, y] = [clamp(dx, left - x0, right - x1), clamp(dy, top - y0, bottom - y1)];
    show([x0 + x, y0 + y, x1 + x, y1 + y]);
  };
}

// A step's objects, as boxes to remove, restore or draw; and a result that is pictures.

import { button, el, percent, plural, single } from "./dom.js";
import { figure } from "./figure.js";

// Until the run ends, an edited picture is not there to say which input it comes from.
const slotOf = (view, { picture }) => view.pictures[picture]?.slot ?? picture;

/** Each box of a step that gave objects, with what a click on it does. */
function marksOf(step, view) {
  const correct = view.correct && ((change) => view.correct(step.name, change));
  const { items, rejected } = step.output;
  const out = [...step.removed.map((item) => ({ ...item, removed: true })), ...rejected];
  const distinct = out.filter((item, n) => out.findIndex(({ id }) => id === item.id) === n);
  const found = [...items.map((item) => ({ ...item, kept: true })), ...distinct].map((item) => ({
    ...item,
    verb: item.kept ? "Remove" : "Restore",
    detail: item.drawn ? "drawn" : item.removed ? "removed" : percent(item.score),
    toggle: correct && (() => correct({ [item.kept ? "remove" : "keep"]: [item.id] })),
  }));
  const alike = suggestionsFor(step, view).map(({ image, box }) => ({
    id: String(box),
    picture: image,
    box,
    label: "lookalike",
    verb: "Add",
    detail: "suggested",
    suggested: true,
    toggle: () => correct({ add: [box], image }),
  }));
  return [...found, ...alike].map((mark, n) => ({ ...mark, number: n + 1, action: `${mark.verb} ${mark.label} ${n + 1}` }));
}

function suggestionsFor(step, view) {
  const same = (a, b) => a.every((value, n) => Math.abs(value - b[n]) < 1);
  const isAdded = ({ image, box }) => step.output.items.some((item) => slotOf(view, item) === image && same(item.box, box));
  return (view.suggested?.[step.name] ?? []).filter((each) => !isAdded(each));
}

function boxedFigure(image, step, view, marks) {
  const slot = slotOf(view, image);
  const on = slot === slotOf(view, step.output.image) ? {} : { image: slot };
  const draw = view.correct && ((box) => view.correct(step.name, { add: [box], ...on }));
  return figure(image, view, marks.filter((mark) => slotOf(view, mark) === slot), draw);
}

export function objectsView(step, view) {
  const { items, image, description } = step.output;
  const marks = marksOf(step, view);
  const chip = (mark) =>
    el(
      `button.chip.${mark.kept ? "kept" : "missed"}`,
      {
        type: "button",
        onclick: single(mark.toggle),
        disabled: !view.correct,
        "aria-label": `${mark.action}, ${mark.detail}`,
        "data-key": `${step.name} ${mark.id}`,
        "data-mark": mark.number,
      },
      el("b", String(mark.number)),
      el("span.grow", mark.label),
      el(mark.drawn || mark.removed ? "span.person" : "span.muted", mark.detail),
      view.correct && el("span.verb", mark.verb),
    );
  const group = (title, members) => members.length > 0 && [el("p.eyebrow", title), members.map(chip)];
  // A set can hold objects of several images, as after `|`.
  const others = new Set(marks.map((mark) => slotOf(view, mark)).filter((slot) => slot !== slotOf(view, image)));
  const whole = (slot) => view.pictures[slot] && boxedFigure({ picture: slot, box: view.pictures[slot].box }, step, view, marks);
  const main = boxedFigure(image, step, view, marks);
  const alike = suggestionsFor(step, view);
  const addAll = () =>
    Map.groupBy(alike, (each) => each.image).forEach((list, on) => view.correct(step.name, { add: list.map(({ box }) => box), image: on }));
  const element = el(
    "div.objects",
    el("div.stack.tight", main, [...others].map(whole)),
    el(
      "div.stack.tight.legend",
      el("p.small", el("strong", items.length ? String(items.length) : "None"), ` found: ${description}`),
      el(
        "div.stack.tight.chips",
        marks.filter((mark) => mark.kept).map(chip),
        group("Suggested", marks.filter((mark) => mark.suggested)),
        group("Left out", marks.filter((mark) => !mark.kept && !mark.suggested)),
      ),
      view.correct && [
        alike.length > 0 && button(`Add ${plural(alike.length, "suggestion")}`, single(addAll), { class: "primary" }),
        view.suggested[step.name]?.length === 0 && el("p.small.muted", { role: "status" }, "Nothing else looks like these."),
        button("Draw a box", () => main.startDrawing(), { "data-key": `${step.name} draw` }),
        items.length > 0 && button("More like these", single(() => view.suggest(step.name)), { "data-key": `${step.name} more` }),
        el("p.small.muted", "Click a box to remove or restore it. Drag to draw a missing one."),
      ],
    ),
  );
  const light = ({ target }) => {
    const number = target.closest("[data-mark]")?.dataset.mark;
    for (const node of element.querySelectorAll("[data-mark]")) node.classList.toggle("lit", node.dataset.mark === number);
  };
  for (const name of ["pointerover", "pointerleave", "focusin"]) element.addEventListener(name, light);
  return element;
}

/** The nearest step that gave objects, among `name` and those that it rests on. */
function objectsBehind(name, view) {
  const refs = (node) => (node.ref ? [node.ref] : node.operands.flatMap(refs));
  const names = new Set([name]);
  for (const each of names) {
    const step = view.byName.get(each);
    if (step?.output?.type === "objects") return step;
    for (const ref of Object.values(step?.inputs ?? {}).flatMap(refs)) names.add(ref);
  }
  return null;
}

/** An edit's picture takes boxes for the step that chose what to edit. */
export function resultView(view) {
  const rounds = view.byName.get(view.result)?.loop?.rounds ?? [];
  const madeBy = (image) =>
    rounds.map((round) => round.value.ref).find((ref) => view.byName.get(ref)?.output?.picture === image.picture) ?? view.result;
  const steps = view.images.map((image) => {
    const uncropped = String(image.box) === String(view.inputs[slotOf(view, image)]?.box);
    return uncropped && view.edits.length > 0 && objectsBehind(madeBy(image), view);
  });
  const shown = (image, n) =>
    el(
      "div.stack.tight",
      steps[n] ? boxedFigure(image, steps[n], { ...view, masks: {} }, marksOf(steps[n], view)) : figure(image, view),
      view.images.length > 1 && el("p.small.muted.clip", view.pictures[image.picture].name),
    );
  return [
    view.images.length > 0 && el(view.images.length > 1 ? "div.result.sheet.c0" : "div.result.c0", view.images.map(shown)),
    steps.some(Boolean) && el("p.small.muted", "Drag over anything that was missed, or click a box to leave it out. The boxes are not in the download."),
  ];
}

// Text, numbers, truths, lists and records, and the forms that change them.

import { button, el, percent, submitting } from "./dom.js";

export const spell = (value) =>
  typeof value === "boolean" ? (value ? "yes" : "no") : Array.isArray(value) ? value.map(spell).join(", ") : String(value ?? "none");

export const doubt = (p) => p !== null && p < 0.995 && el("span.small.muted", `${percent(p)} sure`);

/** A step's plain value, or its error. `name` is what a screen reader calls it. */
export function valueView(step, view, name = step.name) {
  const form = view.correct && valueForm(step, name, (value) => view.correct(step.name, value));
  if (!step.output) return [el("p.notice.error", step.error), form];
  const { value, distribution } = step.output;
  const others = distribution.filter(([other, p]) => other !== value && p >= 0.02).slice(0, 3);
  const change = () => {
    form.hidden = !form.hidden;
    form.elements[0].focus();
  };
  if (form) form.hidden = true;
  return [
    el(
      "div.row",
      el("strong.value", spell(value)),
      others.length > 0 && el("span.small.muted", `or ${others.map(([v, p]) => `${spell(v)} (${percent(p)})`).join(", ")}`),
      form && button("Change", change, { class: "quiet", "aria-label": `Change ${name}`, "data-key": name }),
    ),
    form,
  ];
}

function valueForm(step, name, correct) {
  const { type, value } = step.output ?? {};
  const attributes = { "aria-label": `New value of ${name}`, required: true, "data-key": name };
  const input =
    type === "truth"
      ? el("select", attributes, [!value, value].map((option) => el("option", spell(option))))
      : el("input", { ...attributes, value: step.output ? spell(value) : "" });
  const item = (text) => {
    if (typeof value[0] === "number" && text && Number.isFinite(Number(text))) return Number(text);
    return typeof value[0] === "boolean" && ["yes", "no"].includes(text) ? text === "yes" : text;
  };
  const read = () => (type === "list" ? input.value.split(",").map((text) => item(text.trim())) : input.value);
  return el("form.row", { onsubmit: submitting(() => correct(read())) }, input, el("button.primary", "Set value"));
}

/** An entry that the program wrote out is changed through the step that gave it. */
export function recordView(step, view) {
  const row = ([name, { value, probability }]) => {
    const source = step.operator && view.byName.get(step.inputs[name]?.ref);
    const shown = source?.output && "value" in source.output ? valueView(source, view, name) : el("strong.value", spell(value?.value));
    return el("tr", el("th", { scope: "row" }, name), el("td", shown), el("td", doubt(probability)));
  };
  return el("table.record", Object.entries(step.output.entries).map(row));
}

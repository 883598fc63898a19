// One step of a run. With `view.correct` it has the controls that change its value.

import { el } from "./dom.js";
import { figure } from "./figure.js";
import { objectsView } from "./objects.js";
import { doubt, recordView, spell, valueView } from "./values.js";

const COLOURS = 8;

const walk = (step) => [step, ...(step.loop?.rounds ?? []).flatMap((round) => round.steps.flatMap(walk))];

/** A trace, with the page's `controls` and what the views look up in it. */
export function viewOf(trace, controls = {}) {
  const { inputs = {}, result } = trace;
  const byName = new Map(trace.steps.flatMap(walk).map((step) => [step.name, step]));
  const output = byName.get(result)?.output;
  const images = trace.answer == null ? [] : output?.type === "image" ? [output] : output?.type === "images" ? output.items : [];
  const isInput = (image) => Object.values(inputs).some((input) => JSON.stringify(input) === JSON.stringify(image));
  const chosen = byName.get(result)?.loop && byName.get(result).module !== "each" && images.every(isInput);
  return { masks: {}, unfolded: new Set(), ...trace, ...controls, byName, images, edits: chosen ? [] : images };
}

export function stepView(step, view, position = 0) {
  const { output } = step;
  let body = null;
  if (output?.type === "objects") body = objectsView(step, view);
  else if (output?.type === "image") body = step.name !== view.result && figure(output, view);
  else if (output?.type === "images") body = step.name !== view.result && el("div.sheet", output.items.map((each) => figure(each, view)));
  else if (output?.type === "record") body = recordView(step, view);
  else if (output || step.error) body = valueView(step, view);
  const rounds = step.loop?.rounds.filter((round) => round.kept) ?? [];
  return el(
    `li.step.${step.status}.c${position % COLOURS}`,
    { "data-step": step.name },
    el(
      "div.row",
      el("code.grow", step.text),
      origin(step, view),
      doubt(step.probability),
      step.seconds >= 0.05 && el("span.small.muted", `${step.seconds.toFixed(1)} s`),
    ),
    body,
    rounds.length > 0 && el("ol.rounds", rounds.map((round, n) => roundView(round, n, view))),
    step.notes.map((note) => el(step.corrected ? "p.small.person" : "p.small.muted", note)),
  );
}

function origin(step, view) {
  if (step.status === "skipped") return el("span.badge", "not run");
  if (step.corrected) return el("span.badge.person", "changed by a person");
  if (view.reused?.includes(step.name)) return el("span.badge", "reused");
  if (view.again) return el("span.badge.again", "ran again");
  return step.cached && el("span.badge", "from the cache");
}

/** One member of a loop: its picture, what was made of it, and on request the steps that made that. */
function roundView({ name, member, steps, value, test }, n, view) {
  const shown = member.type === "objects" ? member.items[0] : member.type === "image" ? member : null;
  const title = shown ? (shown.label ? `${shown.label} ${n + 1}` : view.pictures[shown.picture]?.name) : spell(member.value);
  const outcome = (node, role) => {
    const step = steps.find((each) => each.name === node?.ref);
    const plain = step && (step.error || (step.output && "value" in step.output));
    return plain && [valueView(step, view, `${role} ${title}`), step.corrected && el("span.badge.person", "changed by a person")];
  };
  const inner = el("ol.steps");
  const unfold = () => inner.children.length || inner.append(...steps.map((step, m) => stepView(step, view, m)));
  const ontoggle = ({ target }) => {
    view.unfolded[target.open ? "add" : "delete"](name);
    if (target.open) unfold();
  };
  if (view.unfolded.has(name)) unfold();
  return el(
    "li.round",
    el(
      "div.row",
      el("div.thumb", shown && view.pictures[shown.picture] && figure(shown, view)),
      el("span.small.muted.clip", title),
      outcome(test, "the test of"),
      outcome(value, "the value of"),
    ),
    steps.length > 0 && el("details", { open: view.unfolded.has(name), ontoggle }, el("summary.small.muted", "Steps"), inner),
  );
}

// The controls in the server's HTML for a run. Each names its step in a data- attribute.

import { button, el, plural, single } from "./dom.js";
import { rectangle, shape } from "./viewer.js";

/** Pass each correction within `root` to `correct(step, change)`, and each wish for more boxes to `suggest(step)`. */
export function listen(root, correct, suggest) {
  const click = ({ target }) => {
    const control = target.closest("[data-change], [data-alike], [data-word]");
    const { step, change, id, alike, word } = control?.dataset ?? {};
    if (change) correct(step, { [change]: [id] });
    if (alike) suggest(alike);
    if (word) pickWord(control);
  };
  root.addEventListener("click", single(click));
  root.addEventListener("drawn", ({ target: { dataset }, detail }) => correct(dataset.draws, { add: [detail], image: dataset.slot }));
  root.addEventListener("submit", (event) => {
    const { dataset, elements } = event.target;
    event.preventDefault();
    if ("merges" in dataset) merge(new FormData(event.target), correct);
    if (!dataset.step) return;
    correct(dataset.step, dataset.list ? listOf(elements[0].value, dataset.list) : elements[0].value);
  });
  root.addEventListener("toggle", ({ target }) => target.matches(".change[open]:focus-within") && target.querySelector("input, select").focus(), true);
}

/** The boxes to tick are named after their step. */
function merge(ticked, correct) {
  for (const step of new Set(ticked.keys())) {
    if (ticked.getAll(step).length > 1) correct(step, { merge: [ticked.getAll(step)] });
  }
}

function listOf(typed, kind) {
  const plain = (text) => (["yes", "no"].includes(text) ? text === "yes" : text && Number.isFinite(Number(text)) ? Number(text) : text);
  return typed.split(",").map((text) => (kind === "text" ? text.trim() : plain(text.trim())));
}

/** The words that are picked fill the step's form, in reading order. */
function pickWord(word) {
  const flow = word.closest(".flow");
  word.classList.toggle("picked");
  flow.querySelector(".change").open = true;
  flow.querySelector(".change input").value = [...flow.querySelectorAll(".picture .picked")].map((each) => each.dataset.word).join(" ");
}

/** Draw the boxes of "More like these" that have not been added yet. `suggested` has them by step. */
export function showSuggestions(root, suggested, correct) {
  for (const control of root.querySelectorAll("[data-alike]")) {
    const step = control.dataset.alike;
    if (!suggested[step]) continue;
    const left = suggested[step].filter(({ added }) => !added);
    const add = (some) => async () => {
      for (const image of new Set(some.map((each) => each.image))) {
        const own = some.filter((each) => each.image === image);
        const mark = (added) => own.forEach((each) => (each.added = added));
        mark(true);
        mark(await correct(step, { add: own.map(({ box }) => box), image }));
      }
    };
    for (const figure of root.querySelectorAll(`[data-draws="${CSS.escape(step)}"]`)) {
      for (const each of left.filter(({ image }) => image === figure.dataset.slot)) {
        const mark = figure.querySelector(".picture").appendChild(shape("g", { class: "suggested", "data-label": "add?" }));
        mark.append(rectangle(each.box, "box"));
        mark.addEventListener("click", single(add([each])));
      }
    }
    const none = el("span.small.muted", { role: "status" }, "Nothing else looks like these.");
    control.after(left.length ? button(`Add ${plural(left.length, "suggestion")}`, single(add(left)), { class: "primary" }) : none);
  }
}

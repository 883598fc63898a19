// The controls in the server's HTML for a run. Each names its step in a data- attribute.

import { button, el, plural } from "./dom.js";
import { single } from "./page.js";
import { rectangle, shape } from "./viewer.js";

/** Pass what a person does on a card's controls to the card. */
export function listen(card) {
  const on = (name, handler, capture = false) => card.element.addEventListener(name, handler, capture);
  const click = ({ target }) => {
    const control = target.closest("[data-change], [data-alike], [data-word], [data-download]");
    const { step, change, id, alike, word, download, file } = control?.dataset ?? {};
    if (change) card.override(step, { [change]: [id] });
    if (alike) card.suggest(alike);
    if (word) pickWord(control);
    if (download) card.download(download, file);
  };
  on("click", single(click));
  on("drawn", ({ target: { dataset }, detail }) => card.override(dataset.draws, { add: [detail], image: dataset.slot }));
  on("change", ({ target }) => "accepts" in target.dataset && (card.element.querySelector(".primary[data-download]").disabled = !target.checked));
  on("toggle", ({ target }) => target.matches(".change[open]:focus-within") && target.querySelector("input, select").focus(), true);
  on("submit", ({ target: form }) => {
    const { dataset, elements: [{ value }] } = form;
    if ("merges" in dataset) merge(new FormData(form), card);
    if ("example" in dataset) card.saveExample(value);
    if (!dataset.step) return;
    form.parentNode.classList.add("sent");
    card.override(dataset.step, dataset.list ? listOf(value, dataset.list) : value);
  });
}

/** Put in HTML, which the server has escaped. What was unfolded, ticked, scrolled or half typed stays so. */
export function replace(part, html) {
  const kept = () => [...part.querySelectorAll("[data-kept]:not(.sent, .sent *)")];
  const property = (node) => (node.matches("details") ? "open" : node.type === "checkbox" ? "checked" : node.matches("input") ? "value" : "scrollTop");
  const touched = kept().filter((node) => property(node) !== "value" || node.value !== node.defaultValue);
  const states = new Map(touched.map((node) => [node.dataset.kept, node[property(node)]]));
  part.innerHTML = html;
  for (const node of kept().filter(({ dataset }) => states.has(dataset.kept))) node[property(node)] = states.get(node.dataset.kept);
}

/** The boxes to tick are named after their step. */
function merge(ticked, card) {
  for (const step of new Set(ticked.keys())) {
    if (ticked.getAll(step).length > 1) card.override(step, { merge: [ticked.getAll(step)] });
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

/** Draw the boxes of "More like these" that have not been added yet. */
export function showSuggestions(card) {
  const { element: root, suggested } = card;
  for (const control of root.querySelectorAll("[data-alike]")) {
    const step = control.dataset.alike;
    if (!suggested[step]) continue;
    const left = suggested[step].filter(({ added }) => !added);
    const add = (some) => async () => {
      for (const [image, own] of Map.groupBy(some, (each) => each.image)) {
        const mark = (added) => own.forEach((each) => (each.added = added));
        mark(true);
        mark(await card.override(step, { add: own.map(({ box }) => box), image }));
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
    if (card.owner.elsewhere) control.parentNode.append(button("More in other photos", single(() => card.owner.elsewhere(step))));
  }
}

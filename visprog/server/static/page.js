// What the Ask and Folders views share: notices, handlers, redrawing, and the place in the URL.

import { byId, fill } from "./dom.js";

const LONGEST_PRESS_MS = 5000; // a menu can swallow the release

/** Show a message in a notice, or hide the notice when there is none. */
export function say(notice, message) {
  fill(notice, message).hidden = !message;
}

/** Set elements by id: `true` shows one as it is, text or a list becomes its content, and anything empty hides it. */
export function present(contents) {
  for (const [id, content] of Object.entries(contents)) {
    const node = byId(id);
    node.hidden = !content || content.length === 0;
    if (content !== true && content) redraw(node, content);
  }
}

/** A handler that shows the action's failure in a notice. */
export const reporting = (notice, action) => async (event) => {
  try {
    say(notice, null);
    await action(event);
  } catch (error) {
    say(notice, error.message);
  }
};

/** A click handler that ignores the second click of a double click, which may land on a redrawn control. */
export const single = (action) => (event) => event.detail > 1 || action(event);

/** After `change()`, give the focus back to the control with the same `data-key`, or else to `node`. */
export function keepingFocus(node, change) {
  const before = node.contains(document.activeElement) && /** @type {HTMLInputElement} */ (document.activeElement);
  change();
  if (!before || before.isConnected) return;
  const same = [...node.querySelectorAll(`[data-key="${CSS.escape(before.dataset.key)}"]`)].filter((each) => each.checkVisibility());
  const again = same.find((each) => each.tagName === before.tagName) ?? same[0] ?? node;
  again.focus({ preventScroll: true });
  if (again.type === "text") again.setSelectionRange(before.selectionStart, before.selectionEnd);
}

export const redraw = (node, ...children) => keepingFocus(node, () => fill(node, ...children));

let released = Promise.resolve();
let release = () => {};
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => setTimeout((release = resolve), LONGEST_PRESS_MS));
});
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => setTimeout(release));

/** Await this before a redraw, which would end a click or a drag that is under way. */
export const pointerReleased = () => released;

// No form is ever sent by the browser itself.
addEventListener("submit", (event) => /** @type {HTMLFormElement} */ (event.target).method === "dialog" || event.preventDefault());

// Where a person is, is kept in the URL: #ask?thread=… or #review?folder=…&item=…

export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
export const currentView = () => (location.hash.startsWith("#review") ? "review" : "ask");

/** Call `show(place)` whenever the URL names the view. With no place in it, that is where this tab last was. */
export function route(view, show) {
  const follow = () => {
    const shown = currentView() === view;
    byId(`${view}-view`).hidden = !shown;
    document.querySelector(`nav a[href="#${view}"]`).ariaCurrent = shown ? "page" : null;
    if (shown) show(Object.fromEntries(new URLSearchParams(location.hash.split("?")[1] ?? sessionStorage.getItem(`visprog-${view}`) ?? "")));
  };
  addEventListener("hashchange", follow);
  follow();
  return follow;
}

/** With `step`, Back returns to the place before. */
export function markPlace(view, place, step = false) {
  const hash = `#${view}?${query(place)}`;
  sessionStorage.setItem(`visprog-${view}`, String(query(place)));
  if (currentView() === view && location.hash !== hash) history[step ? "pushState" : "replaceState"](null, "", hash);
}

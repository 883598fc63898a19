// Here text only ever enters the page as text nodes, so an answer or a file name cannot become markup.

/** @returns {any} */
export const byId = (id) => document.getElementById(id);
export const percent = (p) => `${p < 1 ? Math.min(Math.round(p * 100), 99) : 100}%`;

/**
 * `el("p.notice.error", {role: "alert", onclick}, "text", child)`. Empty children are left out.
 * @returns {any}
 */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value || null);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const button = (text, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, text);

/** Show a message in a notice, or hide the notice when there is none. Advice about flags is folded away. */
export function say(notice, message) {
  const [first, ...rest] = (message || "").split(/(?<=\.)(?= )/);
  const { flags, plain } = Object.groupBy(rest, (sentence) => (/ --[a-z]/.test(sentence) ? "flags" : "plain"));
  fill(notice, first, plain, flags && el("details.small", el("summary", "For whoever runs the server"), flags));
  notice.hidden = !message;
}

/** A handler for a form's submit event. */
export const submitting = (action) => (event) => {
  event.preventDefault();
  return action(event);
};

/** A handler that shows the action's failure in a notice. */
export const reporting = (notice, action) => async (event) => {
  try {
    say(notice, null);
    await action(event);
  } catch (error) {
    say(notice, error.message);
  }
};

/** After `change()`, give the focus back to the control with the same `data-key`, or else to `node`. */
export function keepingFocus(node, change) {
  const before = node.contains(document.activeElement) && /** @type {HTMLElement} */ (document.activeElement);
  change();
  if (!before || before.isConnected) return;
  const again = before.dataset.key && node.querySelector(`[data-key="${CSS.escape(before.dataset.key)}"]`);
  (again || node).focus({ preventScroll: true });
}

export const redraw = (node, ...children) => keepingFocus(node, () => fill(node, ...children));

/** A click handler that ignores the second click of a double click, which may land on a redrawn control. */
export const single = (action) => action && ((event) => event.detail > 1 || action(event));

export const plural = (n, noun, many = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : many}`;

const LONGEST_PRESS_MS = 5000; // a menu can swallow the release
let released = Promise.resolve();
let release = () => {};
addEventListener("pointerdown", () => {
  released = new Promise((resolve) => setTimeout((release = resolve), LONGEST_PRESS_MS));
});
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => setTimeout(release));

/** Await this before a redraw, which would end a click or a drag that is under way. */
export const pointerReleased = () => released;

// What every page builds with. Text only ever enters as text nodes, so an answer or a file name cannot become markup.

/** @returns {any} */
export const byId = (id) => document.getElementById(id);
/** Only a certainty is shown as 0% or 100%. */
export const percent = (p) => (p > 0 && p < 0.005 ? "<1%" : p >= 0.995 && p < 1 ? ">99%" : `${Math.round(p * 100)}%`);
export const number = (n) => n.toLocaleString("en");
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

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
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value); // the content policy forbids the attribute
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const button = (text, onclick, attributes = {}) => el("button", { type: "button", onclick, ...attributes }, text);

/** Whether a key is meant for the page: it is not being typed into a field, and is none of the browser's. */
export const isShortcut = ({ target, ctrlKey, metaKey, altKey }) =>
  !(ctrlKey || metaKey || altKey || target.closest?.("textarea, select, input:not([type=checkbox])"));

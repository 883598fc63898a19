// The JSON API, as the pages use it.

import { el } from "./dom.js";

const TOKEN = "visprog-token";
let tokenGiven = null;

function askForToken(message) {
  tokenGiven ??= new Promise((resolve) => {
    const input = el("input", { type: "password", required: true, pattern: " *[!-~]+ *", autocomplete: "off" });
    const onclose = () => {
      sessionStorage.setItem(TOKEN, input.value.trim());
      dialog.remove();
      tokenGiven = null;
      resolve();
    };
    const form = el(
      "form.stack",
      { method: "dialog" },
      el("h2", "This server needs its token"),
      el("label.stack.small", message, input),
      el("button.primary", "Continue"),
    );
    const dialog = el("dialog.card", { onclose, "aria-label": "Token" }, form);
    document.body.append(dialog);
    dialog.showModal();
  });
  return tokenGiven;
}

/** The response, whatever its status. `path` is relative to the page. */
export async function send(path, { method = "GET", body = undefined, signal = undefined } = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (typeof body === "string") headers["Content-Type"] = "application/json";
  const response = await fetch(path, { method, body, signal, headers }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is `visprog serve` still running?");
  });
  if (response.status !== 401) return response;
  await askForToken(token ? "That token is wrong. Try again." : "The value of VISPROG_TOKEN");
  return send(path, { method, body, signal });
}

async function call(path, body, signal) {
  const content = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await send(`api/${path}`, { method: body ? "POST" : "GET", body: content, signal });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ error: `The server replied ${response.status}.` }));
  throw Object.assign(new Error(problem.error), { code: response.status });
}

/** GET, or POST when there is a body. */
export const json = async (path, body) => (await call(path, body)).json();

/** Start a job, pass each of its events to `onEvent`, and return its result. */
export async function follow(path, body, onEvent, signal) {
  const response = await call(path, { ...body, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const stopped = new Error("The server stopped before it answered.");
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true, value: "" }));
    if (done) throw stopped;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.event === "result") return event.result;
      if (event.event === "error") throw Object.assign(new Error(event.error), { code: event.code });
      onEvent(event);
    }
  }
}

/** A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await call(path)).blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The JSON API, as the pages use it.

import { byId, el, fill, percent, plural } from "./dom.js";

const TOKEN = "visprog-token";
const failure = ({ plain, code }) => Object.assign(new Error(plain), { code });

async function askForToken(message) {
  const dialog = byId("token-dialog");
  fill(byId("token-label"), message);
  if (!dialog.open) dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  sessionStorage.setItem(TOKEN, byId("token").value.trim());
}

/** GET, or POST when there is a body. */
async function call(path, body, signal) {
  const token = sessionStorage.getItem(TOKEN), isJson = body && !(body instanceof Blob);
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(isJson && { "Content-Type": "application/json" }) };
  const request = { method: body ? "POST" : "GET", body: isJson ? JSON.stringify(body) : body, signal, headers };
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Error("The server does not answer. Is `visprog serve` still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    // Another request may have had the token typed in since this one was sent.
    if (token === sessionStorage.getItem(TOKEN)) await askForToken(token ? "That token is wrong. Try again." : "The value of VISPROG_TOKEN");
    return call(path, body, signal);
  }
  throw failure(await response.json().catch(() => ({ plain: `The server replied ${response.status}.`, code: response.status })));
}

export const json = async (path, body) => (await call(path, body)).json();

/** Start a job, pass each of its events to `onEvent`, and return its result. */
export async function follow(path, body, onEvent, signal) {
  const response = await call(path, { ...body, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true, value: "" }));
    if (done) throw new Error("The server stopped before it answered.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.event === "result") return event.result;
      if (event.event === "error") throw failure(event);
      onEvent(event);
    }
  }
}

/** What to tell a person who waits, if the event says anything of that. */
export const waitingWords = ({ ahead, stage, done, total }) =>
  ahead ? `Waiting for ${plural(ahead, "other request")}…` : total && `${stage}: ${percent(done / total)}`;

/** A plain link could not carry the token. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await call(path)).blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The browser's own copy of threads and drafts, which outlives a reload and a restart of the server.
// A thread's record is {title, photos, exchanges, used}: the keys of other records, and `used` of every photo's.

import { byId } from "./dom.js";
import { say } from "./page.js";

const KEPT_MS = 7 * 24 * 3600 * 1000;
const STORE = "kept", DRAFT = "visprog-draft ";

const done = (request, event = "success") =>
  new Promise((resolve, reject) => {
    request.addEventListener(event, () => resolve(request.result));
    for (const name of ["error", "abort"]) request.addEventListener(name, () => reject(request.error));
  });

async function threadsIn(records) {
  const index = records.index("threads");
  const [keys, all] = await Promise.all([done(index.getAllKeys()), done(index.getAll())]);
  return all.map(({ time, value }, n) => ({ ...value, key: keys[n], time }));
}

/** A record goes after a week, unless a thread that was used since then needs it. */
async function open() {
  const request = indexedDB.open("visprog", 2);
  request.onupgradeneeded = ({ oldVersion }) => {
    if (oldVersion < 1) request.result.createObjectStore(STORE).createIndex("time", "time");
    request.transaction.objectStore(STORE).createIndex("threads", "value.exchanges");
  };
  request.onblocked = () => notKept(new Error("Close the other tabs that show visprog."));
  const database = await done(request);
  const records = database.transaction(STORE, "readwrite").objectStore(STORE);
  const since = Date.now() - KEPT_MS;
  const recent = (await threadsIn(records)).filter(({ time }) => time > since);
  const needed = new Set(recent.flatMap(({ photos, exchanges, used = [] }) => [...photos, ...exchanges, ...used]));
  for (const key of await done(records.index("time").getAllKeys(IDBKeyRange.upperBound(since)))) {
    if (!needed.has(key)) records.delete(key);
  }
  return database;
}

const opened = open();
const store = async (mode) => (await opened).transaction(STORE, mode).objectStore(STORE);

export const notKept = (error) => say(byId("not-kept"), `This browser cannot keep your work, so a reload would lose it. ${error?.message}`);

export const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export const recall = async (key) => (await done((await store("readonly")).get(key)))?.value;

/** Those with a question, the latest first. */
export const threads = async () => (await threadsIn(await store("readonly"))).filter(({ exchanges }) => exchanges.length).sort((a, b) => b.time - a.time);

/** `value` may be a function of the stored one, which no other tab can change meanwhile. */
export async function keep(key, value) {
  const records = await store("readwrite");
  records.put({ time: Date.now(), value: value instanceof Function ? value((await done(records.get(key)))?.value) : value }, key);
  records.transaction.commit(); // now, as the page may be about to close
  await done(records.transaction, "complete");
}

// What a person is typing does not go into the database, which writes later and so can miss a reload. Each tab
// has its own copy, since two may show one thread; the shared copy is for when the tab has been closed.

export const draft = (name) => JSON.parse(sessionStorage.getItem(DRAFT + name) ?? localStorage.getItem(DRAFT + name))?.text ?? "";

export function keepDraft(name, text) {
  if (text === draft(name)) return;
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(DRAFT + name, JSON.stringify({ text, time: Date.now() }));
  } catch (error) {
    notKept(error);
  }
}

for (const [key, value] of Object.entries(localStorage)) {
  if (key.startsWith(DRAFT) && JSON.parse(value).time < Date.now() - KEPT_MS) localStorage.removeItem(key);
}

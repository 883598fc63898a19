// The browser's own copy of photos and answers, which outlives a reload and a restart of the server.

const KEPT_MS = 7 * 24 * 3600 * 1000;
const STORE = "kept";

const done = (request, event = "success") =>
  new Promise((resolve, reject) => {
    request.addEventListener(event, () => resolve(request.result));
    for (const name of ["error", "abort"]) request.addEventListener(name, () => reject(request.error));
  });

async function open() {
  const request = indexedDB.open("visprog", 1);
  request.onupgradeneeded = () => request.result.createObjectStore(STORE).createIndex("time", "time");
  const database = await done(request);
  const store = database.transaction(STORE, "readwrite").objectStore(STORE);
  const old = store.index("time").getAllKeys(IDBKeyRange.upperBound(Date.now() - KEPT_MS));
  old.onsuccess = () => old.result.forEach((key) => store.delete(key));
  return database;
}

let opened = null;
const store = async (mode) => (await (opened ??= open())).transaction(STORE, mode).objectStore(STORE);

export const newKey = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

export const recall = async (key) => (await done((await store("readonly")).get(key)))?.value;

export async function keep(key, value) {
  const { transaction } = (await store("readwrite")).put({ time: Date.now(), value }, key);
  transaction.commit(); // now, as the page may be about to close
  await done(transaction, "complete");
}

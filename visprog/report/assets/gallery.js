// A job's gallery: its items, their filters and plots, and a dialog with one item's report.

import { button, byId, el, fill, isShortcut, number, percent, plural } from "./dom.js";

const PAGE = 60, OPTIONS = 200, BARS = 10, COLOURS = 8;
const rows = JSON.parse(byId("rows").textContent);
const controls = byId("controls").elements, dialog = byId("opened");
const view = { shown: rows, page: 0, open: null };

// Filters and orders

const reasonsOf = (row) => (row.accepted ? [] : row.second_look ?? []);

/** The values of a row that each filter matches. */
const FILTERS = {
  answer: (row) => [row.answer],
  status: (row) => [row.status, reasonsOf(row).length && "second look", ...["accepted", "corrected", "fallback"].filter((flag) => row[flag])],
  clip: (row) => [row.clip],
  type: (row) => [row.type],
  verdict: (row) => ["correct" in row && (row.correct ? "right" : "wrong")],
};
const NAMES = Object.keys(FILTERS);
const valuesOf = (name, row) => FILTERS[name](row).filter(Boolean).map(String);

/** Each order's rank for a row, lowest first. An unsure item with no answer is the least confident of all. */
const LAST = Number.MAX_VALUE;
const ORDERS = new Map([
  ["", (row) => (reasonsOf(row).length ? 0 : 1)],
  ["given", () => 0],
  ["least", (row) => (row.status === "error" ? LAST : row.confidence ?? -1)],
  ["most", (row) => (row.status === "error" ? LAST : -(row.confidence ?? -1))],
]);

function addOrder(name, label, valueOf) {
  ORDERS.set(name, (row) => (valueOf(row) && !isNaN(valueOf(row)) ? -valueOf(row) : LAST));
  if (rows.some((row) => ORDERS.get(name)(row) !== LAST)) controls.order.add(new Option(label, name));
}

/** Each value with its count, commonest first. */
function tally(name, among) {
  const groups = Map.groupBy(among.flatMap((row) => valuesOf(name, row)), (value) => value);
  return [...groups].map(([value, all]) => ({ value, count: all.length })).sort((a, b) => b.count - a.count);
}

function matching(names) {
  const words = controls.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const active = names.filter((name) => controls[name].value);
  const text = (row) => (row.text ??= [row.id, row.question, row.answer, row.gold, row.type, row.error, row.second_look].join(" ").toLowerCase());
  const passes = (row) => active.every((name) => valuesOf(name, row).includes(controls[name].value));
  return rows.filter((row) => passes(row) && words.every((word) => text(row).includes(word)));
}

/** A menu counts the items that the other filters let through, so each count is what choosing it shows. */
function fillMenu(name, chosen, counts = []) {
  const listed = counts.filter(({ value }, n) => n < OPTIONS || value === chosen);
  if (chosen && !listed.some(({ value }) => value === chosen)) listed.push({ value: chosen, count: 0 });
  const options = listed.map(({ value, count }) => new Option(`${value.slice(0, 60)} (${number(count)})`, value));
  fill(controls[name], controls[name].options[0], options).value = chosen;
}

function update(page = 0) {
  const rank = ORDERS.get(controls.order.value);
  view.shown = matching(NAMES).sort((a, b) => rank(a) - rank(b));
  for (const name of NAMES.filter((name) => !controls[name].hidden)) {
    const counts = tally(name, matching(NAMES.filter((other) => other !== name)));
    fillMenu(name, controls[name].value, counts);
    if (name === "answer") plotAnswers(counts);
  }
  byId("clear").hidden = !["search", ...NAMES].some((name) => controls[name].value);
  fill(byId("count"), rows.length ? `${number(view.shown.length)} of ${number(rows.length)}` : "No item has finished yet.");
  turnTo(page);
}

// Plots

function plotAnswers(counts) {
  const top = counts.slice(0, BARS), rest = counts.slice(BARS).reduce((sum, { count }) => sum + count, 0);
  const max = Math.max(rest, top[0]?.count ?? 0);
  if (top.every(({ value }) => !isNaN(value))) top.sort((a, b) => a.value - b.value);
  const bar = (label, count) => [el("span.clip", label), el("progress", { max, value: count }), el("span.muted", number(count))];
  const filtering = ({ value, count }) => {
    const chosen = controls.answer.value === value;
    const choose = () => {
      fillMenu("answer", chosen ? "" : value);
      update();
    };
    return button(bar(value, count), choose, { "aria-pressed": String(chosen) });
  };
  fill(byId("answers"), top.map(filtering), rest && el("div", bar(`${number(counts.length - BARS)} others`, rest)));
}

/** How much a frame holds: a count, or 1 for yes. Other answers have no size, and are told apart by colour. */
const amount = ({ answer }) => (answer === "yes" ? 1 : answer === "no" ? 0 : Number(answer || NaN));

function plotTimeline() {
  const frames = rows.filter((row) => row.clip).sort((a, b) => a.time - b.time);
  const most = frames.reduce((top, row) => Math.max(top, amount(row) || 0), 0) || 1;
  const colours = new Map(tally("answer", frames).map(({ value }, n) => [value, `c${n % COLOURS}`]));
  const segment = (stretch) => {
    const [first] = stretch, size = amount(first), said = first.answer ?? first.status;
    const tone = first.status !== "ok" ? first.status : isNaN(size) && colours.get(first.answer);
    const bar = el("i", { class: tone, style: { height: `${isNaN(size) ? 100 : (100 * Math.max(size, 0)) / most}%` } });
    const title = `${first.clock}${stretch.length > 1 ? ` to ${stretch.at(-1).clock}` : ""}: ${said}`;
    const openFrame = ({ clientX, detail, currentTarget }) => { // a key opens the first frame
      const { left, width } = currentTarget.getBoundingClientRect();
      open(stretch[detail ? Math.floor(((clientX - left) / width) * stretch.length) : 0] ?? stretch.at(-1));
    };
    return button([bar, el("span.clip.small", said)], openFrame, { title, "aria-label": title, style: { flexGrow: stretch.length } });
  };
  const timeline = ([clip, own]) =>
    el("div", el("div.track", stretches(own).map(segment)), el("div.axis.small.muted", el("span", own[0].clock), el("b", clip), el("span", own.at(-1).clock)));
  fill(byId("timeline"), [...Map.groupBy(frames, (row) => row.clip)].map(timeline)).parentNode.hidden = !frames.length;
}

/** Runs of frames with the same answer. */
function stretches(frames) {
  const found = [];
  for (const row of frames) {
    const [first] = found.at(-1) ?? [];
    if (first && first.answer === row.answer && first.status === row.status) found.at(-1).push(row);
    else found.push([row]);
  }
  return found;
}

// Cards

const badges = (row) => [
  row.status !== "ok" && el(`span.badge.${row.status}`, row.status),
  "correct" in row && el(`span.badge.spoiler.${row.correct ? "ok" : "error"}`, valuesOf("verdict", row)),
  row.held && el("span.badge.unsure", "held back"),
  row.accepted && el("span.badge.ok", "accepted"),
  row.corrected && el("span.badge.person", "corrected"),
  row.fallback && el("span.badge.unsure", "fallback"),
];

const reasons = (row) => reasonsOf(row).map((text) => el("span.reason.small.spoiler", text));

const remarks = (row) =>
  [
    row.correct === false && "gold" in row && `Expected: ${row.gold}`,
    "edited" in row && `${plural(row.edited, "object")} edited`,
    row.corrected && (row.original_answer ?? row.answer) !== row.answer && `The model said: ${row.original_answer}`,
    row.reused && `Barely changed: the answer of ${row.reused}`,
  ].map((text) => text && el("span.small.muted.spoiler", text));

function card(row) {
  const onerror = ({ target }) => target.replaceWith("No picture");
  const picture = row.thumbnail === false ? "No picture" : el("img", { alt: "", loading: "lazy", onerror, src: `gallery/thumbnails/${row.stem}.jpg` });
  const cell = ([name, text]) => [el("span.muted", name), el("b", text || "no answer")];
  const text = el(
    "span.text",
    reasons(row),
    row.question && el("span.small.clamp", row.question),
    row.columns && el("span.columns.small.spoiler", Object.entries(row.columns).map(cell)),
    el("span.row", row.answer && !row.columns && el("b.answer.clip.spoiler", row.answer), badges(row), "confidence" in row && el("span.percent.small.muted", percent(row.confidence))),
    !reasonsOf(row).length && row.error && el("span.small.muted.clamp", row.error),
    remarks(row),
    el("span.id.clip.muted", row.id),
  );
  return el("button.item", { title: row.id, onclick: () => open(row) }, el("span.picture", picture), text);
}

function turnTo(wanted) {
  const pages = Math.ceil(view.shown.length / PAGE);
  const page = (view.page = Math.max(0, Math.min(wanted, pages - 1)));
  fill(byId("grid"), view.shown.slice(page * PAGE, (page + 1) * PAGE).map(card));
  fill(byId("page"), `Page ${number(page + 1)} of ${number(pages)}`).parentNode.hidden = pages < 2;
  byId("earlier").disabled = page === 0;
  byId("later").disabled = page >= pages - 1;
  remember();
}

// One item. A page on disk may not fetch, so each file under gallery/ is a script that calls loaded().

const arrived = new Map();
Object.assign(window, { loaded: (name, content) => arrived.set(name, content) });

async function load(folder, name) {
  const src = `gallery/${folder}/${name}.js`, script = el("script", { src });
  if (!arrived.has(name)) await new Promise((resolve) => (document.head.appendChild(script).onload = script.onerror = resolve));
  script.remove();
  if (!arrived.has(name)) throw new Error(`Cannot read ${src}. Keep the gallery folder beside this page.`);
  return arrived.get(name);
}

function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** A report's parts are text, the position of a picture, or the name of a shared file in a list. */
async function loadItem(row) {
  const item = await load("items", row.stem);
  const text = (part) => (Array.isArray(part) ? load("shared", part[0]) : typeof part === "number" ? item.pictures[part] : part);
  const parts = item.report ?? (await inflate(item.deflated)); // formats 1 and 2 did not compress them
  return { ...item, report: (await Promise.all(parts.map(text))).join("") };
}

// Keys go to the report's frame once it is clicked, so it hands them back. This stands before the report's
// policy, which allows only the report's own script from there on.
function handKeysBack() {
  addEventListener("keydown", ({ key, ctrlKey, metaKey, altKey, defaultPrevented }) => {
    if (!(ctrlKey || metaKey || altKey || defaultPrevented)) parent.postMessage(key, "*");
  });
}

async function open(row, chosen = true) {
  if (!row) return;
  // An open item has one entry of its own in the history, so that Back closes it.
  if (chosen && history.state !== "item") history.pushState("item", "");
  const position = view.shown.indexOf((view.open = row));
  if (position >= 0 && Math.floor(position / PAGE) !== view.page) turnTo(Math.floor(position / PAGE));
  remember();
  fill(byId("name"), row.id);
  fill(byId("position"), position >= 0 && `${number(position + 1)} of ${number(view.shown.length)}`);
  byId("previous").disabled = position <= 0;
  byId("next").disabled = position >= view.shown.length - 1;
  fill(byId("facts"), badges(row), reasons(row), remarks(row), row.type, row.output && el("a", { href: `./${row.output}`, target: "_blank" }, "Full-size image"));
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  const { error, report, pictures, inputs = [], panels = [] } = await loadItem(row).catch((error) => ({ error }));
  if (view.open !== row) return;
  // A new frame each time, since reusing one would add to the browser's history.
  const srcdoc = `<!doctype html>\x3cscript>(${handKeysBack})()\x3c/script>${report}`;
  fill(byId("report"), error ? el("p.notice.error", error.message) : el("iframe", { title: "Report", sandbox: "allow-scripts", srcdoc }));
  fill(
    byId("quiz"),
    el("h1", row.question ?? document.querySelector("main h1").textContent),
    el("div.row", inputs.map((n) => el("img", { src: pictures[n], alt: "Input image" }))),
    button("Show the answer", KEYS.a, { class: "primary" }),
  );
  const panel = ({ title, html, spoiler }) => el("section", { class: spoiler && "spoiler" }, el("h3", title), Object.assign(el("div.scroll"), { innerHTML: html }));
  fill(byId("panels"), panels.map(panel));
}

function showAnswers(shown) {
  byId("show-answers").checked = !document.body.classList.toggle("concealed", !shown);
  fill(byId("toggle"), shown ? "Hide answers" : "Show answers");
  remember();
}

const step = (by) => open(view.shown[dialog.open ? view.shown.indexOf(view.open) + by : view.page * PAGE]);
const anyOf = (some) => some[Math.floor(Math.random() * some.length)];
const KEYS = {
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  r: () => open(anyOf(view.shown.filter((row) => row !== view.open))),
  a: () => showAnswers(!byId("show-answers").checked),
  escape: () => dialog.close(),
  "/": () => {
    dialog.close();
    controls.search.focus();
  },
};

// The address holds the whole view, so a reload, Back or a copied link shows the same.

function remember() {
  const state = new URLSearchParams([...controls].filter(({ name, value }) => name && value).map(({ name, value }) => [name, value]));
  if (view.page) state.set("page", String(view.page + 1));
  if (!byId("show-answers").checked) state.set("answers", "hidden");
  if (view.open) state.set("item", view.open.stem);
  history.replaceState(history.state, "", `${location.href.split("#")[0]}${String(state) && "#"}${state}`);
}

function recall() {
  const state = new URLSearchParams(location.hash.slice(1));
  view.open = rows.find(({ stem }) => stem === state.get("item"));
  controls.search.value = state.get("search") ?? "";
  for (const name of NAMES) fillMenu(name, controls[name].hidden ? "" : state.get(name) ?? "");
  controls.order.value = state.get("order") ?? "";
  if (controls.order.selectedIndex < 0) controls.order.value = "";
  showAnswers(state.get("answers") !== "hidden");
  update((parseInt(state.get("page")) || 1) - 1);
  if (view.open) open(view.open, false);
  else dialog.close();
}

for (const [id, key] of Object.entries({ previous: "arrowleft", next: "arrowright", random: "r", toggle: "a", close: "escape" })) {
  byId(id).onclick = KEYS[key];
}
for (const [id, by] of Object.entries({ earlier: -1, later: 1 })) {
  byId(id).onclick = () => {
    turnTo(view.page + by);
    byId("controls").scrollIntoView();
  };
}
byId("controls").onsubmit = (event) => event.preventDefault();
byId("controls").oninput = ({ target }) => (target.name ? update() : showAnswers(target.checked));
byId("clear").onclick = () => {
  for (const name of ["search", ...NAMES]) controls[name].value = "";
  update();
};
document.onkeydown = (event) => {
  const action = isShortcut(event) && KEYS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
};
window.onmessage = ({ source, data }) => source === byId("report").firstChild?.contentWindow && KEYS[String(data).toLowerCase()]?.();
window.onhashchange = recall;
dialog.onclick = ({ target }) => target === dialog && dialog.close();
dialog.onclose = () => {
  if (dialog.open) return; // it was opened again before this event came
  if (document.activeElement !== controls.search) byId("grid").children[view.shown.indexOf(view.open) - view.page * PAGE]?.focus();
  view.open = null;
  remember();
};

for (const name of NAMES) controls[name].hidden = !rows.some((row) => valuesOf(name, row).length);
byId("answers-card").hidden = controls.answer.hidden;
addOrder("highest", "Highest answer first", (row) => row.answer);
for (const name of [...new Set(rows.flatMap((row) => Object.keys(row.columns ?? {})))].slice(0, OPTIONS)) {
  addOrder(`highest ${name}`, `Highest first: ${name}`, (row) => row.columns?.[name]);
}
const TONES = { "second look": "unsure", accepted: "ok", corrected: "person" };
const total = ({ value, count }) => el(`span.badge.${TONES[value] ?? value}`, `${number(count)} ${value}`);
fill(byId("totals"), el("span.muted", plural(rows.length, "item")), tally("status", rows).map(total));
plotTimeline();
recall();

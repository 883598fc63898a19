"use strict";
/* oxlint-disable no-unused-vars -- the page calls start() */

// The list of items and its filters. charts.js and viewer.js follow this file in one script.

const PAGE = 60, OPTIONS = 200;
/** @returns {any} */
const $ = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const percent = (p) => `${Math.round(p * 100)}%`;
// The "answer" of an edit is its size in pixels, which nobody wants to filter by or see charted.
const rows = JSON.parse($("rows").textContent).map((row) => (row.output ? { ...row, answer: undefined } : row));
const controls = $("controls").elements, viewer = $("viewer");
let shown = rows, page = 0, current = null;

// Text from a row only ever becomes a text node.
function make(tag, className = "", ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

const needsLook = (row) => !row.accepted && row.second_look?.length > 0;

// The values of a row that each filter matches.
const FILTERS = {
  answer: (row) => [row.answer],
  status: (row) => [
    row.status,
    needsLook(row) && "second look",
    ...["accepted", "corrected", "fallback"].filter((flag) => row[flag]),
  ],
  clip: (row) => [row.clip],
  type: (row) => [row.type],
  verdict: (row) => [row.correct === undefined ? null : row.correct ? "right" : "wrong"],
};
const valuesOf = (name, row) => FILTERS[name](row).filter((value) => value || value === 0).map(String);

// Each value with its count, commonest first.
function tally(name, among) {
  const counts = new Map();
  for (const row of among) {
    for (const value of valuesOf(name, row)) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  return [...counts].sort((a, b) => b[1] - a[1]);
}

function matching(names) {
  const words = controls.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const active = names.filter((name) => controls[name].value);
  const text = (row) =>
    (row.text ??=
      [row.id, row.question, row.answer, row.gold, row.type, row.error, row.second_look].join(" ").toLowerCase());
  return rows.filter(
    (row) =>
      active.every((name) => valuesOf(name, row).includes(controls[name].value)) &&
      words.every((word) => text(row).includes(word)),
  );
}

// Each order's rank for a row, lowest first. An unsure item with no answer is the least confident of all.
const LAST = Number.MAX_VALUE;
const highest = (text) => (text && !isNaN(text) ? -text : LAST);
const ORDERS = new Map([
  ["", (row) => (needsLook(row) ? 0 : 1)],
  ["given", () => 0],
  ["least", (row) => (row.status === "error" ? LAST : row.confidence ?? -1)],
  ["most", (row) => (row.status === "error" ? LAST : -(row.confidence ?? -1))],
]);

function addOrders() {
  const add = (name, label, rank) => {
    if (rows.every((row) => rank(row) === LAST)) return;
    ORDERS.set(name, rank);
    controls.order.add(new Option(label, name));
  };
  add("highest", "Highest answer first", (row) => highest(row.answer));
  for (const name of [...new Set(rows.flatMap((row) => Object.keys(row.columns ?? {})))].slice(0, OPTIONS)) {
    add(`highest ${name}`, `Highest first: ${name}`, (row) => highest(row.columns?.[name]));
  }
  const [usual, given] = controls.order.options;
  if (rows.some(needsLook)) return;
  usual.text = given.text;
  given.remove();
}

// A menu counts the items that the other filters let through, so each count is what choosing it shows.
function fillMenu(name, chosen, among) {
  const counts = new Map(tally(name, among).slice(0, OPTIONS));
  if (chosen && !counts.has(chosen)) {
    counts.set(chosen, among.filter((row) => valuesOf(name, row).includes(chosen)).length);
  }
  const options = [...counts].map(([value, count]) => new Option(`${value.slice(0, 60)} (${number(count)})`, value));
  controls[name].replaceChildren(controls[name].options[0], ...options);
  controls[name].value = chosen;
}

function choose(name, value) {
  fillMenu(name, controls[name].hidden ? "" : value, []);
}

function update(wantedPage = 0) {
  const names = Object.keys(FILTERS), rank = ORDERS.get(controls.order.value);
  shown = matching(names).sort((a, b) => rank(a) - rank(b));
  for (const name of names.filter((name) => !controls[name].hidden)) {
    const among = matching(names.filter((other) => other !== name));
    fillMenu(name, controls[name].value, among);
    if (name === "answer") plotAnswers(among);
  }
  plotConfidence();
  $("clear").hidden = !["search", ...names].some((name) => controls[name].value);
  $("count").textContent = !rows.length ? "No item has finished yet."
    : shown.length ? `${number(shown.length)} of ${number(rows.length)}` : "Nothing matches.";
  turnTo(wantedPage);
}

function badges(row) {
  const [verdict] = valuesOf("verdict", row);
  return [
    row.status !== "ok" && make("span", `badge ${row.status}`, row.status),
    verdict && make("span", `badge spoiler ${row.correct ? "ok" : "error"}`, verdict),
    row.held && make("span", "badge unsure", "held back"),
    row.accepted && make("span", "badge ok", "accepted"),
    row.corrected && make("span", "badge", "corrected"),
    row.fallback && make("span", "badge unsure", "fallback"),
  ];
}

// What a card and the viewer say of a row besides its answer.
function remarks(row) {
  const changed = row.corrected && row.original_answer !== undefined && row.original_answer !== row.answer;
  return [
    row.edited !== undefined && `${number(row.edited)} ${row.edited === 1 ? "object" : "objects"} edited`,
    changed && `The model said: ${row.original_answer}`,
    row.reused && `Barely changed: the answer of ${row.reused}`,
  ].map((text) => text && make("span", "small muted spoiler", text));
}

const reasons = (row) => (needsLook(row) ? row.second_look.map((text) => make("span", "reason small spoiler", text)) : []);

function thumbnail(row) {
  if (row.thumbnail === false) return "No picture";
  const image = Object.assign(make("img"), { alt: "", loading: "lazy" });
  image.onerror = () => image.replaceWith("No picture");
  image.src = `gallery/thumbnails/${row.stem}.jpg`;
  return image;
}

function card(row) {
  const meter = make("span", "meter");
  meter.style.width = percent(row.confidence ?? 0);
  const cells = Object.entries(row.columns ?? {}).flatMap(([name, text]) => [
    make("span", "muted", name),
    make("b", "", text || "no answer"),
  ]);
  const text = make("span", "text",
    ...reasons(row),
    row.question && make("span", "small clamp", row.question),
    row.columns && make("span", "columns small spoiler", ...cells),
    make("span", "row",
      row.answer !== undefined && !row.columns && make("span", "answer spoiler", row.answer),
      ...badges(row),
      row.confidence !== undefined && make("span", "percent small muted", percent(row.confidence))),
    row.correct === false && row.gold !== undefined && make("span", "small muted spoiler", `Expected: ${row.gold}`),
    row.error && make("span", "small muted clamp", row.error),
    ...remarks(row),
    make("span", "id muted", row.id));
  const time = row.time !== undefined && make("span", "time", clock(row.time));
  const button = make("button", "item", make("span", "picture", thumbnail(row), time), meter, text);
  button.title = row.id;
  button.onclick = () => show(row);
  return button;
}

function turnTo(wanted) {
  const pages = Math.ceil(shown.length / PAGE);
  page = Math.max(0, Math.min(wanted, pages - 1));
  $("grid").replaceChildren(...shown.slice(page * PAGE, (page + 1) * PAGE).map(card));
  $("pages").hidden = pages < 2;
  $("page").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
  $("earlier").disabled = page === 0;
  $("later").disabled = page >= pages - 1;
  remember();
}

// The address holds the whole view, so a reload, Back or a copied link shows the same.
// An open item has one entry of its own in the history, so that Back closes it.
function remember(opening = false) {
  const state = new URLSearchParams([...controls].filter(({ name, value }) => name && value).map(({ name, value }) => [name, value]));
  if (page) state.set("page", String(page + 1));
  if (!$("show-answers").checked) state.set("answers", "hidden");
  if (current) state.set("item", current.stem);
  const address = `${location.href.split("#")[0]}${String(state) && "#"}${state}`;
  if (opening && history.state !== "item") history.pushState("item", "", address);
  else history.replaceState(history.state, "", address);
}

function recall() {
  const hash = location.hash.slice(1), state = new URLSearchParams(hash);
  const row = rows.find(({ stem }) => stem === (state.get("item") ?? hash)); // an older link is the stem alone
  controls.search.value = state.get("search") ?? "";
  for (const name of Object.keys(FILTERS)) choose(name, state.get(name) ?? "");
  controls.order.value = state.get("order") ?? "";
  if (controls.order.selectedIndex < 0) controls.order.value = "";
  $("show-answers").checked = state.get("answers") !== "hidden";
  showAnswers();
  update((parseInt(state.get("page")) || 1) - 1);
  if (row) show(row, false);
  else viewer.close();
}

function start() {
  for (const name of Object.keys(FILTERS)) controls[name].hidden = !rows.some((row) => valuesOf(name, row).length);
  addOrders();
  $("answers-card").hidden = controls.answer.hidden;
  $("confidences-card").hidden = rows.every((row) => row.confidence === undefined);
  const tones = { "second look": "unsure", accepted: "ok" };
  $("totals").append(
    make("span", "muted", `${number(rows.length)} ${rows.length === 1 ? "item" : "items"}`),
    ...tally("status", rows).map(([name, count]) => make("span", `badge ${tones[name] ?? name}`, `${number(count)} ${name}`)),
  );
  plotTimeline();
  recall();
}

window.onhashchange = recall;
for (const [id, by] of Object.entries({ earlier: -1, later: 1 })) {
  $(id).onclick = () => {
    turnTo(page + by);
    $("controls").scrollIntoView();
  };
}
$("controls").onsubmit = (event) => event.preventDefault();
$("controls").oninput = (event) => (event.target.name ? update() : showAnswers());
$("clear").onclick = () => {
  for (const name of ["search", ...Object.keys(FILTERS)]) controls[name].value = "";
  update();
};

"use strict";

const PAGE = 60, BARS = 10, OPTIONS = 200, BINS = 20;
const $ = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");
const percent = (p) => `${Math.round(p * 100)}%`;
const rows = JSON.parse($("rows").textContent);
const controls = $("controls").elements, viewer = $("viewer");
let shown = rows, page = 0, current = null;

// Text from a row only ever becomes a text node.
function make(tag, className = "", ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

// The values of a row that each filter matches.
const FILTERS = {
  answer: (row) => [row.answer],
  status: (row) => [row.status, row.corrected && "corrected", row.fallback && "fallback"],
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
    (row.text ??= [row.id, row.question, row.answer, row.gold, row.type, row.error].join(" ").toLowerCase());
  return rows.filter(
    (row) =>
      active.every((name) => valuesOf(name, row).includes(controls[name].value)) &&
      words.every((word) => text(row).includes(word)),
  );
}

function update() {
  const names = Object.keys(FILTERS), sign = { least: 1, most: -1 }[controls.order.value];
  shown = matching(names);
  // An unsure item with no answer is the least confident of all; a failure goes last either way.
  const rank = (row) => (row.status === "error" ? 2 : sign * (row.confidence ?? -1));
  if (sign) shown.sort((a, b) => rank(a) - rank(b));
  plotAnswers(matching(names.filter((name) => name !== "answer")));
  plotConfidence();
  $("clear").hidden = !["search", ...names].some((name) => controls[name].value);
  $("count").textContent = !rows.length ? "No item has finished yet."
    : shown.length ? `${number(shown.length)} of ${number(rows.length)}` : "Nothing matches.";
  turnTo(0);
}

function plotAnswers(among) {
  const counts = tally("answer", among), top = counts.slice(0, BARS);
  const rest = counts.slice(BARS).reduce((sum, [, count]) => sum + count, 0);
  const most = Math.max(rest, ...top.map(([, count]) => count));
  if (top.every(([answer]) => !isNaN(answer))) top.sort((a, b) => a[0] - b[0]);
  const bar = (tag, label, count) => {
    const fill = make("i");
    fill.style.width = `${(100 * count) / most}%`;
    return make(tag, "", make("span", "label", label), fill, make("span", "number", number(count)));
  };
  const bars = top.map(([answer, count]) => {
    const button = bar("button", answer, count), chosen = controls.answer.value === answer;
    button.setAttribute("aria-pressed", chosen);
    button.onclick = () => {
      if (![...controls.answer.options].some((option) => option.value === answer)) {
        controls.answer.add(new Option(answer, answer));
      }
      controls.answer.value = chosen ? "" : answer;
      update();
    };
    return button;
  });
  if (rest) bars.push(bar("div", `${number(counts.length - BARS)} others`, rest));
  $("answers").replaceChildren(...bars);
}

function plotConfidence() {
  const bins = Array(BINS).fill(0);
  for (const { confidence } of shown) {
    if (confidence !== undefined) bins[Math.min(Math.floor(confidence * BINS), BINS - 1)]++;
  }
  const most = Math.max(1, ...bins);
  $("confidences").replaceChildren(...bins.map((count, n) => {
    const fill = make("i"), bin = make("span", "", fill);
    fill.style.height = count ? `max(2px, ${(100 * count) / most}%)` : "0";
    bin.title = `${percent(n / BINS)} to ${percent((n + 1) / BINS)}: ${number(count)}`;
    return bin;
  }));
}

function badges(row) {
  const [verdict] = valuesOf("verdict", row);
  return [
    row.status !== "ok" && make("span", `badge ${row.status}`, row.status),
    verdict && make("span", `badge spoiler ${row.correct ? "ok" : "error"}`, verdict),
    row.corrected && make("span", "badge", "corrected"),
    row.fallback && make("span", "badge unsure", "fallback"),
  ];
}

function card(row) {
  const image = Object.assign(make("img"), { alt: "", loading: "lazy" });
  image.onerror = () => image.replaceWith("No picture");
  image.src = `gallery/thumbnails/${row.stem}.jpg`;
  const meter = make("span", "meter");
  meter.style.width = percent(row.confidence ?? 0);
  const text = make("span", "text",
    row.question && make("span", "small clamp", row.question),
    make("span", "row",
      row.answer !== undefined && make("span", "answer spoiler", row.answer),
      ...badges(row),
      row.confidence !== undefined && make("span", "percent small muted", percent(row.confidence))),
    row.correct === false && row.gold !== undefined && make("span", "small muted spoiler", `Expected: ${row.gold}`),
    row.error && make("span", "small muted clamp", row.error),
    make("span", "id muted", row.id));
  const button = make("button", "item", make("span", "picture", image), meter, text);
  button.title = row.id;
  button.onclick = () => show(row);
  return button;
}

function turnTo(wanted) {
  const pages = Math.ceil(shown.length / PAGE);
  page = wanted;
  $("grid").replaceChildren(...shown.slice(page * PAGE, (page + 1) * PAGE).map(card));
  $("pages").hidden = pages < 2;
  $("page").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
  $("earlier").disabled = page === 0;
  $("later").disabled = page >= pages - 1;
}

// Each script under gallery/ calls loaded() with its name and its content.
const arrived = new Map(), blocks = new Map();
window.loaded = (name, content) => arrived.set(name, content);

function load(folder, name) {
  return new Promise((resolve, reject) => {
    const script = Object.assign(make("script"), { src: `gallery/${folder}/${name}.js` });
    script.onload = script.onerror = () => {
      script.remove();
      if (arrived.has(name)) resolve(arrived.get(name));
      else reject(new Error(`Cannot read gallery/${folder}/${name}.js. Keep the gallery folder beside this page.`));
      arrived.delete(name);
    };
    document.head.append(script);
  });
}

async function loadItem(row) {
  const item = await load("items", row.stem);
  const parts = item.report.map((part) => {
    if (typeof part === "string") return part;
    if (typeof part === "number") return item.pictures[part];
    if (!blocks.has(part[0])) blocks.set(part[0], load("shared", part[0]));
    return blocks.get(part[0]);
  });
  return { ...item, report: (await Promise.all(parts)).join("") };
}

async function show(row) {
  if (!row) return;
  current = row;
  const position = shown.indexOf(row);
  if (position >= 0 && Math.floor(position / PAGE) !== page) turnTo(Math.floor(position / PAGE));
  history.replaceState(null, "", `#${row.stem}`);
  $("name").textContent = row.id;
  $("position").textContent = `${number(position + 1)} of ${number(shown.length)}`;
  $("previous").disabled = position <= 0;
  $("next").disabled = position >= shown.length - 1;
  $("facts").replaceChildren(...[
    ...badges(row),
    row.type && make("span", "", row.type),
    row.gold !== undefined && make("span", "spoiler", `Expected: ${row.gold}`),
    row.output && Object.assign(make("a", "", "Full-size image"), { href: `./${row.output}`, target: "_blank" }),
  ].filter(Boolean));
  if (!viewer.open) viewer.showModal();
  viewer.focus();
  const item = await loadItem(row).catch((error) => ({ error, inputs: [], panels: [] }));
  if (current === row) fillViewer(row, item);
}

function fillViewer(row, item) {
  // A new frame each time, since reusing one would add to the browser's history.
  const frame = Object.assign(make("iframe"), { title: "Report", sandbox: "allow-scripts" });
  frame.srcdoc = item.report ?? "";
  $("report").replaceChildren(item.error ? make("p", "notice error", item.error.message) : frame);
  const pictures = item.inputs.map((n) => Object.assign(make("img"), { src: item.pictures[n], alt: "Input image" }));
  const reveal = Object.assign(make("button", "primary", "Show the answer"), { onclick: toggleAnswers });
  const question = row.question ?? document.querySelector("main h1").textContent;
  $("quiz").replaceChildren(make("h1", "", question), make("div", "row", ...pictures), reveal);
  $("panels").replaceChildren(...item.panels.map((panel) => {
    const body = Object.assign(make("div", "scroll"), { innerHTML: panel.html });
    return make("section", panel.spoiler ? "spoiler" : "", make("h3", "", panel.title), body);
  }));
}

function step(by) {
  show(viewer.open ? shown[shown.indexOf(current) + by] : shown[page * PAGE]);
}

function showRandom() {
  const others = shown.length > 1 ? shown.filter((row) => row !== current) : shown;
  show(others[Math.floor(Math.random() * others.length)]);
}

function showAnswers() {
  const hidden = document.body.classList.toggle("concealed", !$("show-answers").checked);
  $("toggle").textContent = hidden ? "Show answers" : "Hide answers";
}

function toggleAnswers() {
  $("show-answers").checked = !$("show-answers").checked;
  showAnswers();
}

const KEYS = {
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  r: showRandom,
  a: toggleAnswers,
  "/": () => controls.search.focus(),
};

document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()], typing = event.target.matches("select, [type=search]");
  if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

for (const [id, by] of [["earlier", -1], ["later", 1]]) {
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
$("previous").onclick = KEYS.arrowleft;
$("next").onclick = KEYS.arrowright;
$("random").onclick = showRandom;
$("toggle").onclick = toggleAnswers;
$("close").onclick = () => viewer.close();
viewer.onclick = (event) => event.target === viewer && viewer.close();
viewer.onclose = () => {
  if (viewer.open) return; // it was opened again before this event came
  $("grid").children[shown.indexOf(current) - page * PAGE]?.focus();
  history.replaceState(null, "", location.href.split("#")[0]);
};

for (const name of Object.keys(FILTERS)) {
  const counts = tally(name, rows);
  for (const [value, count] of counts.slice(0, OPTIONS)) {
    controls[name].add(new Option(`${value.slice(0, 60)} (${number(count)})`, value));
  }
  controls[name].hidden = !counts.length;
}
$("answers-card").hidden = controls.answer.hidden;
$("confidences-card").hidden = rows.every((row) => row.confidence === undefined);
$("totals").append(
  make("span", "muted", `${number(rows.length)} ${rows.length === 1 ? "item" : "items"}`),
  ...tally("status", rows).map(([status, count]) => make("span", `badge ${status}`, `${number(count)} ${status}`)),
);
showAnswers();
update();
show(rows.find((row) => `#${row.stem}` === location.hash));

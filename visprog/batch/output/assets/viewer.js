// One item at a time, with its report, and the keys.

// Each script under gallery/ calls loaded() with its name and its content.
const arrived = new Map(), blocks = new Map();
Object.assign(window, { loaded: (name, content) => arrived.set(name, content) });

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

async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function loadItem(row) {
  const item = await load("items", row.stem);
  const parts = (item.deflated ? await inflate(item.deflated) : item.report).map((part) => {
    if (typeof part === "string") return part;
    if (typeof part === "number") return item.pictures[part];
    if (!blocks.has(part[0])) blocks.set(part[0], load("shared", part[0]));
    return blocks.get(part[0]);
  });
  return { ...item, report: (await Promise.all(parts)).join("") };
}

async function show(row, chosen = true) {
  if (!row) return;
  if (chosen && !viewer.open) remember(true);
  current = row;
  const position = shown.indexOf(row);
  if (position >= 0 && Math.floor(position / PAGE) !== page) turnTo(Math.floor(position / PAGE));
  remember();
  $("name").textContent = row.id;
  $("position").textContent = position < 0 ? "" : `${number(position + 1)} of ${number(shown.length)}`;
  $("previous").disabled = position <= 0;
  $("next").disabled = position >= shown.length - 1;
  $("facts").replaceChildren(...[
    ...badges(row),
    ...reasons(row),
    ...remarks(row),
    row.type && make("span", "", row.type),
    row.gold !== undefined && make("span", "spoiler", `Expected: ${row.gold}`),
    row.output && Object.assign(make("a", "", "Full-size image"), { href: `./${row.output}`, target: "_blank" }),
  ].filter(Boolean));
  if (!viewer.open) viewer.showModal();
  viewer.focus();
  const item = await loadItem(row).catch((error) => ({ error, inputs: [], panels: [] }));
  if (current === row) fillViewer(row, item);
}

// Keys go to the report's frame once it is clicked, so it hands them back. This stands before the report's
// policy, which allows only the report's own script from there on.
function handKeysBack() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    parent.postMessage({ key: event.key }, "*");
  });
}

function fillViewer(row, item) {
  // A new frame each time, since reusing one would add to the browser's history.
  const frame = Object.assign(make("iframe"), { title: "Report", sandbox: "allow-scripts" });
  frame.srcdoc = `<!doctype html>\x3cscript>(${handKeysBack})()\x3c/script>${item.report ?? ""}`;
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
  remember();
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
  "/": () => {
    viewer.close();
    controls.search.focus();
  },
  escape: () => viewer.close(),
};

document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()], typing = document.activeElement.matches("select, [type=search]");
  if (!action || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

window.onmessage = ({ source, data }) => {
  const key = String(data?.key).toLowerCase();
  if (source === $("report").firstChild?.contentWindow && Object.hasOwn(KEYS, key)) KEYS[key]();
};

$("previous").onclick = KEYS.arrowleft;
$("next").onclick = KEYS.arrowright;
$("random").onclick = showRandom;
$("toggle").onclick = toggleAnswers;
$("close").onclick = () => viewer.close();
viewer.onclick = (event) => event.target === viewer && viewer.close();
viewer.onclose = () => {
  if (viewer.open) return; // it was opened again before this event came
  if (document.activeElement !== controls.search) $("grid").children[shown.indexOf(current) - page * PAGE]?.focus();
  current = null;
  remember();
};

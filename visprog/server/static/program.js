// The program of a run, in an editor that shows the checker's message as one types.

import { json } from "./api.js";
import { button, el, fill } from "./dom.js";
import { draft, keepDraft } from "./keep.js";
import { reporting, say } from "./page.js";

const PAUSE_MS = 250;

/** `show(trace)` brings it up to date. An edit that has not been run stays, even through a reload. */
export function programEditor(key, run) {
  const name = `program ${key}`;
  const text = el("textarea", { "aria-label": "Program", spellcheck: "false", autocapitalize: "off" });
  const message = el("pre.notice.error.diagnostic", { role: "alert", hidden: true });
  const modules = el("dl.small");
  let shown = null, timer = 0;

  async function check() {
    const program = text.value;
    const problem = await json("check", { program, images: Object.keys(shown.inputs).length }).then(() => null, (error) => error.message);
    if (program === text.value) say(message, problem);
    return !problem;
  }

  function edit(program) {
    if (text.value !== program) text.value = program;
    text.rows = program.split("\n").length;
    tools.hidden = program === shown.program;
    keepDraft(name, tools.hidden ? "" : program);
    if (tools.hidden) say(message, null);
  }

  async function submit() {
    const program = text.value;
    if ((await check()) && (await run(program)) && program === text.value) edit(shown.program);
  }

  text.oninput = () => {
    edit(text.value);
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE_MS);
  };
  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
  };
  const entry = ({ signature, summary }) => [el("dt", el("code", signature)), el("dd.muted", summary)];
  const listModules = reporting(message, async () => fill(modules, (await json("modules")).map(entry)));
  const tools = el(
    "div.stack.tight",
    el("div.row", button("Run program", submit, { class: "primary", title: "Ctrl+Enter" }), button("Cancel", () => edit(shown.program))),
    el("details.modules", { ontoggle: listModules }, el("summary.small", "Modules"), modules),
  );
  const element = el("section.stack.tight", { hidden: true }, el("h3.eyebrow", "Program, which you can edit"), text, message, tools);

  function show(trace) {
    const edited = shown ? text.value !== shown.program && text.value : draft(name);
    element.hidden = !trace.program || trace.method === "why";
    shown = trace;
    edit(edited || trace.program);
  }

  return { element, show };
}

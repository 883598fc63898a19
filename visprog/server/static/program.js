// The program of a run, with an editor that shows the checker's message as one types.

import { json } from "./api.js";
import { button, el, fill, say, submitting } from "./dom.js";
import { keep, notKept, recall } from "./keep.js";

const PAUSE_MS = 250;

/** `show(trace)` brings it up to date. An edit that has not been run stays, even through a reload. */
export function programEditor(key, run) {
  const text = el("textarea", { "aria-label": "Program", spellcheck: "false", autocapitalize: "off" });
  const message = el("pre.notice.error.diagnostic", { role: "alert", hidden: true });
  const modules = el("dl.small");
  const draft = `program ${key}`;
  let timer, images;

  async function check() {
    const program = text.value;
    const problem = await json("check", { program, images }).then(() => null, (error) => error.message);
    if (program === text.value) {
      say(message, problem);
      text.ariaInvalid = String(Boolean(problem));
    }
    return !problem;
  }

  async function listModules() {
    const entry = ({ signature, summary }) => [el("dt", el("code", signature)), el("dd.muted", summary)];
    await json("modules").then(
      (all) => fill(modules, all.map(entry)),
      (error) => say(message, error.message),
    );
  }

  function open(program) {
    [form.hidden, shown.hidden, edit.hidden] = [false, true, true];
    text.value = program;
    text.rows = program.split("\n").length + 2;
    say(message, (text.ariaInvalid = null));
  }

  function begin() {
    open(shown.textContent);
    text.focus();
  }

  function close() {
    [form.hidden, shown.hidden, edit.hidden] = [true, false, false];
    keep(draft, null).catch(notKept);
    edit.focus({ preventScroll: true });
  }

  async function submit() {
    const program = text.value;
    if ((await check()) && (await run(program)) && program === text.value) close();
  }

  text.oninput = () => {
    keep(draft, text.value).catch(notKept);
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE_MS);
  };
  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  const shown = el("pre");
  const edit = button("Edit program", begin, { class: "quiet", "data-key": "edit" });
  const form = el(
    "form.stack.tight",
    { hidden: true, onsubmit: submitting(submit) },
    text,
    message,
    el("div.row", el("button.primary", "Run program"), button("Cancel", close), el("span.small.muted", "Ctrl+Enter runs it")),
    el("details.modules", { ontoggle: listModules }, el("summary.small", "Modules"), modules),
  );
  const element = el("section.stack.tight", { hidden: true }, el("div.line", el("h3.eyebrow.grow", "Program"), edit), shown, form);
  recall(draft).then((program) => program && form.hidden && open(program), notKept);

  function show(trace) {
    element.hidden = !trace?.program;
    images = trace && Object.keys(trace.inputs).length;
    shown.textContent = trace?.program;
  }

  return { element, show };
}

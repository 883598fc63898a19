// The program of a run, with an editor that shows the checker's message as one types.

import { json } from "./api.js";
import { button, el, say, submitting } from "./dom.js";

const PAUSE_MS = 250;

/** Its `show(trace)` brings it up to date, and leaves an edit that has not been run as it is. */
export function programEditor(run) {
  const text = el("textarea", { "aria-label": "Program", spellcheck: "false", autocapitalize: "off" });
  const message = el("pre.notice.error.diagnostic", { role: "alert", hidden: true });
  const modules = el("dl.small");
  let timer, images;

  async function check() {
    const program = text.value;
    const problem = await json("check", { program, images }).then(() => null, (error) => error.message);
    if (program === text.value) {
      say(message, problem);
      text.ariaInvalid = Boolean(problem);
    }
    return !problem;
  }

  async function listModules() {
    const entry = ({ signature, summary }) => [el("dt", el("code", signature)), el("dd.muted", summary)];
    await json("modules").then(
      (all) => modules.replaceChildren(...all.flatMap(entry)),
      (error) => say(message, error.message),
    );
  }

  function toggle() {
    form.hidden = !form.hidden;
    shown.hidden = edit.hidden = !form.hidden;
    if (!form.hidden) {
      text.value = shown.textContent;
      text.rows = text.value.split("\n").length + 2;
      say(message, (text.ariaInvalid = null));
    }
    (form.hidden ? edit : text).focus({ preventScroll: form.hidden });
  }

  async function submit() {
    const program = text.value;
    if ((await check()) && (await run(program)) && program === text.value && !form.hidden) toggle();
  }

  text.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(check, PAUSE_MS);
  };
  text.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    if (event.key === "Escape") toggle();
  };
  const shown = el("pre");
  const edit = button("Edit program", toggle, { class: "quiet", "data-key": "edit" });
  const form = el(
    "form.stack.tight",
    { hidden: true, onsubmit: submitting(submit) },
    text,
    message,
    el("div.row", el("button.primary", "Run program"), button("Cancel", toggle), el("span.small.muted", "Ctrl+Enter runs it")),
    el("details.modules", { ontoggle: listModules }, el("summary.small", "Modules"), modules),
  );
  const edited = el("span.badge.person", "edited by a person");
  const element = el("section.stack.tight", el("div.line", el("h3.eyebrow", "Program"), edited, el("span.grow"), edit), shown, form);
  element.show = (trace) => {
    images = Object.keys(trace.inputs).length;
    shown.textContent = trace.program;
    edited.hidden = !trace.program_edited;
  };
  return element;
}

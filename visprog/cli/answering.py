"""`ask` and `run`: the commands that give an answer."""

import os
import sys
from collections.abc import Container
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..engine import Engine, Result, check_image_count
from ..errors import InputError, VisprogError
from ..explanations import WHY, is_told
from ..settings import Settings
from ..trace import ImagesValue, ImageValue, ObjectsValue, RecordValue, StepRecord, load_trace
from ..values import Image, Scene, to_text
from .options import SHARED, AsJson, option, with_settings
from .outputs import FILES, Outputs, with_outputs
from .programs import ProgramFile, Question, compile_file
from .tables import answer_table
from .terminal import diverting_prints, is_quiet, log, show, show_json

_Method = Literal["program", "direct", "clues"]

_ASKING = "Asking"
_LONGEST_SHOWN = 60
_PIPED = Path("-")


Images = Annotated[
    list[Path],
    typer.Argument(
        metavar="IMAGE...", help="Up to 64 images, a folder of them, or a video; - for standard input."
    ),
]
SceneFile = Annotated[Path | None, option(FILES, "Read a scene graph in place of perception.", "FILE.json")]


@with_settings
@with_outputs
def ask(
    context: typer.Context,
    question: Question,
    images: Images,
    settings: Settings,
    outputs: Outputs,
    as_json: AsJson = False,
    scene: SceneFile = None,
    after: Annotated[
        Path | None, option(_ASKING, "Follow up on this run, by its --trace.", "TRACE.json")
    ] = None,
    method: Annotated[
        _Method, option(_ASKING, "program, direct (ask VQA alone) or clues.", "NAME")
    ] = "program",
    candidates: Annotated[
        list[str] | None, option(_ASKING, "The answers that clues chooses from.", "A,B,...")
    ] = None,
    votes: Annotated[int, option(_ASKING, "Run N programs; the majority wins.", "N")] = 1,
    server: Annotated[str | None, option(_ASKING, "Use the models of a running `serve`.", "URL")] = None,
) -> None:
    """Answer a question about images, or follow an instruction to edit them."""
    images = _listed(images)
    outputs.check(images, [scene], settings)
    choices = [choice.strip() for item in candidates or () for choice in item.split(",") if choice.strip()]
    if candidates and method != "clues":
        raise InputError("--candidates is for the method clues. Add --method clues.")
    if votes > 1 and method != "program":
        raise InputError(f"--votes samples programs, and the method {method} has only one. Leave one out.")
    how: dict[str, Any] = {"method": method, "candidates": choices, "votes": votes}
    how["on_step"] = None if is_quiet() else _show_step
    result: Result
    if server:
        from ..server.client import ask_server

        local = _given_flags(context, {*SHARED, "scene", "after"} - {"quiet"})
        result = ask_server(server, question, _sources(images), local_flags=local, **how)
    else:
        known = Scene.open(scene) if scene else None
        with diverting_prints():
            engine, sources = Engine(settings), _sources(images)
            earlier = engine.restore(load_trace(after), *sources, scene=known) if after else None
            result = engine.ask(question, *([] if earlier else sources), scene=known, after=earlier, **how)
    _finish(result, outputs, as_json)


@with_settings
@with_outputs
def run(
    program: ProgramFile,
    images: Images,
    settings: Settings,
    outputs: Outputs,
    as_json: AsJson = False,
    scene: SceneFile = None,
) -> None:
    """Run a program on images, with no planner."""
    images = _listed(images, program)
    outputs.check(images, [program, scene], settings)
    known = Scene.open(scene) if scene else None
    with diverting_prints():
        engine = Engine(settings)
        compiled = compile_file(engine, program, len(images))
        if outputs.image and not compiled.edit:
            raise InputError(f"The program gives {compiled.type.noun}, not an image to save. Leave out -o.")
        on_step = None if is_quiet() else _show_step
        result = engine.run(compiled.source, *_sources(images), scene=known, on_step=on_step)
    _finish(result, outputs, as_json)


def _given_flags(context: typer.Context, names: Container[str]) -> list[str]:
    """Those of the named parameters that were given, as they are spelled on the command line."""
    values = context.params
    given = (each for each in context.command.params if each.name in names)
    return [each.opts[0] for each in given if values[each.name] or type(values[each.name]) is float]


def _listed(images: list[Path], program: Path | None = None) -> list[Path]:
    """With each folder replaced by the photos in it."""
    if [program, *images].count(_PIPED) > 1:
        raise InputError("Standard input can give only one file. Give a path for the others.")
    paths = []
    for path in images:
        if path == _PIPED or not os.path.isdir(path):
            paths.append(path)
            continue
        from ..batch.inputs.sources import find_items  # a run on one photo does not pay for importing it

        items = find_items([path], None).items
        if any(item.time is not None for item in items):
            log.warning("The videos in %s are left out. `visprog batch` reads them.", path)
        paths += [Path(item.images[0]) for item in items if item.time is None]
    check_image_count(len(paths))
    return paths


def _sources(images: list[Path]) -> list[Path | Image]:
    return [Image.open(sys.stdin.buffer, "standard input") if path == _PIPED else path for path in images]


def _show_step(step: StepRecord) -> None:
    match step.output:
        case None:
            return
        case ImageValue():
            value = "an image"
        case ObjectsValue(items=items) | ImagesValue(items=items):
            value = f"{len(items)} {step.output.type.removesuffix('s' * (len(items) == 1))}"
        case RecordValue(entries=entries):
            value = f"{len(entries)} answer{'s' * (len(entries) != 1)}"
        case plain:
            value = " ".join(to_text(plain.value).split())
    cut = value if len(value) <= _LONGEST_SHOWN else value[: _LONGEST_SHOWN - 3] + "..."
    log.info("  %s  -> %s", step.text, cut)


def _finish(result: Result, outputs: Outputs, as_json: bool) -> None:
    """Files come first, so that whoever reads the answer finds them, and a closed pipe loses none."""
    result = result.accept() if outputs.anyway else result
    unwritten = outputs.write(result)
    explained = "" if as_json or is_quiet() or result.status == "error" else result.explanation
    for note in result.notes:
        if not is_told(note, explained) and note != result.error:
            log.warning("%s", note)
    if as_json:
        overruled = unwritten and result.status != "error"
        show_json(result.to_dict() | ({"status": "error", "error": str(unwritten)} if overruled else {}))
    elif result.status != "error":
        _show_answer(result)
    if result.status == "error":
        log.error("Error: %s", result.error)
    if unwritten:
        log.error("Error: %s", unwritten)
    failure = (result.failure or VisprogError()) if result.status == "error" else unwritten
    if failure:
        raise typer.Exit(failure.exit_code)


def _show_answer(result: Result) -> None:
    if result.trace.method == WHY:  # the reply has the confidence in it
        return show(result.answer)
    if not is_quiet():
        log.info("%s", "\n".join(filter(None, [result.explanation, answer_table(result)])))
    if result.trace.held:
        log.warning("%s Look at it with --report FILE.html, or save it with --anyway.", result.error)
    elif result.status == "unsure":
        guess = "" if result.answer is None or result.drafts else f" The best guess is: {result.answer}"
        if guess or is_quiet() or (result.error or "") not in result.explanation:
            log.warning("%s%s", result.error, guess)
    elif result.confidence is not None:
        log.info("Confidence: %.2f", result.confidence)
    show(result.answer if result.status == "ok" else "unsure")

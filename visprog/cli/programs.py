"""`plan`, `check` and `report`: the commands that look at no image."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..engine import Engine
from ..errors import InputError
from ..language import Program, ProgramError, format_expression, format_steps
from ..limits import MAX_IMAGES
from ..settings import Settings
from ..storage import read_stream, read_text, write_atomic
from ..trace import load_trace
from ..values import IMAGE_SUFFIXES
from .options import SHARED, AsJson, with_some_settings
from .outputs import Originals, check_outputs, refuse_photo
from .terminal import diverting_prints, log, show, show_json

Question = Annotated[str, typer.Argument(metavar="QUESTION", help="A question, statement or instruction.")]
ProgramFile = Annotated[
    Path, typer.Argument(metavar="PROGRAM_FILE", help="A compact or classic program; - for standard input.")
]


@with_some_settings(*(name for name in SHARED if name != "min_confidence"))
def plan(
    question: Question,
    settings: Settings,
    images: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_IMAGES, help="How many images it is about.")
    ] = 1,
    steps: Annotated[bool, typer.Option("--steps", help="Print numbered steps, one call each.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the program for a question, without running it."""
    with diverting_prints():
        engine = Engine(settings)
        made = engine.plan(question, images)
    made.refuse_if_declined()
    notes = [*made.notes, *(f"Not understood: {misfit}" for misfit in made.misfits)]
    for note in notes:
        log.warning("%s", note)
    compact = format_expression(made.program, engine.registry.signatures)
    text = format_steps(made.program) if steps else compact
    if as_json:
        show_json({"status": "ok", "program": text, "fallback": made.fallback, "notes": notes})
    else:
        show(text)


@with_some_settings("plugins", "domain", "examples", "quiet")
def check(
    program: ProgramFile,
    settings: Settings,
    images: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MAX_IMAGES, help="How many images it must take.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check a program's names, arguments and types. No model loads."""
    with diverting_prints():
        compiled = compile_file(Engine(settings), program, images)
    count = 2 if compiled.inputs & {"left", "right"} else 1
    if as_json:
        show_json({"status": "ok", "program": format_steps(compiled), "images": count, "type": compiled.type})
    else:
        takes = (
            "any number of images"
            if compiled.inputs == {"images"}
            else ("one image", "two images")[count - 1]
        )
        show(f"ok: it takes {takes} and gives {compiled.type.noun}")


def report(
    trace: Annotated[Path, typer.Argument(metavar="TRACE.json", help="A trace from --trace.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="Where to write it.")],
    originals: Originals = False,
) -> None:
    """Render a saved trace as a report. No model loads."""
    from ..report import render_report

    check_outputs({"-o": output}, [trace])
    refuse_photo("-o", output)
    write_atomic(output, render_report(load_trace(trace), originals))
    log.info("Report: %s", output)


def compile_file(engine: Engine, path: Path, images: int | None) -> Program:
    piped = str(path) == "-"
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise InputError(f"{path} is the name of an image. Give the program first, and then the images.")
    try:
        text = read_stream(sys.stdin.buffer, "standard input") if piped else read_text(path, "program")
        return engine.check(text, images)
    except ProgramError as error:
        raise InputError(f"{'standard input' if piped else path}: {error}") from error

"""`visprog search`."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import InputError
from ..settings import Settings
from ..storage import read_text
from ..values.loading.video import clock
from .failures import SOME_FAILED
from .options import with_settings
from .terminal import diverting_prints, harmless, is_quiet, log, show_json

if TYPE_CHECKING:
    from ..search import Coverage, Hit


@with_settings
def search(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="QUESTION INPUT...",
            help="A yes/no question or a description in quotes, then folders, files, globs, manifests or -.",
        ),
    ],
    settings: Settings,
    top: Annotated[int | None, typer.Option(metavar="N", help="Stop at N hits.")] = None,
    null: Annotated[bool, typer.Option("--null", "-0", help="End each path with a zero byte.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each hit.")] = False,
    program: Annotated[Path | None, typer.Option(metavar="FILE", help="Run this, with no planner.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Leave these inputs out.")] = None,
    fps: Annotated[float, typer.Option(metavar="N", help="Frames to take from each second of video.")] = 1.0,
    skim: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Check only the likeliest photos, and estimate what is missed."),
    ] = None,
) -> None:
    """Print the paths of the photos for which the answer is yes, likeliest first."""
    from ..engine import Engine
    from ..search import Search

    if null and as_json:
        raise InputError("-0 is for plain paths. Leave out -0 or --json.")
    question, inputs = (None, arguments) if program else (arguments[0], arguments[1:])
    # A bare word such as "dogs" is what to look for, even beside a folder of that name.
    if question and os.path.lexists(question) and not (inputs and question.isalpha()):
        raise InputError(f"{question} is a path. Put a question or description before it, or give --program.")
    with diverting_prints():
        job = Search(
            Engine(settings),
            inputs,
            question=question,
            program=read_text(program, "program") if program else None,
            top=top,
            skim=skim,
            exclude=exclude or (),
            fps=fps,
            once_a_file=not as_json,
            progress=not is_quiet(),
        )
    with contextlib.closing(iter(job)) as hits:
        while True:
            with diverting_prints():
                hit = next(hits, None)
            if hit is None:
                break
            _print(hit, _as_given(hit.path, inputs), as_json, null)
    _sum_up(job.coverage)
    if job.coverage.failed:
        raise typer.Exit(SOME_FAILED)


def _as_given(path: Path, inputs: list[str]) -> str:
    """Relative to the current folder if it was reached by a relative path, as find prints it."""
    starts = {Path.cwd(), *(Path(os.path.abspath(each)) for each in inputs if each.startswith(os.pardir))}
    relative = not all(map(os.path.isabs, inputs)) and any(map(path.is_relative_to, starts))
    shown = os.path.relpath(path) if relative else str(path)
    return os.path.join(os.curdir, shown) if shown.startswith("-") else shown  # or it would pass for a flag


def _print(hit: "Hit", path: str, as_json: bool, null: bool) -> None:
    result = hit.result
    if as_json:
        frame = {} if hit.time is None else {"time": hit.time, "reused": hit.reused}
        said = {"confidence": result.confidence, "explanation": result.explanation, "notes": result.notes}
        show_json({"path": path, **frame, **said})
        return
    if hit.time is not None:
        log.info("%s: yes at %s. --json gives every such frame.", path, clock(hit.time))
    if not null and ("\n" in path or "\r" in path):  # the next command would take it for two paths
        log.warning("The name %r has a line break, so it is printed with escapes. Use -0.", path)
        path = path.replace("\n", "\\n").replace("\r", "\\r")
    end = "\0" if null else "\n"
    if sys.stdout.isatty() or not hasattr(sys.stdout, "buffer"):
        print(harmless(path), end=end, flush=True)
    else:  # the name's own bytes, whatever their encoding
        sys.stdout.buffer.write(os.fsencode(path + end))
        sys.stdout.buffer.flush()


def _sum_up(coverage: "Coverage") -> None:
    counts = f"{coverage.yes:,} yes, {coverage.no:,} no, "
    counts += f"{len(coverage.unsure):,} unsure, {len(coverage.failed):,} failed"
    log.info("Checked %s of %s: %s.", f"{coverage.checked:,}", f"{coverage.total:,}", counts)
    if coverage.reused:
        log.info("Frames that barely changed and reused an answer: %s.", f"{coverage.reused:,}")
    if coverage.unsure:
        log.warning(
            "%s unsure, and so not printed. The first: %s", f"{len(coverage.unsure):,}", coverage.unsure[0]
        )
    if coverage.recall and coverage.yes:
        log.warning(
            "--skim can miss photos. By a random sample of the rest, it found about %.0f%% of the hits, "
            "and at least %.0f%% with 95%% confidence.",
            *(100 * share for share in coverage.recall),
        )
    elif coverage.recall:
        log.warning("--skim found nothing, so its recall is unknown. Leave it out to check every photo.")

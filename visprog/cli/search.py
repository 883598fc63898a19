"""`visprog search` and `visprog index`."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..batch import Cluster
from ..engine import Engine
from ..errors import InputError
from ..search import Coverage, Hit, Search, index_photos
from ..search.sheet import Sheet
from ..settings import Settings
from ..storage import read_text, write_atomic
from ..values import Box
from ..values.loading.video import clock
from .batch import Exclude, with_cluster
from .options import with_settings, with_some_settings
from .terminal import SOME_FAILED, diverting_prints, harmless, is_quiet, log, show, show_json

Fps = Annotated[float, typer.Option(metavar="N", help="Frames to take from each second of video.")]


@with_some_settings("plugins", "domain", "models", "options", "profile", "device", "precision", "quiet")
@with_cluster
def index(
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Folders, files, globs, manifests or -.")
    ],
    settings: Settings,
    cluster: Cluster | None,
    text: Annotated[bool, typer.Option("--text", help="Also read the words in each photo.")] = False,
    exclude: Exclude = None,
    fps: Fps = 1.0,
) -> None:
    """Look at every photo now, so that later questions take seconds. The same command resumes."""
    with diverting_prints():
        own = Engine(settings)
        done = index_photos(
            own, inputs, text=text, exclude=exclude or (), fps=fps, cluster=cluster, progress=not is_quiet()
        )
    stored = own.models.index
    counts = f"{done.added:,} added, {done.had:,} indexed already, {len(done.failed):,} failed"
    show(f"{done.total:,} {'photo' if done.total == 1 else 'photos'}: {counts}")
    log.info("The index takes %s MB, in %s.", f"{stored.size / 1e6:,.1f}", stored.database.path)
    if done.failed:
        raise typer.Exit(SOME_FAILED)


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
    like: Annotated[
        str | None,
        typer.Option(metavar="PHOTO[:X0,Y0,X1,Y1]", help="Find more of this object, with no question."),
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML contact sheet.")] = None,
    exclude: Exclude = None,
    fps: Fps = 1.0,
    skim: Annotated[
        float | None,
        typer.Option(metavar="PERCENT", help="Check only the likeliest photos, and estimate what is missed."),
    ] = None,
) -> None:
    """Print the paths of the photos for which the answer is yes, likeliest first."""
    if null and as_json:
        raise InputError("-0 is for plain paths. Leave out -0 or --json.")
    if report and report.suffix.lower() not in (".html", ".htm"):  # or a photo could be written over
        raise InputError(f"--report writes a web page, so its name must end in .html, unlike {report}.")
    question, inputs = (None, arguments) if program or like else (arguments[0], arguments[1:])
    # A bare word such as "dogs" is what to look for, even beside a folder of that name.
    if question and os.path.lexists(question) and not (inputs and question.isalpha()):
        raise InputError(f"{question} is a path. Put a question or description before it, or give --program.")
    with diverting_prints():
        job = Search(
            Engine(settings),
            inputs,
            question=question,
            program=read_text(program, "program") if program else None,
            like=_example(like) if like else None,
            top=top,
            skim=skim,
            exclude=exclude or (),
            fps=fps,
            once_a_file=not as_json,
            progress=not is_quiet(),
        )
    sheet, verdicts, unsure = Sheet(job), job.verdicts(), []
    next_hit = diverting_prints()(next)
    if report:
        write_atomic(report, sheet.html())  # so that a path that cannot be written is refused before the work
    try:
        while hit := next_hit(verdicts, None):
            path = _as_given(hit.path, inputs)
            if hit.verdict == "yes":
                _print(hit, path, as_json, null)
            else:
                when = "" if hit.time is None else f" at {clock(hit.time)}"
                unsure.append(f"{path}{when}: {hit.explanation}")
            if report:
                sheet.add(hit)
    finally:  # an interrupted search still shows what it found
        verdicts.close()
        if report:
            write_atomic(report, sheet.html())
    _sum_up(job.coverage, unsure)
    if job.coverage.failed:
        raise typer.Exit(SOME_FAILED)


def _example(given: str) -> tuple[str, Box | None]:
    number = r"\s*(-?\d+(?:\.\d*)?|-?\.\d+)\s*"
    if os.path.lexists(given) or not re.search(r":[\d\s.,-]+$", given):
        return given, None
    if not (match := re.fullmatch(f"(.+):{','.join([number] * 4)}", given, re.DOTALL)):
        raise InputError(f"--like takes four numbers after the photo, as in a.jpg:40,60,90,80, not {given}.")
    return match[1], Box(*map(float, match.groups()[1:]))


def _as_given(path: Path, inputs: list[str]) -> str:
    """Relative to the current folder if it was reached by a relative path, as find prints it."""
    starts = {Path.cwd(), *(Path(os.path.abspath(each)) for each in inputs if each.startswith(os.pardir))}
    relative = not all(map(os.path.isabs, inputs)) and any(map(path.is_relative_to, starts))
    shown = os.path.relpath(path) if relative else str(path)
    return os.path.join(os.curdir, shown) if shown.startswith("-") else shown  # or it would pass for a flag


def _print(hit: Hit, path: str, as_json: bool, null: bool) -> None:
    if as_json:
        frame = {} if hit.time is None else {"time": hit.time, "reused": hit.reused}
        said = {name: getattr(hit, name) for name in ("confidence", "explanation", "notes", "objects")}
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


def _sum_up(coverage: Coverage, unsure: list[str]) -> None:
    if unsure:
        log.warning("Unsure, and so not among the hits:\n  %s", "\n  ".join(unsure))
    log.info("%s", coverage)
    if coverage.reused:
        log.info("Frames that barely changed and reused an answer: %s.", f"{coverage.reused:,}")
    if coverage.recall and coverage.yes:
        log.warning(
            "--skim can miss photos. By a random sample of the rest, it found about %.0f%% of the hits, "
            "and at least %.0f%% with 95%% confidence.",
            *(100 * share for share in coverage.recall),
        )
    elif coverage.recall:
        log.warning("--skim found nothing, so its recall is unknown. Leave it out to check every photo.")

"""`visprog batch`."""

import json
import os
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..settings import Settings
from ..storage import read_text
from .failures import SOME_FAILED
from .options import with_settings
from .terminal import diverting_prints, is_quiet, log, show

_RAY = "Ray"


class Where(StrEnum):
    local = "local"
    ray = "ray"


@with_settings
def batch(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="[QUESTION] INPUT...",
            help="The question in quotes, then folders, images, videos, globs or manifests.",
        ),
    ],
    settings: Settings,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or this job's own to resume.")],
    program: Annotated[Path | None, typer.Option(metavar="FILE", help="Run this, with no planner.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Leave these inputs out.")] = None,
    fps: Annotated[float, typer.Option(metavar="N", help="Frames to take from each second of video.")] = 1.0,
    export: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the edited images alone, under their own names."),
    ] = None,
    keep_metadata: Annotated[
        bool, typer.Option("--keep-metadata", help="Keep date and place in the export.")
    ] = False,
    no_pictures: Annotated[
        bool, typer.Option("--no-pictures", help="Store none in traces or the gallery.")
    ] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run failed items again.")] = False,
    batch_size: Annotated[int, typer.Option(min=1, max=256, help="Images in one call to a model.")] = 8,
    engine: Annotated[Where, typer.Option(help="Where items run.", rich_help_panel=_RAY)] = Where.local,
    ray_address: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A running cluster.", rich_help_panel=_RAY)
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="How many; 2 by default.", rich_help_panel=_RAY)
    ] = None,
    gpus: Annotated[float | None, typer.Option(min=0, help="For each worker.", rich_help_panel=_RAY)] = None,
) -> None:
    """Plan once, and run over many images. The same command resumes."""
    from ..batch import Cluster, Folder, run_batch
    from ..batch.output.tables import SUMMARY
    from ..engine import Engine

    given = {"address": ray_address, "workers": workers, "gpus": gpus}
    options = {name: value for name, value in given.items() if value is not None}
    if options and engine is Where.local:
        raise InputError("--ray-address, --workers and --gpus are for Ray. Add --engine ray.")
    first, *rest = arguments
    asked = _is_question(first, expected=program is None)
    with diverting_prints():
        tally = run_batch(
            Engine(settings),
            rest if asked else arguments,
            out,
            question=first if asked else None,
            program=read_text(program, "program") if program else None,
            batch_size=batch_size,
            retry=retry_failed,
            cluster=Cluster(**options) if engine is Where.ray else None,  # type: ignore[arg-type]
            progress=not is_quiet(),
            exclude=exclude or (),
            fps=fps,
            export=export,
            keep_metadata=keep_metadata,
            pictures=not no_pictures,
        )
    folder = Folder(out)
    if tally.resumed:
        log.info("Resumed with %s already done.", f"{tally.resumed:,}")
    if tally.fallbacks:
        log.warning(
            "Fallback: %s of the items went directly to VQA, with no program.", f"{tally.fallbacks:,}"
        )
    if tally.failed:
        failed = next(row for row in folder.rows() if row["status"] == "error")
        log.warning("%s failed. The first, %s: %s", f"{tally.failed:,}", failed["id"], failed["error"])
    counts = f"{tally.ok:,} ok, {tally.unsure:,} unsure, {tally.failed:,} failed"
    show(f"{tally.total:,} {'item' if tally.total == 1 else 'items'}: {counts}")
    summary = json.loads(read_text(folder.path / SUMMARY, "summary"))
    for line in summary["text"]:
        show(line)
    if exported := summary["export"]:
        show(f"Exported {exported['images']:,} to {exported['folder']}.")
    for line in summary["warnings"]:
        show(line)
    show(folder.path / "index.html")
    if tally.failed:
        raise typer.Exit(SOME_FAILED)


def _is_question(text: str, expected: bool) -> bool:
    """A mistyped path must not be taken for a question, and a question may hold `?` or a slash."""
    if text == "-" or os.path.lexists(os.path.expanduser(text)):
        return False
    if text.rstrip().endswith("?"):
        return True
    suffix = os.path.splitext(text)[1][1:]
    measure = re.search(r"\s\d+\.\d\w*$", text)  # as in "taller than 7.5cm"
    like_a_file = "*" in text or (suffix.isalnum() and not suffix.isdigit() and not measure)
    return expected and not like_a_file and (" " in text.strip() or os.sep not in text)

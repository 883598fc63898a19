"""`visprog batch`."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..batch import Cluster, Folder, run_batch
from ..batch.output.tables import SUMMARY
from ..engine import Engine
from ..errors import InputError
from ..settings import Settings
from ..storage import read_text
from .options import option, with_flags, with_settings
from .terminal import SOME_FAILED, diverting_prints, is_quiet, log, show

_RAY = "Ray"
_RAY_FLAGS = {
    "where": Annotated[Literal["local", "ray"] | None, option(_RAY, "local, or ray.", "NAME", "--engine")],
    "ray_address": Annotated[str | None, option(_RAY, "A running cluster.", "ADDRESS")],
    "workers": Annotated[int | None, option(_RAY, "How many; 2 by default.", "N", min=1, max=10_000)],
    "gpus": Annotated[float | None, option(_RAY, "For each worker.", "N", min=0)],
}
Exclude = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Leave these inputs out.")]


def _cluster(where: str | None, ray_address: str | None, workers: int | None, gpus: float | None) -> Any:
    if where == "ray":
        return Cluster(ray_address, workers or Cluster.workers, gpus or Cluster.gpus)
    if (ray_address, workers, gpus) != (None, None, None):
        raise InputError("--ray-address, --workers and --gpus are for Ray. Add --engine ray.")
    return None


with_cluster = with_flags("cluster", _RAY_FLAGS, _cluster)


@with_settings
@with_cluster
def batch(
    context: typer.Context,
    settings: Settings,
    cluster: Cluster | None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or this job's own to resume.")],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[QUESTION] INPUT...",
            help="The question in quotes, then folders, images, videos, globs or manifests.",
        ),
    ] = None,
    program: Annotated[Path | None, typer.Option(metavar="FILE", help="Run this, with no planner.")] = None,
    exclude: Exclude = None,
    fps: Annotated[
        float | None,
        typer.Option(metavar="N", help="Frames to take from each second of video; 1 by default."),
    ] = None,
    per: Annotated[
        Literal["frame", "video"] | None,
        typer.Option(help="An item for each; by default video for an edit or a question about time."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the edits alone, under their inputs' names.")
    ] = None,
    keep_metadata: Annotated[
        bool | None,
        typer.Option("--keep-metadata/--strip-metadata", help="Keep date and place in the export."),
    ] = None,
    no_pictures: Annotated[
        bool, typer.Option("--no-pictures", help="Store none in traces or the gallery.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the results and exports of inputs that are gone.")
    ] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Run failed items again.")] = False,
    batch_size: Annotated[int, typer.Option(min=1, max=256, help="Images in one call to a model.")] = 8,
) -> None:
    """Plan once, and run over many images. The same command resumes, and so does --out alone."""
    arguments = arguments or []
    asked = bool(arguments) and _is_question(arguments[0], expected=program is None)
    if asked and program:
        raise InputError("Give a question or a program, not both.")
    flags = {
        "models" if name == "llm" else name for name, v in context.params.items() if v or type(v) is float
    }
    with diverting_prints():
        tally = run_batch(
            Engine(settings),
            arguments[asked:],
            out,
            question=arguments[0] if asked else None,
            program=read_text(program, "program") if program else None,
            batch_size=batch_size,
            retry=retry_failed,
            cluster=cluster,
            progress=not is_quiet(),
            exclude=exclude or (),
            fps=fps,
            per=per,
            export=export,
            keep_metadata=keep_metadata,
            pictures=False if no_pictures else None,
            prune=prune,
            flags=flags,
        )
    folder = Folder(out)
    if tally.resumed:
        log.info("Resumed with %s already done.", f"{tally.resumed:,}")
    if tally.fallbacks:
        log.warning(
            "Fallback: %s of the items went directly to VQA, with no program.", f"{tally.fallbacks:,}"
        )
    if tally.failed:
        failed = next(item for item in folder.items() if item.status == "error")
        log.warning("%s failed. The first, %s: %s", f"{tally.failed:,}", failed.id, failed.error)
    counts = f"{tally.ok:,} ok, {tally.unsure:,} unsure, {tally.failed:,} failed"
    show(f"{tally.total:,} {'item' if tally.total == 1 else 'items'}: {counts}")
    summary = json.loads(folder.file(SUMMARY).read_bytes())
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

"""`visprog batch` from start to end."""

import contextlib
import logging
import os
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ..engine import Engine
from ..errors import InputError, VisprogError
from ..language import format_step
from ..planner import checked_question
from .cluster import Cluster, work_on_ray
from .description import describe_engine
from .inputs.sources import Sources, find_items
from .items import Item
from .output.export import EXPORTED, check_export
from .output.folder import PROGRAM, Folder
from .output.opening import open_job, program_is_edited
from .output.records import image_paths, small_pictures
from .output.tables import write_outputs
from .plans import EDIT_TYPES, Plans, StoredPlan
from .runner import Tally, run_items
from .task import ProgramTask
from .upkeep import move_inputs, moved_from, refresh

log = logging.getLogger("visprog")

BATCH_SIZE = 8


def run_batch(
    engine: Engine,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    question: str | None = None,
    program: str | None = None,
    batch_size: int = BATCH_SIZE,
    retry: bool = False,
    cluster: Cluster | None = None,
    progress: bool = True,
    exclude: Sequence[str] = (),
    fps: float = 1.0,
    export: str | Path | None = None,
    keep_metadata: bool = False,
    pictures: bool = True,
) -> Tally:
    """Run a question or a program's text over folders, files, videos, globs and manifests, or resume that.

    With neither, each row of a manifest has its own question. With `cluster`, the items run on Ray.
    `export` is a folder for the edited images alone, which later runs and corrections keep up to date.
    """
    if question is not None and program is not None:
        raise InputError("Give a question or a program, not both.")
    question = None if question is None else checked_question(question)
    inputs, out = [inputs] if isinstance(inputs, str | Path) else inputs, Path(out).expanduser()
    exclude = [exclude] if isinstance(exclude, str) else exclude
    target = None if export is None else Path(export).expanduser()
    if target:
        check_export(target, out)
    elif keep_metadata:
        raise InputError("--keep-metadata is for the exported images. Add --export DIR.")
    sources = _without_export(find_items(inputs, out, exclude=exclude, fps=fps), Folder(out))
    items, steps = sources.items, None
    if program is not None:
        items, steps = _for_program(engine, program, items)
    elif question is None and not any(item.question for item in items):
        raise InputError("Give a question before the images, or --program, or a manifest with questions.")
    if cluster:
        cluster.check(engine)
    moved = moved_from(out, sources)
    description = {"question": question, "program": steps, "input folder": moved or sources.root}
    with small_pictures(engine), open_job(out, "batch", description | describe_engine(engine)) as folder:
        if moved:
            move_inputs(folder, moved, sources.root)
        plans = Plans(engine, folder, question, program)
        # The common question is planned before any image is read.
        first = next((item for item in items if item.images and not item.question), None)
        if first and (program or question):
            _show_program(folder, plans(first))
            alone = not any(item.question for item in items)
            if target and alone and engine.check(plans(first).program).type not in EDIT_TYPES:
                raise InputError("--export is for edits, but this program gives no image. Leave it out.")
        if target:
            _export_to(folder, target, keep_metadata)
        task = ProgramTask(engine, plans, batch_size, pictures)
        folder.keep(unfinished=True)
        try:
            refresh(folder, replace(sources, items=items), inputs, exclude, retry)
            worker = partial(work_on_ray, task=task, cluster=cluster) if cluster else task
            tally = run_items(folder, items, worker, progress=progress)
        except (VisprogError, KeyboardInterrupt, SystemExit):  # Ray turns SIGTERM into the last
            with contextlib.suppress(VisprogError):  # the first fault is the one to report
                write_outputs(folder)
            raise
        folder.keep(unfinished=False)
        write_outputs(folder)
    return tally


def _without_export(sources: Sources, folder: Folder) -> Sources:
    """An export may lie inside the input folder, and its images are no inputs."""
    try:
        target = folder.export_folder()
    except InputError:  # a new job
        return sources
    inside = cache(lambda place: target and Path(os.path.realpath(place)).is_relative_to(target))
    items = [
        i for i in sources.items if not (target and any(inside(os.path.dirname(p)) for p in image_paths(i)))
    ]
    if not items:
        raise InputError(f"The inputs are this job's own export, {target}. Choose another --out.")
    return replace(sources, items=items)


def _export_to(folder: Folder, target: Path, keep_metadata: bool) -> None:
    """Stored as a path from the job's folder, so that the two can be moved or copied together."""
    target = target.resolve()
    if (before := folder.export_folder()) not in (None, target):
        log.warning("The earlier export, %s, is no longer kept up to date.", before)
        folder.delete([EXPORTED])
    same_drive = target.anchor == folder.path.resolve().anchor
    stored = os.path.relpath(target, folder.path.resolve()) if same_drive else str(target)
    folder.keep(**{"export": stored, "keep metadata": keep_metadata})


def _for_program(engine: Engine, program: str, items: list[Item]) -> tuple[list[Item], list[str]]:
    """The items without their questions, and the program's steps, which comments and layout do not change."""
    compiled = engine.check(program)
    if compiled.inputs & {"left", "right"} and all(len(item.images) != 2 for item in items):
        raise InputError("The program is for two images. Give a manifest with the columns left and right.")
    engine.check(program, next((len(item.images) for item in items if item.images), None))
    if any(item.question for item in items):
        log.warning("The manifest's questions are ignored, since --program was given.")
        items = [replace(item, question=None) for item in items]
    return items, [*map(format_step, compiled.steps), compiled.result]


def _show_program(folder: Folder, stored: StoredPlan) -> None:
    """Keep the common program where a person can edit it, and never write over such an edit."""
    text, file = stored.program.strip().encode(errors="replace").decode(), folder.path / PROGRAM
    if not file.exists() or ("program" in folder.job["kept"] and not program_is_edited(folder)):
        folder.write({PROGRAM: f"{text}\n".encode()})
    folder.keep(program=text)
    if program_is_edited(folder):
        log.warning(
            "%s was edited, but the job keeps its program. Run the edit with --program and a new --out.", file
        )
    if stored.question:
        log.info("Program:\n%s", textwrap.indent(text, "    "))
    for note in stored.notes:
        if note not in stored.misfits:  # those have been said
            log.warning("%s", note)

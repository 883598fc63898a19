"""`visprog batch` from start to end."""

import contextlib
import logging
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..engine import Engine
from ..errors import InputError, VisprogError
from ..language import format_step
from ..planner import checked_question
from .cluster import Cluster, work_on_ray
from .description import describe_engine
from .inputs.sources import find_items
from .items import Item
from .output.folder import PROGRAM, Folder, open_job
from .output.records import PICTURE_SIZE
from .output.tables import write_outputs
from .plans import Plans
from .runner import Tally, run_items
from .task import ProgramTask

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
) -> Tally:
    """Run a question or a program's text over folders, files, globs and manifests, or resume that.

    With neither, each row of a manifest has its own question. With `cluster`, the items run on Ray.
    """
    if question is not None and program is not None:
        raise InputError("Give a question or a program, not both.")
    question = None if question is None else checked_question(question)
    sources = find_items([inputs] if isinstance(inputs, str | Path) else inputs, out)
    items, steps = sources.items, None
    if program is not None:
        items, steps = _for_program(engine, program, items)
    elif question is None and not any(item.question for item in items):
        raise InputError("Give a question before the images, or --program, or a manifest with questions.")
    if cluster:
        cluster.check(engine)
    description = {"question": question, "program": steps, "input folder": sources.root}
    with open_job(out, "batch", description | describe_engine(engine)) as folder:
        plans = Plans(engine, folder, question, program)
        _show_program(folder, plans, items)
        size, engine.picture_size = engine.picture_size, PICTURE_SIZE
        task = ProgramTask(engine, plans, batch_size)
        try:
            worker = partial(work_on_ray, task=task, cluster=cluster) if cluster else task
            tally = run_items(folder, items, worker, progress=progress, retry=retry)
        except (VisprogError, KeyboardInterrupt):
            with contextlib.suppress(VisprogError):  # the first fault is the one to report
                write_outputs(folder)
            raise
        finally:
            engine.picture_size = size
        write_outputs(folder)
    return tally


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


def _show_program(folder: Folder, plans: Plans, items: list[Item]) -> None:
    """Plan the common question before any image is read, and keep its program where a person can edit it."""
    common = next((item for item in items if item.images and not item.question), None)
    if common and (plans.fixed or plans.question):
        stored = plans(common)
        folder.write({PROGRAM: stored.program.strip().encode(errors="replace") + b"\n"})
        if stored.question:
            log.info("Program:\n%s", textwrap.indent(stored.program.strip(), "    "))
        for note in stored.notes:
            log.warning("%s", note)

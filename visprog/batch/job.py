"""`visprog batch` from start to end."""

import contextlib
import logging
import os
import shutil
import textwrap
import uuid
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..engine import Engine
from ..errors import InputError, VisprogError
from ..language import format_step
from ..planner import checked_question
from .cluster import Cluster
from .engines import changed_settings, check_same, describe_engine, engine_for, job_settings, mark_as_own
from .inputs.manifests import is_piped
from .inputs.reading import orientations
from .inputs.selection import exclusions
from .inputs.sources import FPS, NO_INPUTS, as_paths, checked_fps, input_root, sampled
from .items import Item, Row
from .output.export import check_export, choose_export, export_folder
from .output.tables import write_outputs
from .runner import OnItem, Tally, open_job, run_items
from .store.folder import Folder
from .store.spec import UNNAMED, Per, Spec, rebased, refusal
from .task import PLANS, Plans, ProgramTask, StoredPlan
from .upkeep import compare, has_moved, job_sources, moved, refresh, refuse_unrecorded_exclusions

log = logging.getLogger("visprog")

_PROGRAM = "program.txt"
_FIXED = {  # the parts of a spec that a later command may not change, as a refusal names them
    "program": "program",
    "question": "question",
    "exclude": "--exclude",
    "fps": "--fps",
    "per": "--per",
    "pictures": "choice of pictures (--no-pictures)",
}


def run_batch(
    engine: Engine,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    question: str | None = None,
    program: str | None = None,
    batch_size: int = 8,
    retry: bool = False,
    cluster: Cluster | None = None,
    progress: bool = True,
    exclude: Sequence[str] = (),
    fps: float | None = None,
    per: Per | None = None,
    export: str | Path | None = None,
    keep_metadata: bool | None = None,
    pictures: bool | None = None,
    prune: bool = False,
    on_item: OnItem | None = None,
    first: Sequence[str] = (),
    flags: Collection[str] | None = None,
) -> Tally:
    """Run a question or a program's text over folders, files, videos, globs and manifests, or resume that.

    With neither, each row of a manifest has its own question; with both, the question is only the title.
    On a resume, what is left out keeps its value, the inputs too. `on_item` is told how many of how many
    are done, and stops the run by returning True. The items whose ids are in `first` run before the others.
    `flags` names the settings that a command line gave.
    """
    folder, named = Folder(out), as_paths(inputs)
    before = folder.spec if folder.exists else None
    resumed = before if folder.begun else None
    if resumed and resumed.kind != "batch":
        raise InputError(refusal(folder.path, "command", resumed.kind, "batch", "Run visprog eval"))
    # What was asked may be why a job failed before its first item, so a whole new command replaces that.
    afresh = bool(before and not resumed and named and folder.database.fact("failed"))
    if before and not afresh:
        given = flags if flags is not None else changed_settings(engine.settings) if named else ()
        engine = engine_for(folder, engine, given=given, own_plugins=flags is not None)
    asked = {
        "question": None if question is None else checked_question(question),
        "program": None if program is None else _steps(engine, program),
        "exclude": exclusions(exclude) if exclude else None,
        "fps": None if fps is None else checked_fps(fps),
        "per": per,
        "pictures": pictures,
        "keep_metadata": keep_metadata,
    }
    asked = {name: value for name, value in asked.items() if value is not None}
    spec = _resumed(folder, resumed, asked, prune) if resumed else _started(before, asked, afresh)
    spec = _with_inputs(spec, named, bool(resumed))
    named = named or spec.input_paths
    target = Path(export).expanduser().resolve() if export else None
    if target := target or (_moved_export(folder, spec) if resumed else None):
        check_export(folder, target)
        spec = spec.changed(export=str(target))
    elif spec.keep_metadata and not spec.export:
        raise InputError("--keep-metadata is for the exported images. Add --export DIR.")
    sources = job_sources(folder, spec, named)
    program = program or (folder.program if spec.program else None)
    items = _for_program(engine, program, sources.items) if program else sources.items
    if not (program or spec.question or resumed or any(item.question for item in items)):
        raise InputError("Give a question before the images, or --program, or a manifest with questions.")
    if cluster:
        cluster.check(engine)
    if resumed and spec.root != resumed.root and not has_moved(folder, sources):
        raise InputError(refusal(folder.path, "input folder", resumed.root, spec.root, "Give the same one"))
    description = describe_engine(engine)
    spec = spec.changed(description=check_same(folder, description, engine) if resumed else description)
    if before and not before.token and not exclude:
        refuse_unrecorded_exclusions(folder, spec, items)
    with open_job(folder, before):
        _store(folder, engine, spec, target, program)
        with _reporting(folder):
            plans = Plans(engine, folder, spec.question, program)
            items = _planned(folder, plans, items, exporting=bool(export))
            folder.keep("passed over", list(sources.selection.passed_over.values()))
            refresh(folder, items, compare(folder, items, named, retry), prune)
            rank = {name: n for n, name in enumerate(first)}
            items.sort(key=lambda item: rank.get(item.id, len(rank)))
            task = ProgramTask(engine, plans, batch_size, spec.pictures)
            worker = partial(task.work_on_ray, cluster) if cluster else task
            tally = run_items(folder, items, worker, progress=progress, on_item=on_item)
            folder.keep("unfinished", tally.stopped)
            del items, sources  # their memory then serves for writing the outputs
    return tally


@contextlib.contextmanager
def _reporting(folder: Folder) -> Iterator[None]:
    """Write the outputs after the block, also if the run fails or is stopped."""
    try:
        yield
    except (VisprogError, KeyboardInterrupt, SystemExit) as error:  # Ray turns SIGTERM into the last
        with contextlib.suppress(VisprogError):  # the first fault is the one to report
            folder.keep("failed", isinstance(error, VisprogError))
            if folder.begun:
                write_outputs(folder)
        raise
    write_outputs(folder)


def _started(before: Spec | None, asked: Row, afresh: bool) -> Spec:
    """A job that finished no item gives way to what is asked. Its exclusions stay, even for another task."""
    if before is None:
        return Spec(**asked)
    task = asked.get("question"), asked.get("program")
    if afresh or before.kind != "batch" or (any(task) and task != (before.question, before.program)):
        before = Spec(exclude=before.exclude)
    return before.changed(**asked)


def _resumed(folder: Folder, before: Spec, asked: Row, prune: bool) -> Spec:
    """What is left off keeps its value."""
    free = {"fps"} if before.fps is None else set()
    if not any(item.time is not None or item.source.is_video for item in folder.items(gone=True)):
        free |= {"fps", "per"}
    if "exclude" in asked:
        then, now = ({whole or p for p, whole in each.items()} for each in (before.exclude, asked["exclude"]))
        if then == now or asked["exclude"].keys() == before.exclude.keys():
            del asked["exclude"]
        elif not before.token or (prune and then <= now):  # an older format did not record it
            free.add("exclude")
    for name, words in _FIXED.items():
        if name in asked.keys() - free and asked[name] != (was := getattr(before, name)):
            was, wanted = (list(each) if name == "exclude" else each for each in (was, asked[name]))
            fix = "Leave it out (or add --prune to exclude more)" if name == "exclude" else "Leave it out"
            raise InputError(refusal(folder.path, words, was, wanted, fix))
    return before.changed(**asked)


def _with_inputs(spec: Spec, named: list[str], begun: bool) -> Spec:
    """With this command's inputs among its own."""
    if not named:
        if not spec.input_paths:
            raise InputError(NO_INPUTS)
        if not os.path.isdir(spec.root):
            raise InputError(f"The input folder {spec.root} is gone. Name the folder that it has moved to.")
        return spec
    root = spec.root if begun and {*map(os.path.abspath, named)} <= {*spec.input_paths} else input_root(named)
    names = {UNNAMED if is_piped(each) else os.path.abspath(each).removeprefix(root) for each in named}
    exclude = spec.exclude
    if begun:  # an exclusion that was written as a path moves with the folder
        names.update(spec.inputs)
        exclude = {pattern: whole and rebased(whole, spec.root, root) for pattern, whole in exclude.items()}
    return spec.changed(root=root, inputs=tuple(sorted(names)), exclude=exclude)


def _moved_export(folder: Folder, spec: Spec) -> Path | None:
    """An export within the input folder moves with it."""
    if not (before := export_folder(folder)):
        return None
    now = Path(rebased(str(before), os.path.realpath(folder.spec.root), os.path.realpath(spec.root)))
    return now if now != before and now.is_dir() else None


def _store(folder: Folder, engine: Engine, spec: Spec, target: Path | None, program: str | None) -> None:
    spec = spec.changed(token=spec.token or uuid.uuid4().hex, fps=spec.fps or FPS)
    if not folder.exists:
        folder.set_spec(spec)
    before, earlier = folder.spec, export_folder(folder)
    spec = spec.changed(settings=job_settings(folder, engine.settings))
    with folder.transaction():
        if not folder.begun:  # the plans may be those of another question or model
            shutil.rmtree(folder.file(PLANS), ignore_errors=True)
            folder.delete([] if _program_is_edited(folder) else [_PROGRAM])
            folder.keep("program", (program or "").strip())
        elif before.root != spec.root:
            log.info("The input folder has moved from %s to %s.", before.root, spec.root)
            for item in folder.items(gone=True):
                folder.database.items.put(moved(item, before.root, spec.root))
        for item in () if before.token else folder.items():  # an older format did not record these
            folder.amend(item.id, orientations=orientations(item.source))
        if target:
            choose_export(folder, target)
        folder.set_spec(spec)
    mark_as_own(spec, engine.settings)
    if target and earlier and earlier != target and earlier.is_dir():
        log.warning("The earlier export, %s, is no longer kept up to date.", earlier)


def _planned(folder: Folder, plans: Plans, items: list[Item], exporting: bool) -> list[Item]:
    """Plan the common question before any image is read, and divide the videos that run frame by frame."""
    spec, engine = folder.spec, plans.engine
    first = next((item for item in items if item.images and not item.question), None)
    if first and (spec.program or spec.question):
        _show_program(folder, plans(first))
        alone = not any(item.question for item in items)
        if exporting and alone and not engine.check(plans(first).program).edit:
            raise InputError("--export is for edits, but this program gives no image. Leave it out.")

    def by_frame(video: Item) -> bool:
        if spec.per:
            return spec.per == "frame"
        with contextlib.suppress(InputError):  # its item will fail, and say why
            return not engine.needs_video(engine.check(plans(video).program, 1))
        return False

    video = next((item for item in items if item.is_video), None)
    if video and not spec.per and not any(item.question for item in items):
        folder.set_spec(spec.changed(per="frame" if by_frame(video) else "video"))
    return sampled(items, spec.fps or FPS, by_frame)


def _steps(engine: Engine, program: str) -> tuple[str, ...]:
    compiled = engine.check(program)
    return (*map(format_step, compiled.steps), compiled.result)


def _for_program(engine: Engine, program: str, items: list[Item]) -> list[Item]:
    """The items without their questions."""
    sizes = {len(item.images) for item in items}
    if sizes and 2 not in sizes and engine.check(program).inputs & {"left", "right"}:
        raise InputError("The program is for two images. Give a manifest with the columns left and right.")
    engine.check(program, next((len(item.images) for item in items if item.images), None))
    if any(item.question for item in items):
        log.warning("The manifest's questions are ignored, since --program was given.")
        return [replace(item, question=None) for item in items]
    return items


def _show_program(folder: Folder, stored: StoredPlan) -> None:
    """Keep the common program where a person can edit it, and never write over such an edit."""
    text = folder.program or stored.program.strip()
    folder.keep("program", text)
    if not folder.file(_PROGRAM).exists():
        folder.write({_PROGRAM: f"{text}\n".encode(errors="replace")})
    elif _program_is_edited(folder):
        warning = "%s was edited, but the job keeps its program. Run the edit with --program and a new --out."
        log.warning(warning, folder.path / _PROGRAM)
    if stored.record:
        log.info("Program:\n%s", textwrap.indent(text, "    "))
    for note in stored.notes:
        if not (stored.record and note in stored.record.misfits):  # those have been said
            log.warning("%s", note)


def _program_is_edited(folder: Folder) -> bool:
    file = folder.file(_PROGRAM)
    return file.is_file() and file.read_bytes().strip() != folder.program.encode(errors="replace")

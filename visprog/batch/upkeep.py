"""Keeps a batch's items true to input files that have changed, gone or moved since the last run."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from ..errors import InputError
from .inputs.manifests import is_piped
from .inputs.selection import Selection
from .inputs.sources import FPS, Sources, find_files, is_there, require_items, sampled
from .items import Item
from .output.coco import orientations
from .output.export import export_folder, release
from .output.sentences import listed
from .stamps import content_of, restamp, same_content
from .store.database import DATABASE
from .store.folder import JOB, RESULTS, Folder
from .store.item import StoredItem, trace_name
from .store.migration import looks_the_same
from .store.spec import UNNAMED, Spec, rebased

log = logging.getLogger("visprog")

_COMPARED = 20  # files that show whether a folder is the one that was run before


@dataclass
class Changes:
    """How the inputs differ from a job's items, by id."""

    new: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    again: list[str] = field(default_factory=list)  # their files are the same, but their results will not do
    amended: dict[str, dict[str, object]] = field(
        default_factory=dict
    )  # their files were touched, or are back


def outdated(folder: Folder) -> Changes:
    """What a resume would find. It loads no model and changes nothing."""
    spec = folder.spec
    try:
        sources = job_sources(folder, spec, spec.input_paths, quiet=True)
    except InputError:  # they cannot be listed, but each item's own files can still be compared
        return compare(folder, spec, [], [])
    frames = {item.images[0] for item in folder.items(gone=True) if item.time is not None}
    by_frame = (lambda item: spec.per == "frame" or item.paths[0] in frames) if spec.fps else lambda _: False
    return compare(folder, spec, sampled(sources.items, spec.fps or FPS, by_frame), spec.input_paths)


def job_sources(folder: Folder, spec: Spec, inputs: Sequence[str], quiet: bool = False) -> Sources:
    """The files that `inputs` name, with videos whole. The job's export may lie among them, and is no input.

    Once a job has begun, its inputs may all be gone.
    """
    begun, selection = folder.begun, Selection(spec.root, spec.exclude)
    exports = [spec.export, export_folder(folder) if folder.exists else None]
    known = set(folder.spec.input_paths if begun else ())
    there = [each for each in inputs if os.path.abspath(each) not in known or is_there(each)]
    items = find_files(there, selection, [folder.path, *(e for e in exports if e and os.path.isabs(e))])
    if not quiet:
        selection.report(aloud=not items)
    if not (inputs and known.issuperset(map(os.path.abspath, inputs)) and os.path.isdir(spec.root)):
        require_items(items, inputs, folder.path)
    return Sources(spec.root, items, selection.passed_over)


def refuse_unrecorded_exclusions(folder: Folder, items: Sequence[Item]) -> None:
    """An older format did not keep --exclude. Files that its last run passed by are a sign of one."""
    ran = max(path.stat().st_mtime for path in map(folder.file, (JOB, RESULTS, DATABASE)) if path.exists())
    known = {item.id for item in folder.items(gone=True)}
    unknown = (item for item in items if item.id not in known and not item.is_video)
    if left := [
        i.id for i in unknown if any(os.path.isfile(p) and os.path.getmtime(p) < ran for p in i.paths)
    ]:
        raise InputError(
            f"An earlier visprog ran {folder.path} without {listed(left)}, and did not record why. "
            'Give its --exclude once more, or --exclude "" to run and export every file.'
        )


def has_moved(folder: Folder, sources: Sources) -> bool:
    """Whether most of the job's files are in this other folder, or all are gone along with their own."""
    before, here = folder.spec.root, {path for item in sources.items for path in item.paths}
    moved = (_moved(item, before, sources.root) for item in folder.items() if item.status != "error")
    same = [
        all(map(os.path.isfile, item.images)) and _stamps_if_unchanged(folder, item, moved=True) is not None
        for item in islice((item for item in moved if here.issuperset(item.images)), _COMPARED)
    ]
    return sum(same) > len(same) / 2 if same else not os.path.exists(before)


def move_inputs(folder: Folder, before: str, root: str) -> None:
    log.info("The input folder has moved from %s to %s.", before, root)
    for item in folder.items(gone=True):
        folder.amend(item.id, images=_moved(item, before, root).images)


def compare(
    folder: Folder, spec: Spec, items: Sequence[Item], inputs: Sequence[str], retry: bool = False
) -> Changes:
    """`items` are what `inputs` name now. An item that they do not name may be another command's."""
    by_id, scope, changes = {item.id: item for item in items}, _Scope(spec, inputs), Changes()
    rounds = {0, *folder.rounds}
    for stored in folder.items(gone=True):
        item = by_id.pop(stored.id, None)
        if not item and (stored.gone or scope.has_lost(stored)):
            changes.gone += [] if stored.gone else [stored.id]
        elif item and stored.images != item.paths:
            continue  # the runner refuses that
        elif (stamps := _stamps_if_unchanged(folder, stored)) is None:
            changes.changed.append(stored.id)
        elif (
            item
            and not stored.is_reviewed
            and (stored.round not in rounds or _is_broken(folder, stored, retry))
        ):
            changes.again.append(stored.id)
        elif stored.gone or stamps != stored.stamps or not spec.token:
            turned = stored.orientations or orientations(stored.source)
            changes.amended[stored.id] = {"stamps": stamps, "gone": False, "orientations": turned}
    changes.new = list(by_id)
    return changes


def refresh(folder: Folder, items: Sequence[Item], changes: Changes) -> None:
    """Make way for the items that must run again, and mark those whose inputs are gone."""
    by_id, kept = {item.id: item for item in items}, []
    changed = [name for name in changes.changed if name in by_id]
    failed = [name for name in changes.gone if folder.item(name).status == "error"]
    with folder.transaction():
        for name, fields in changes.amended.items():
            folder.amend(name, **fields)
        for name in changes.gone:
            folder.amend(name, gone=True)
    for name in changed:
        if (stored := folder.item(name)).gone:
            release(folder, stored)
        kept += [name] if stored.is_reviewed or stored.output else []
    for name in (*changed, *changes.again, *failed):
        folder.remove(name)
    if changed:
        log.info("Changed, so run again: %s.", listed(changed))
    if changes.gone:
        log.info("No longer among the inputs: %s.", listed(changes.gone))
    if kept:
        log.warning(
            "The edit or review of %s no longer applies. It is kept in %s, and returns with its file.",
            listed(kept),
            folder.path / "history",
        )
    earlier = {name for (name,) in folder.database.select("SELECT DISTINCT id FROM history")}
    for item in (by_id[name] for name in (*changes.new, *changed) if name in earlier):
        _bring_back(folder, item)


class _Scope:
    """Tells an item that has left the inputs from one that only this command does not name."""

    def __init__(self, spec: Spec, inputs: Sequence[str]) -> None:
        inputs = [os.path.abspath(each) for each in inputs if not is_piped(each)]
        self.whole = bool(inputs) and UNNAMED not in spec.inputs and {*spec.input_paths} <= {*inputs}
        self.excludes = Selection(spec.root, spec.exclude).excludes
        self.folders = tuple(os.path.join(path, "") for path in inputs if os.path.isdir(path))

    def has_lost(self, item: StoredItem) -> bool:
        try:
            for path in item.images:
                os.stat(path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return True
        except OSError:  # a drive or a folder that cannot be read just now
            return False
        return self.whole or any(path.startswith(self.folders) or self.excludes(path) for path in item.images)


def _moved(item: StoredItem, before: str, root: str) -> StoredItem:
    return item.changed(images=[rebased(path, before, root) for path in item.images])


def _stamps_if_unchanged(folder: Folder, item: StoredItem, moved: bool = False) -> list[str | None] | None:
    """A file that cannot be read now counts as unchanged, so that an absent drive costs no result."""
    before = item.stamps or [None] * len(item.images)
    now = [restamp(path, earlier) for path, earlier in zip(item.images, before, strict=True)]
    if item.stamps is None:
        return now if looks_the_same(item, folder.file(trace_name(item.id)), moved) else None
    return now if all(map(same_content, before, now)) else None


def _is_broken(folder: Folder, item: StoredItem, retry: bool) -> bool:
    """A power cut can leave a new file empty. With `retry`, a failed item and a missing edit count too."""
    if retry and (
        item.status == "error" or not all(folder.file(item.kept_at(e.file)).exists() for e in item.edits)
    ):
        return True
    return any(
        os.path.isfile(path) and not os.path.getsize(path) for path in map(folder.file, item.files[:2])
    )


def _bring_back(folder: Folder, item: Item) -> None:
    """Give an item its last result back, if its files are again what that was about."""
    stamps = [restamp(path, None) for path in item.paths]
    for stored in folder.history(item.id, " ".join(map(content_of, stamps)))[:1] if all(stamps) else ():
        if stored.status != "error" and item.question in (None, stored.question):
            folder.add(stored.changed(images=item.paths, stamps=stamps, gone=False), {})
            log.info("%s is back, with its earlier result.", item.id)

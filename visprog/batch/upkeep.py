"""Keeps a batch's items true to input files that have changed, gone or moved since the last run."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..errors import InputError
from .inputs.manifests import is_piped
from .inputs.selection import Selection
from .inputs.sources import Sources, is_there, sampled
from .items import Item
from .output.export import export_folder, prune_export
from .output.summary import listed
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
    stamps: dict[str, list[str | None]] = field(default_factory=dict)  # of files touched, or back


def outdated(folder: Folder) -> Changes:
    """What a resume would find. It loads no model and changes nothing."""
    spec, frames = folder.spec, {item.images[0] for item in folder.items(gone=True) if item.time is not None}
    try:
        items = job_sources(folder, spec, spec.input_paths, quiet=True).items
    except InputError:  # they cannot be listed, but each item's own files can still be compared
        return compare(folder, [], [])
    if spec.fps:
        items = sampled(items, spec.fps, lambda video: spec.per == "frame" or video.paths[0] in frames)
    return compare(folder, items, spec.input_paths)


def job_sources(folder: Folder, spec: Spec, inputs: Sequence[str], quiet: bool = False) -> Sources:
    """The job's exports may lie among its inputs, and are none. After its start, all may be gone."""
    exports = {spec.export, export_folder(folder) if folder.exists else None}
    earlier = set(folder.database.fact("exports", []) if folder.exists else ()) - set(map(str, exports))
    known = set(folder.spec.input_paths if folder.begun else ())
    there = [each for each in inputs if os.path.abspath(each) not in known or is_there(each)]
    outputs = [folder.path, *(each for each in (*exports, *earlier) if each and os.path.isabs(each))]
    sources = Sources(there, Selection(spec.root, spec.exclude), outputs)
    for path in earlier:
        if os.path.isdir(path) and Path(path).is_relative_to(os.path.realpath(spec.root)):
            sources.selection.pass_over("an earlier export", path)
    if not quiet:
        sources.selection.report(aloud=not sources.items)
    if not (inputs and known.issuperset(map(os.path.abspath, inputs)) and os.path.isdir(spec.root)):
        sources.require_items(inputs)
    return sources


def refuse_unrecorded_exclusions(folder: Folder, spec: Spec, items: Sequence[Item]) -> None:
    """An older format did not keep --exclude. Files that its last run passed by are a sign of one.

    A file's time says whether it was there then, unless copying has since given every file a new time.
    """
    if not (spec.export or any(item.is_edit for item in folder.items())):  # an edit may be exported later
        return
    ran = max(path.stat().st_mtime for path in map(folder.file, (JOB, RESULTS, DATABASE)) if path.exists())
    known = {path for item in folder.items(gone=True) for path in item.images}
    ids = {item.id for item in folder.items(gone=True)}
    files = [(item.id, path) for item in items for path in item.paths if os.path.isfile(path)]
    newer = {path for _, path in files if os.path.getmtime(path) > ran}
    unknown = [(name, path) for name, path in files if name not in ids and path not in known]
    copied = spec.export and bool(newer - {path for _, path in unknown})
    if left := [name for name, path in unknown if copied or path not in newer]:
        raise InputError(
            f"An earlier visprog ran {folder.path} without {listed(left)}, and did not record why. "
            'Give its --exclude once more, or --exclude "" to run and export every file.'
        )


def has_moved(folder: Folder, sources: Sources) -> bool:
    """Whether most of the job's files are in this other folder, or all are gone along with their own."""
    before, here = folder.spec.root, {path for item in sources.items for path in item.paths}
    items = (moved(item, before, sources.root) for item in folder.items() if item.status != "error")
    same = [
        all(map(os.path.isfile, item.images)) and _stamps_if_unchanged(folder, item, True) is not None
        for item in islice((item for item in items if here.issuperset(item.images)), _COMPARED)
    ]
    return sum(same) > len(same) / 2 if same else not os.path.exists(before)


def moved(item: StoredItem, before: str, root: str) -> StoredItem:
    return item.changed(images=[rebased(path, before, root) for path in item.images])


def compare(folder: Folder, items: Sequence[Item], inputs: Sequence[str], retry: bool = False) -> Changes:
    """`items` are what `inputs` name now."""
    spec, by_id, changes = folder.spec, {item.id: item for item in items}, Changes()
    has_left, rounds = _has_left(spec, inputs), {0, *folder.rounds}
    for stored in folder.items(gone=True):
        item = by_id.pop(stored.id, None)
        asked = item.question if item and not spec.program else None
        if not item and (stored.gone or any(map(has_left, stored.images or [""]))):
            changes.gone += [] if stored.gone else [stored.id]
        elif item and (stored.images != item.paths or asked not in (None, stored.question)):
            raise InputError(
                f"Cannot resume {folder.path}: the id {item.id} had another image or question before. "
                "Give the same input, or choose another --out."
            )
        elif (stamps := _stamps_if_unchanged(folder, stored)) is None:
            changes.changed.append(stored.id)
        elif item and not stored.is_reviewed and _must_run_again(folder, stored, rounds, retry):
            changes.again.append(stored.id)
        elif stored.gone or stamps != stored.stamps:
            changes.stamps[stored.id] = stamps
    changes.new = list(by_id)
    return changes


def refresh(folder: Folder, items: Sequence[Item], changes: Changes, prune: bool) -> None:
    """Make way for the items that must run again. Mark those whose inputs are gone, or `prune` them."""
    by_id = {item.id: item for item in items}
    changed = [name for name in changes.changed if name in by_id]
    kept = [each.id for each in map(folder.item, changed) if each.is_reviewed or each.output]
    with folder.transaction():
        folder.keep("expected", len(items))
        if changes.new or changes.changed or changes.gone or changes.again:
            folder.keep("unfinished", True)
            folder.delete(["audit.html"])
        for name, stamps in changes.stamps.items():
            folder.amend(name, stamps=stamps, gone=False)
        for name in changes.gone:
            folder.amend(name, gone=True)
    for name in (*changed, *changes.again, *(n for n in changes.gone if folder.item(n).status == "error")):
        folder.remove(name)
    if changed:
        log.info("Changed, so run again: %s.", listed(changed))
    if changes.gone:
        log.info("No longer among the inputs: %s.", listed(changes.gone))
    if kept:
        warning = "The edit or review of %s no longer applies. It is kept in %s, and returns with its file."
        log.warning(warning, listed(kept), folder.path / "history")
    waiting = {*changes.new, *changed}
    for name in dict.fromkeys(each.id for each in folder.database.history if each.id in waiting):
        _bring_back(folder, by_id[name])
    if prune:
        prune_export(folder)
        if pruned := folder.prune():
            log.info("Deleted the results of %s.", listed(pruned))


def _has_left(spec: Spec, inputs: Sequence[str]) -> Callable[[str], bool]:
    """Tells a file that has left the job's inputs from one that only this command does not name."""
    inputs = [os.path.abspath(each) for each in inputs if not is_piped(each)]
    all_named = bool(inputs) and UNNAMED not in spec.inputs and {*spec.input_paths} <= {*inputs}
    folders = tuple(os.path.join(path, "") for path in inputs if os.path.isdir(path))
    selection = Selection(spec.root, spec.exclude)

    def has_left(path: str) -> bool:
        try:
            os.stat(path)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return True
        except OSError:  # a drive or a folder that cannot be read just now
            return False
        return all_named or path.startswith(folders) or selection.excludes(path)

    return has_left


def _stamps_if_unchanged(folder: Folder, item: StoredItem, moved: bool = False) -> list[str | None] | None:
    """A file that cannot be read now counts as unchanged, so that an absent drive costs no result."""
    before = item.stamps or [None] * len(item.images)
    now = [restamp(path, earlier) for path, earlier in zip(item.images, before, strict=True)]
    if item.stamps is None:
        return now if looks_the_same(item, folder.file(trace_name(item.id)), moved) else None
    return now if all(map(same_content, before, now)) else None


def _must_run_again(folder: Folder, item: StoredItem, rounds: set[int], retry: bool) -> bool:
    """Its learning was undone, or a power cut left a file empty. With `retry`: it failed or lost an edit."""
    if item.round not in rounds or item.unavailable:  # what was not installed may be by now
        return True
    if retry and (item.status == "error" or not all(folder.file(e.file).exists() for e in item.edits)):
        return True
    return any(path.is_file() and not path.stat().st_size for path in map(folder.file, item.files[:2]))


def _bring_back(folder: Folder, item: Item) -> None:
    """Give an item its last result back, if its files are again what that was about."""
    stamps = [restamp(path, None) for path in item.paths]
    earlier = folder.database.history.find(" ".join([item.id, *map(content_of, stamps)]))
    for stored in earlier[:1] if all(stamps) else ():
        if stored.status != "error" and item.question in (None, stored.question):
            folder.add(stored.changed(images=item.paths, stamps=stamps, gone=False), {})
            log.info("%s is back, with its earlier result.", item.id)

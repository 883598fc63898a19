"""A person's review of a batch: accepting items, correcting them, and taking that back."""

import contextlib
import logging
import threading
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..engine import Engine, Result
from ..errors import InputError, VisprogError
from ..trace import PlainValue, Trace, load_trace
from .engines import engine_for
from .inputs.reading import open_item
from .items import Row
from .output.export import allow_again
from .output.found import found_fields, nearest_steps
from .output.records import Record, make_record, reused
from .output.tables import write_outputs
from .stamps import digest_of, first_changed
from .store.folder import Folder
from .store.item import FoundObject, StoredItem, trace_name

log = logging.getLogger("visprog")

_AT_ONCE = 500  # items, whose outputs take no time to write
_PAUSE_SECONDS = 3
_DIFFERS = "When it was run again to be corrected, it gave other boxes than at first."
_timers: dict[Path, threading.Timer] = {}


def urgency(item: StoredItem) -> tuple[bool, bool, bool, float]:
    """The order of review: what is held back, the least confident, the failed, then the reviewed."""
    waiting = bool(item.held)
    settled = (item.is_reviewed or item.gone) and not waiting
    return settled, item.status == "error", not waiting, item.confidence or 0.0


class Review:
    """Changes the items of a batch, also while it runs. Any thread may use one, and only `open` runs a model.

    Each change is a transaction, and gives the item's new row. Given the `version` that the person saw, a
    change to any other raises Stale. The outputs follow at once, or in a large folder after a pause.
    """

    def __init__(self, folder: Folder | str | Path) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        if self.folder.kind != "batch":
            raise InputError(f"{self.folder.path} is an evaluation, whose answers must stay the models' own.")

    def rows(self) -> list[Row]:
        """In the order of review."""
        return [_row(item) for item in sorted(self.folder.items(gone=True), key=urgency)]

    def open(self, item_id: str, engine: Engine) -> tuple[Result, str]:
        """The item as a live Result to `rerun` or `undo`, on the job's own settings; and its version."""
        version = self.folder.item(item_id).version
        return reopen(self.folder, item_id, engine_for(self.folder, engine, item_id)), version

    def accept(
        self, item_id: str, version: str | None = None, accepted: bool = True, seen: Result | None = None
    ) -> Row:
        """Mark the item as right, or withdraw that. If the person has `seen` a run of it, that is kept."""
        item = self.folder.item(item_id, version)
        if accepted and item.status == "error":
            raise InputError(f"The item {item_id} failed, so it has no answer to accept.")
        if accepted and seen and seen.answer != item.answer:
            raise InputError(
                f"The batch's answer is {item.answer}, not this run's. Save a correction instead."
            )
        record = self._unlike_stored(item, seen) if accepted and seen else None
        with self._changing(item):
            if record:
                item = self.folder.replace(item, record.item, record.files)
            item = self.folder.amend(item_id, accepted=accepted, reviewed=_now())
            if accepted:
                allow_again(self.folder, item_id)
            elif not item.corrected and item.round not in (0, *self.folder.rounds):
                item = self.folder.replace(item, own_result(self.folder, item) or item)
        return _row(item)

    def save(self, item_id: str, result: Result, version: str | None = None) -> Row:
        """Make a corrected run the item's own. A run with every correction undone takes them back."""
        if result.status == "error":
            raise InputError(f"This run failed, so it is not saved over the item's answer. {result.error}")
        item = self.folder.item(item_id, version)
        record = self._record(item, result)
        if not record.item.corrected:
            if not item.corrected:
                raise InputError("Nothing in this run was corrected, so there is nothing to save.")
            if own_result(self.folder, item):
                return self.revert(item_id, item.version)
        shared = reused(result, item.source)
        frames = [(each, self._record(each, shared, item.id)) for each in self._reusing(item)]
        with self._changing(item):
            saved = self.folder.replace(item, record.item, record.files)
            for frame, each in frames:
                self.folder.replace(frame, each.item, each.files)
        return _row(saved)

    def revert(self, item_id: str, version: str | None = None) -> Row:
        """Take back every saved correction, so that the item is again what the models made of it."""
        item = self.folder.item(item_id, version)
        if not item.corrected:
            raise InputError(f"The item {item_id} has no correction to take back.")
        with self._changing(item):
            for each in (item, *(frame for frame in self._reusing(item) if frame.corrected)):
                own, files = own_result(self.folder, each), None
                if not own:
                    record = self._first_of_format_1(each)
                    own, files = record.item, record.files
                self.folder.replace(each, own.changed(taken_back=True, reviewed=_now()), files)
        return _row(self.folder.item(item_id))

    def unrevert(self, item_id: str, version: str | None = None) -> Row:
        """Put back the corrections that `revert` took."""
        item = self.folder.item(item_id, version)
        if not item.taken_back:
            raise InputError(f"No correction of {item_id} was taken back.")
        with self._changing(item):
            for each in (item, *(frame for frame in self._reusing(item) if frame.taken_back)):
                last = next(old for old in self.folder.history(each) if old.corrected)
                self.folder.replace(each, last.changed(reviewed=_now()))
        return _row(self.folder.item(item_id))

    def flush(self) -> None:
        """Bring the export and the other outputs up to date now."""
        if timer := _timers.pop(self.folder.path.resolve(), None):
            timer.cancel()
        write_outputs(self.folder)

    @contextlib.contextmanager
    def _changing(self, item: StoredItem) -> Iterator[None]:
        with self.folder.transaction():
            self.folder.item(item.id, item.version)
            yield
        self.folder.show()
        if len(self.folder.database.items) <= _AT_ONCE:
            self.flush()
            return
        if earlier := _timers.get(path := self.folder.path.resolve()):
            earlier.cancel()
        timer = _timers[path] = threading.Timer(_PAUSE_SECONDS, self._flush_later)
        timer.daemon = False  # so that the process waits for it before it ends
        timer.start()

    def _flush_later(self) -> None:
        try:
            write_outputs(self.folder)
        except VisprogError as error:
            log.warning("The changes are saved, but the batch's other files lack them. %s", error)

    def _record(self, item: StoredItem, result: Result, shares: str | None = None) -> Record:
        """Of a run that a person has seen, corrected or not."""
        _check_unchanged(self.folder, item)
        trace, first = result.trace, (result.origin or result).trace
        changed = trace.program_edited or trace.program != first.program
        fields: Row = {"reviewed": _now(), "reused": shares}
        if changed or any(step.corrected for step in trace.by_name.values()):
            fields |= {f"original_{n}": getattr(item, f"own_{n}") for n in ("answer", "value", "confidence")}
            fields |= {"corrected": True, "program_changed": changed} | _set_by_hand(trace, item)
        else:
            fields["taken_back"] = item.corrected or item.taken_back
        record = revised(item, result, fields)
        stored = own_result(self.folder, item, item.round) if item.corrected else item
        if stored and record.item.hides and not {each.box for each in stored.objects} <= _boxes(first):
            reasons = [*record.item.second_look, _DIFFERS]
            record.item = record.item.changed(doubts=record.item.doubts + 1, second_look=reasons)
        return record

    def _unlike_stored(self, item: StoredItem, seen: Result) -> Record | None:
        """The record of a run whose boxes or pixels are not the item's. A clip goes by its boxes alone."""
        same_boxes = item.set_by_hand or _boxes(seen.trace) == {each.box for each in item.objects}
        if same_boxes and (item.source.is_video or not item.output):
            return None
        record = self._record(item, seen)
        stored = {each.file: digest_of(self.folder.file(item.kept_at(each.file))) for each in item.edits}
        return None if same_boxes and record.item.digests == stored else record

    def _reusing(self, item: StoredItem) -> list[StoredItem]:
        """The frames that share this one's answer, and that nobody has reviewed on their own."""
        items = self.folder.items() if item.time is not None else ()
        return [each for each in items if each.reused == item.id and not each.accepted]

    def _first_of_format_1(self, item: StoredItem) -> Record:
        """That format kept only the trace of a corrected item's first run."""
        first = load_trace(self.folder.file(f"originals/{trace_name(item.id)}"))
        if item.is_edit:
            raise InputError(f"The first edit of {item.id} was not kept. Undo its corrections, and save.")
        return revised(item, first, {})


def own_result(folder: Folder, item: StoredItem, *rounds: int) -> StoredItem | None:
    """What the models last made of the item, if possible with no learning that has been undone."""
    own = [each for each in folder.history(item) if not each.corrected]
    wanted = rounds or (0, *folder.rounds)
    found = next((each for each in own if each.round in wanted), own[0] if own else None)
    return found and found.changed(accepted=False)


def reopen(folder: Folder, item_id: str, engine: Engine) -> Result:
    """An item as a live Result to `rerun`: its program run again, with its earlier corrections."""
    item, trace = folder.item(item_id), folder.trace(item_id)
    inputs = open_item(replace(item.source, images=tuple(folder.images(item_id))), engine.models)
    if not trace.program:
        raise InputError(f"The item {item_id} has no program to correct. Run it again with --retry-failed.")
    _check_unchanged(folder, item)
    if item.reused:  # it runs on its own frame now, so the last note no longer holds
        trace.notes = trace.notes[:-1]
    return engine.restore(trace, *inputs.values())


def revised(before: StoredItem, result: Result | Trace, fields: Row) -> Record:
    """The record of another run on the same inputs."""
    return make_record(before.source, result, {"round": before.round} | fields, pictures=before.pictures)


def _row(item: StoredItem) -> Row:
    return item.row() | {"version": item.version}


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _boxes(trace: Trace) -> set[tuple[float, ...]]:
    return {FoundObject(**each).box for each in found_fields(trace)["objects"]}


def _check_unchanged(folder: Folder, item: StoredItem) -> None:
    if path := first_changed(folder.images(item.id), item.stamps or ()):
        raise InputError(f"{path} has changed since the batch ran. Run the batch again first.")


def _set_by_hand(trace: Trace, before: StoredItem) -> Row:
    """A typed value says nothing about the boxes, so they stay, even if their step no longer had to run."""
    if not any(step.corrected and isinstance(step.output, PlainValue) for step in trace.by_name.values()):
        return {}
    ran = next(nearest_steps(trace, [trace.result or ""]), None)
    same_program = not trace.program_edited or before.program_changed
    return {"set_by_hand": True} | ({"objects": before.objects} if same_program and not ran else {})

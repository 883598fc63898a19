"""A person's review of a batch: accepting items, correcting them, and taking that back."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..engine import Engine, Result
from ..engine.voting import require_confidence
from ..errors import InputError
from ..trace import PlainValue, Trace, load_trace
from .inputs.reading import open_item
from .items import Item, Row, is_reviewed
from .output.folder import (
    ORIGINALS,
    RESULTS,
    Folder,
    item_names,
    original_row_name,
    parse_row,
    row_line,
    trace_name,
)
from .output.found import found_fields, nearest_steps
from .output.records import Record, make_record
from .output.tables import write_outputs
from .output.writer import writer_of
from .stamps import first_changed

_AT_ONCE_BYTES = 300_000  # of results.jsonl: some hundreds of rows, whose outputs take no time to write


class Stale(InputError):
    """Someone else changed the item after it was opened."""


def version_of(row: Row) -> str:
    """A token that differs once the item has been accepted, corrected, taken back or run again."""
    return hashlib.sha256(row_line(row)).hexdigest()[:12]


def urgency(row: Row) -> tuple[bool, bool, bool, float]:
    """The order of review: what needs a second look, the least confident, the failed, then the reviewed."""
    return is_reviewed(row), row["status"] == "error", not row.get("second_look"), row["confidence"] or 0.0


class Review:
    """Changes the items of a batch. Any thread may use one, and only `open` runs a model.

    A change writes the item's own files, and `Folder.rows` shows it at once. results.jsonl, the other outputs
    and the export follow at once in a small folder, and after a pause, on another thread, in a large one.
    Given the `version` of the row that the person saw, a change to any other version raises Stale.
    """

    def __init__(self, folder: Folder | str | Path) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        if self.folder.job["kind"] != "batch":
            raise InputError(f"{self.folder.path} is an evaluation, whose answers must stay the models' own.")
        self._writer = writer_of(self.folder)

    def rows(self) -> list[Row]:
        """In the order of review."""
        return sorted(self.folder.rows(), key=urgency)

    def open(self, item_id: str, engine: Engine) -> tuple[Result, str]:
        """The item as a live Result to `rerun` or `undo`, and its version."""
        version = version_of(self.folder.find(item_id))
        return reopen(self.folder, item_id, engine), version

    def accept(self, item_id: str, version: str | None = None, accepted: bool = True) -> Row:
        """Mark the item as right, or withdraw that."""
        with self._changing(item_id, version) as before:
            if accepted and before["status"] == "error":
                raise InputError(f"The item {item_id} failed, so it has no answer to accept.")
            row = {name: value for name, value in before.items() if name != "accepted"}
            return self._commit(Record(row | ({"accepted": True} if accepted else {}), {}), before)

    def save(self, item_id: str, result: Result, version: str | None = None) -> Row:
        """Make a corrected run the item's own. A run with every correction undone takes them back."""
        if result.status == "error":
            raise InputError(f"This run failed, so it is not saved over the item's answer. {result.error}")
        with self._changing(item_id, version) as before:
            _check_unchanged(self.folder, before)
            first, trace = self._first_trace(item_id), result.trace
            changed = trace.program_edited or trace.program != first.program
            if not (changed or any(step.corrected for step in trace.by_name.values())):
                if not before.get("corrected"):
                    raise InputError("Nothing in this run was corrected, so there is nothing to save.")
                return self._commit(self._original(before, result), before)
            if not before.get("corrected"):
                files = self.folder.read(item_names(before))
                originals = {f"{ORIGINALS}/{name}": content for name, content in files.items()}
                self.folder.write(originals | {original_row_name(item_id): row_line(before)})
            fields = {
                "corrected": True,
                "original_answer": first.answer,
                "original_value": found_fields(first)["value"],
                **({"program_changed": True} if changed else {}),
                **_set_by_hand(trace, before),
            }
            return self._commit(revised(before, self.held_to_minimum(result), fields), before)

    def revert(self, item_id: str, version: str | None = None) -> Row:
        """Take back every saved correction, so that the item is again what the models made of it."""
        with self._changing(item_id, version) as before:
            if not before.get("corrected"):
                raise InputError(f"The item {item_id} has no correction to take back.")
            return self._commit(self._original(before), before)

    def flush(self) -> None:
        """Bring results.jsonl, the other outputs and the export up to date now."""
        writer = self._writer
        with writer.flushing, writer.holding(self.folder):
            writer.cancel()
            self.folder.fold(writer.changing)
            write_outputs(self.folder)

    @contextlib.contextmanager
    def _changing(self, item_id: str, version: str | None) -> Iterator[Row]:
        with self._writer.holding(self.folder), self._writer.changing:
            row = self.folder.find(item_id)
            if version not in (None, version_of(row)):
                raise Stale(f"{item_id} was changed by someone else after you opened it. Open it again.")
            yield row
        if (self.folder.path / RESULTS).stat().st_size <= _AT_ONCE_BYTES:
            self.flush()
        else:
            self._writer.later(self.flush)

    def _commit(self, record: Record, before: Row) -> Row:
        row = record.row | {"reviewed": datetime.now(UTC).isoformat(timespec="microseconds")}
        self.folder.write(record.files)
        self.folder.change(row)
        self.folder.delete(set(item_names(before)) - set(item_names(row)))
        return json.loads(row_line(row))

    def _first_trace(self, item_id: str) -> Trace:
        original = self.folder.file(f"{ORIGINALS}/{trace_name(item_id)}")
        return load_trace(original) if original.exists() else self.folder.trace(item_id)

    def _original(self, before: Row, rerun: Result | None = None) -> Record:
        name = original_row_name(before["id"])
        if line := self.folder.read([name]).get(name):
            row = parse_row(line, str(self.folder.path / name)) | _about_inputs(before)
            row.pop("accepted", None)
            return Record(row, self.folder.read(item_names(row), ORIGINALS))
        first = self._first_trace(before["id"])  # all that a folder of format 1 kept
        if found_fields(first)["result"] == "image" and not rerun:
            raise InputError(
                f"The first edit of {before['id']} was not kept. Open it, undo its corrections and save."
            )
        return revised(before, rerun or first, {})

    def held_to_minimum(self, result: Result) -> Result:
        """The batch's --min-confidence holds, whatever the reviewing engine's is."""
        trace = result.trace.model_copy()
        if trace.status == "unsure" and trace.answer is not None:
            trace.status, trace.error = "ok", None
        require_confidence(trace, self.folder.job["description"].get("minimum confidence", 0))
        return replace(result, trace=trace)


def reopen(folder: Folder, item_id: str, engine: Engine) -> Result:
    """An item as a live Result to `rerun`: its program run again, with its earlier corrections."""
    row = folder.find(item_id)
    trace, paths = folder.trace(item_id), folder.images(item_id)
    inputs = open_item(replace(_item(row), images=tuple(paths)))
    if not trace.program:
        raise InputError(f"The item {item_id} has no program to correct. Run it again with --retry-failed.")
    _check_unchanged(folder, row)
    if row.get("reused"):  # it runs on its own frame now, so the last note no longer holds
        trace.notes = trace.notes[:-1]
    return engine.restore(trace, *inputs.values())


def record_correction(folder: Folder, item_id: str, result: Result) -> Row:
    """`Review.save`, with every output up to date when it returns."""
    review = Review(folder)
    row = review.save(item_id, result)
    if writer_of(folder).timer:
        review.flush()
    return row


def revised(before: Row, result: Result | Trace, fields: Row) -> Record:
    """The record of another run on the inputs of the row `before`."""
    trace = result if isinstance(result, Trace) else result.trace
    fields = found_fields(trace) | _about_inputs(before) | fields
    return make_record(_item(before), result, fields, pictures=before.get("pictures", True))


def _item(row: Row) -> Item:
    return Item(row["id"], tuple(row["images"]), row.get("question"), row.get("time"))


def _about_inputs(row: Row) -> Row:
    return {name: row[name] for name in ("images", "stamps") if name in row}


def _check_unchanged(folder: Folder, row: Row) -> None:
    if path := first_changed(folder.images(row["id"]), row.get("stamps", ())):
        raise InputError(f"{path} has changed since the batch ran. Run the batch again first.")


def _set_by_hand(trace: Trace, before: Row) -> Row:
    """A typed value says nothing about the boxes, so they stay, even if their step no longer had to run."""
    if not any(step.corrected and isinstance(step.output, PlainValue) for step in trace.by_name.values()):
        return {}
    ran = next(nearest_steps(trace, [trace.result or ""]), None)
    same_program = not trace.program_edited or before.get("program_changed")
    return {"set_by_hand": True} | ({"objects": before["objects"]} if same_program and not ran else {})

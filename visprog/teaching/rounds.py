"""Learning from a batch's reviewed items, and running its other items again with what was learned.

taught/concepts.safetensors   what the latest round learned, for --concepts
taught/N/                     a round: round.json, its concepts, and under before/ each item as it was
"""

import copy
import itertools
import json
import logging
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..batch import Folder, Review, Row, reopen, small_pictures
from ..batch.items import file_stem, is_reviewed
from ..batch.output.folder import LEARNED, item_names, parse_row, row_line
from ..batch.output.records import Record
from ..batch.output.writer import writer_of
from ..batch.review import revised
from ..batch.second_look import second_look
from ..concepts import Concepts, load_concepts, save_concepts
from ..engine import Engine
from ..errors import InputError
from ..registry.sources import digest_path
from ..runtime import Interpreter
from ..storage import read_text
from .labels.naming import renamed
from .labels.reviewed import phrase_of, read_reviewed
from .learning import Progress, learn_concepts

log = logging.getLogger("visprog")

ROUND_FORMAT = 1
_TAUGHT, _CONCEPTS, _ROUND, _ROW = "taught", "concepts.safetensors", "round.json", "row.json"
_IDENTITY = "set of concepts"  # in a job's description
_SUGGESTED = 5


class Change(NamedTuple):
    id: str
    before: str | None
    after: str | None


@dataclass
class Round:
    summary: str
    earlier_concepts: list[str]  # the digests of the files that the job depended on before
    rerun: int = 0
    changes: list[Change] = field(default_factory=list)
    label_next: list[str] = field(default_factory=list)  # ids, least confident first

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"changes": [change._asdict() for change in self.changes]}


def learn(folder: Folder, engine: Engine, progress: Progress | None = None) -> Round:
    """An item that a person has corrected or accepted, even meanwhile, stays as it is."""
    photos = [photo for photo in read_reviewed(folder) if photo.labelled]
    lesson = replace(learn_concepts(renamed(photos, {}), engine, progress), hardest=[])
    with writer_of(folder).holding(folder):
        place = folder.path / _TAUGHT / str(max((int(each.name) for each in _places(folder)), default=0) + 1)
        save_concepts(lesson.concepts, place / _CONCEPTS)
        done = Round(str(lesson), folder.job["description"].get(_IDENTITY, []))
        own = {digest_path(each / _CONCEPTS) for each in _places(folder)}
        _store(folder, place, done)  # first, so that an interrupted round can be undone
        _adopt(folder, [*(d for d in done.earlier_concepts if d not in own), digest_path(place / _CONCEPTS)])
        taught, concepts = _with_concepts(engine, place / _CONCEPTS), Concepts(lesson.concepts)
        rows = [row for row in folder.rows() if not is_reviewed(row) and _is_affected(folder, row, concepts)]
        doubts = {}
        try:
            for n, row in enumerate(rows, 1):
                record = _run_again(folder, row, taught)
                if record and _replace(folder, row, record, place):
                    done.rerun += 1
                    done.changes += _changes(row, record.row)
                    doubts[row["id"]] = record.row["confidence"] or 0.0
                if progress:
                    progress("Running again", n, len(rows))
        finally:
            done.label_next = sorted(doubts, key=doubts.__getitem__)[:_SUGGESTED]
            _store(folder, place, done)
            Review(folder).flush()
    return done


def last_round(folder: Folder) -> Round | None:
    """The round that `undo_learning` would take back."""
    if not (place := _latest(folder)):
        return None
    try:
        stored = json.loads(read_text(place / _ROUND, "record of learning"))
        if stored.pop("format") > ROUND_FORMAT:
            raise InputError(f"{place / _ROUND} is from a newer visprog. Upgrade it.")
        return Round(**stored | {"changes": [Change(**change) for change in stored["changes"]]})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{place / _ROUND} is damaged. Delete it to go on without undoing it.") from None


def undo_learning(folder: Folder) -> list[Change]:
    """Take back the last round, but for the items that a person has reviewed since."""
    with writer_of(folder).holding(folder):
        place, done = _latest(folder), last_round(folder)
        changes: list[Change] = []
        if not (place and done):
            raise InputError(f"{folder.path} has learned nothing, so there is nothing to undo.")
        for row in list(folder.rows()):
            kept = _kept_at(place, row["id"])
            if is_reviewed(row) or not (line := folder.read([_ROW], kept).get(_ROW)):
                continue
            before = parse_row(line, f"{kept}/{_ROW}")
            if before.get("stamps") == row.get("stamps"):  # or else its file has changed, and has run anew
                record = Record(before | {"images": row["images"]}, folder.read(item_names(before), kept))
                if not _replace(folder, row, record):
                    continue
                changes += _changes(row, before)
            shutil.rmtree(folder.file(kept))
        (place / _ROUND).unlink()  # its concepts stay, for the items that were reviewed on top of them
        _adopt(folder, done.earlier_concepts)
        Review(folder).flush()
    return changes


def engine_for(folder: Folder, engine: Engine, item_id: str) -> Engine:
    """The engine with the concepts that an item was last run with, so that it reopens as it is stored."""
    used = [place for place in _places(folder) if (folder.path / _kept_at(place, item_id)).is_dir()]
    return _with_concepts(engine, used[-1] / _CONCEPTS) if used else engine


def _with_concepts(engine: Engine, path: Path) -> Engine:
    """A copy that shares the loaded models."""
    taught, models = copy.copy(engine), copy.copy(engine.models)
    settings = replace(engine.settings, concepts=(*engine.settings.concepts, str(path)))
    models.settings, models.concepts = settings, load_concepts(settings.concepts)
    models.setup = replace(models.setup, settings=settings)
    taught.settings, taught.models = settings, models
    taught.interpreter = Interpreter(engine.registry, models, engine.domain, engine.interpreter.step_timeout)
    return taught


def _places(folder: Folder) -> list[Path]:
    """Of every round, undone ones too, oldest first."""
    places = [path for path in folder.path.glob(f"{_TAUGHT}/*") if path.name.isdecimal()]
    for place, name in itertools.product(places, (_ROUND, _CONCEPTS)):
        folder.file(place.relative_to(folder.path) / name)  # it may refuse them
    return sorted(places, key=lambda path: int(path.name))


def _latest(folder: Folder) -> Path | None:
    return next((place for place in reversed(_places(folder)) if (place / _ROUND).is_file()), None)


def _kept_at(place: Path, item_id: str) -> str:
    return f"{_TAUGHT}/{place.name}/before/{file_stem(item_id)}"


def _store(folder: Folder, place: Path, done: Round) -> None:
    text = json.dumps({"format": ROUND_FORMAT} | done.to_dict(), indent=1)
    folder.write({f"{_TAUGHT}/{place.name}/{_ROUND}": text.encode()})


def _adopt(folder: Folder, digests: list[Any]) -> None:
    """From now on the batch resumes only with the latest round's concepts."""
    if place := _latest(folder):
        folder.write({LEARNED: (place / _CONCEPTS).read_bytes()})
    else:
        folder.delete([LEARNED])
    folder.update_job(description=folder.job["description"] | {_IDENTITY: digests})


def _is_affected(folder: Folder, row: Row, concepts: Concepts) -> bool:
    if row["status"] == "error":
        return False
    phrases = filter(None, map(phrase_of, folder.trace(row["id"]).by_name.values()))
    return any(concepts.mentioned(phrase) or concepts.kinds_of(phrase) for phrase in phrases)


def _run_again(folder: Folder, row: Row, engine: Engine) -> Record | None:
    """None when it cannot run, as when its photo is gone; its answer then stays."""
    try:
        with small_pictures(engine):
            result = Review(folder).held_to_minimum(reopen(folder, row["id"], engine))
        if result.status == "error":
            raise InputError(result.error)
    except InputError as error:
        log.warning("%s keeps its answer. %s", row["id"], error)
        return None
    assert result.execution
    reasons = second_look(result.trace, result.execution.images, engine.models)
    return revised(row, result, {"second_look": reasons} if reasons else {})


def _replace(folder: Folder, row: Row, record: Record, place: Path | None = None) -> bool:
    """Unless the item has changed since `row` was read. The round at `place` keeps what is replaced."""
    with writer_of(folder).changing:
        if folder.find(row["id"]) != row:
            return False
        if place:
            files = folder.read(item_names(row)) | {_ROW: row_line(row)}
            folder.write({f"{_kept_at(place, row['id'])}/{name}": each for name, each in files.items()})
        folder.write(record.files)
        folder.change(record.row)
        folder.delete(set(item_names(row)) - set(item_names(record.row)))
    return True


def _changes(before: Row, after: Row) -> Iterator[Change]:
    if before["answer"] != after["answer"]:
        yield Change(before["id"], before["answer"], after["answer"])

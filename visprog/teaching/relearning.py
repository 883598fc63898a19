"""Learning from a batch's reviewed items, and running its other items again with what was learned.

taught/concepts.safetensors   what the latest round learned, for --concepts
taught/N/                     what round N learned. It outlasts an undo, for the items reviewed on it
"""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from ..batch import Folder, Review, Stale, StoredItem, engine_for, reopen
from ..batch.engines import round_concepts
from ..batch.review import own_result, revised
from ..concepts import Concepts, save_concepts
from ..engine import Engine
from ..errors import InputError
from .labels.naming import renamed
from .labels.reviewed import phrase_of, read_reviewed
from .learning import Progress, learn_concepts

log = logging.getLogger("visprog")

_LEARNED = "taught/concepts.safetensors"
_SUGGESTED = 5


class Change(NamedTuple):
    id: str
    before: str | None
    after: str | None


@dataclass
class Round:
    summary: str
    rerun: int = 0
    changes: list[Change] = field(default_factory=list)
    label_next: list[str] = field(default_factory=list)  # ids, least confident first

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"changes": [change._asdict() for change in self.changes]}


def learn(folder: Folder, engine: Engine, progress: Progress | None = None) -> Round:
    """An item that a person has corrected or accepted, even meanwhile, stays as it is."""
    photos = [photo for photo in read_reviewed(folder) if photo.labelled]
    with folder.running():
        lesson = learn_concepts(renamed(photos, {}), engine_for(folder, engine), progress, quick=True)
        lesson.hardest.clear()  # the round has its own photos to label next
        earlier = [int(place.name) for place in folder.file("taught").glob("*") if place.name.isdecimal()]
        number = max(earlier, default=0) + 1
        save_concepts(lesson.concepts, folder.file(round_concepts(number)))
        done, concepts = Round(str(lesson)), Concepts(lesson.concepts)
        folder.keep(f"round {number}", done.to_dict())
        _adopt(folder, [*folder.rounds, number])  # first, so that an interrupted round can be undone
        items = [i for i in folder.items() if not i.is_reviewed and _is_affected(folder, i, concepts)]
        doubts = {}
        try:
            for before, after in _run_again(folder, items, engine, progress):
                done.rerun += 1
                done.changes += _changes(before, after)
                doubts[after.id] = after.confidence or 0.0
        finally:
            done.label_next = sorted(doubts, key=doubts.__getitem__)[:_SUGGESTED]
            folder.keep(f"round {number}", done.to_dict())
            Review(folder).flush()
    return done


def last_round(folder: Folder) -> Round | None:
    """The round that `undo_learning` would take back."""
    if not (rounds := folder.rounds):
        return None
    stored = folder.database.fact(f"round {rounds[-1]}")
    return Round(**stored | {"changes": [Change(**change) for change in stored["changes"]]})


def undo_learning(folder: Folder, engine: Engine | None = None) -> list[Change]:
    """Take back the last round, but for the items that a person has reviewed since.

    An item that has no result from before the round runs again: now with `engine`, or at the next resume.
    """
    with folder.running():
        if not (rounds := folder.rounds):
            raise InputError(f"{folder.path} has learned nothing, so there is nothing to undo.")
        changes: list[Change] = []
        newer = []
        with folder.transaction():
            _adopt(folder, rounds[:-1])
            for item in folder.items(gone=True):
                if item.round == rounds[-1] and not item.is_reviewed:
                    if (own := own_result(folder, item)) and own.round != item.round:
                        restored = folder.replace(item, own.changed(taken_back=item.taken_back))
                        changes += _changes(item, restored)
                    else:
                        newer.append(item)
        for before, after in _run_again(folder, newer, engine) if engine else ():
            changes += _changes(before, after)
        Review(folder).flush()
    return changes


def _adopt(folder: Folder, rounds: list[int]) -> None:
    """From now on the job's engine has the last of these rounds' concepts."""
    if rounds:
        latest = round_concepts(rounds[-1])
        folder.write(dict.fromkeys((latest, _LEARNED), folder.file(latest)))  # onto itself, to sync it
    else:
        folder.delete([_LEARNED])
    folder.keep("rounds", rounds)
    folder.delete(["audit.html"])


def _is_affected(folder: Folder, item: StoredItem, concepts: Concepts) -> bool:
    if item.status == "error":
        return False
    phrases = filter(None, map(phrase_of, folder.trace(item.id).by_name.values()))
    return any(concepts.mentioned(phrase) or concepts.kinds_of(phrase) for phrase in phrases)


def _run_again(
    folder: Folder, items: Sequence[StoredItem], engine: Engine, progress: Progress | None = None
) -> Iterator[tuple[StoredItem, StoredItem]]:
    """Each item before and after. One that cannot run, as when its photo is gone, keeps its answer."""
    taught, number = copy.copy(engine_for(folder, engine)), max(folder.rounds, default=0)
    taught.picture_size = 0  # a record has small pictures of its own, so no photo is decoded for the trace's
    for n, item in enumerate(items, 1):
        try:
            result = reopen(folder, item.id, taught)
            if result.status == "error":
                raise InputError(result.error)
            record = revised(item, result, {"round": number, "taken_back": item.taken_back})
            yield item, folder.replace(item, record.item, record.files)
        except Stale:
            pass
        except InputError as error:
            log.warning("%s keeps its answer. %s", item.id, error)
        if progress:
            progress("Running again", n, len(items))


def _changes(before: StoredItem, after: StoredItem) -> Iterator[Change]:
    if before.answer != after.answer:
        yield Change(before.id, before.answer, after.answer)

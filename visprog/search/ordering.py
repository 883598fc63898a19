"""Which photo a search checks next. The order decides nothing: the program does.

Photos are surveyed a block at a time, so that the first hits do not wait for the whole archive. A photo is
ranked by its stored looks and by the matcher's embedding, which is made now if it has neither.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..batch.items import Item
from ..errors import VisprogError
from ..index import Embedding
from ..registry.roles import Detections, Look
from ..runtime import Models
from .cues import Cue
from .embedding import Embedder, decoded, path_of, time_of, vectors_of

_BLOCK, _MOST_EMBEDDED = 1000, 16  # either takes about a second
_UNSEEN = 0.003  # a detector's score for a class of which it reports nothing
# A similarity this many standard deviations above the archive's mean gives even odds.
_EVEN, _SLOPE = 1.5, 1.5


class Ordering:
    """It gives scenes: one photo, or frames that barely differ and so share an answer."""

    def __init__(
        self, models: Models, items: Sequence[Item], cue: Cue, fail: Callable[[list[Item], str], None]
    ) -> None:
        self.embedded = 0
        self._models, self._items, self._cue, self._fail = models, items, cue, fail
        self._vectors = vectors_of(models)
        self._contents: dict[str, str] = {}
        # By role and phrase, a number for each item: a look's log-odds, or the matcher's similarity.
        self._evidence: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.full(len(items), np.nan))
        self._leaders: dict[tuple[str, float], int] = {}  # the first frame of each scene, by file and time
        self._followers: dict[int, list[Item]] = defaultdict(list)
        self._surveyed: list[int] = []
        self._queue: list[int] = []  # those of them that were not yet given, the likeliest last

    def survey(self) -> Iterator[int]:
        """Ranks one more block each time that it is advanced, and gives that block's size."""
        self._contents = self._models.index.files.untouched({path_of(item) for item in self._items})
        waiting = self._by_embedding()[::-1]
        while waiting:
            before, new = len(self._surveyed), list[int]()
            with self._models.index.files.together():
                while waiting:
                    position = waiting.pop()
                    new += [] if self._recall(position) else [position]
                    full = len(self._surveyed) - before >= _BLOCK or len(new) >= _MOST_EMBEDDED
                    # A scene must have all its frames before it is given, so a video is never split.
                    if full and waiting and self._items[waiting[-1]].images != self._items[position].images:
                        break
            self._embed(new)
            if self._surveyed:
                scores = np.zeros(len(self._items))
                scores[self._surveyed] = self._scores(self._surveyed)
                queue = np.array([*self._queue, *self._surveyed[before:]], int)
                self._queue = queue[np.lexsort((-queue, scores[queue]))].tolist()
            yield len(self._surveyed) - before

    def scenes(self) -> Iterator[list[Item]]:
        """The likeliest of those surveyed, each only once."""
        while self._queue:
            position = self._queue.pop()
            yield [self._items[position], *self._followers.pop(position, ())]

    def _by_embedding(self) -> list[int]:
        """Every item's position. In a large archive the embeddings choose whose looks are read first."""
        positions = np.arange(len(self._items))
        if len(self._contents) > _BLOCK:
            at: dict[tuple[str | None, float], list[int]] = defaultdict(list)
            for position, item in enumerate(self._items):
                if item.time is None:  # frames stay in their order
                    at[self._contents.get(path_of(item)), time_of(item)].append(position)
            _ = self._texts  # now, since other processes wait for the scan
            for keys, vectors in self._vectors.scan():
                if found := [(row, n) for row, key in enumerate(keys) for n in at.get(key, ())]:
                    rows, copies = np.transpose(found)
                    self._compare(copies, vectors[rows])
        if not self._evidence:
            return positions.tolist()
        return positions[np.argsort(-self._scores(positions), kind="stable")].tolist()

    def _recall(self, position: int) -> bool:
        """Rank an item by what the index has of it, if it has anything."""
        item, index = self._items[position], self._models.index
        content = self._contents.get(path_of(item)) or index.content(path_of(item)) or ""
        embedding, digest = self._vectors.get(content, time_of(item)), index.digest(content, time_of(item))
        seen = bool(digest and self._read_looks(position, digest))
        if embedding:
            self._take(position, embedding)
        elif seen and item.time is None:  # a frame has yet to be compared with its neighbours
            self._surveyed.append(position)
        return bool(embedding or (seen and item.time is None))

    def _read_looks(self, position: int, digest: str) -> bool:
        things, evidence = self._cue.things, {}
        if things and isinstance(boxes := self._models.stored_look("detector", digest), Detections):
            for thing in set(things).intersection(boxes.labels):
                best = boxes.scores[:, boxes.labels.index(thing)].max(initial=_UNSEEN)
                evidence["detector", thing] = _logit(min(best, 1 - _UNSEEN))
        if things and isinstance(look := self._models.stored_look("open_detector", digest), Look):
            for thing, vector in zip(things, self._things if len(look.xyxy) else (), strict=False):
                evidence["open_detector", thing] = look.logits(vector).max() - _logit(look.threshold)
        for key, value in evidence.items():
            self._evidence[key][position] = value
        return bool(evidence)

    def _embed(self, positions: Sequence[int]) -> None:
        embed, made = Embedder(self._models), []
        photos = decoded((self._items[position] for position in positions), self._models)
        try:
            for position, (item, photo) in zip(positions, photos, strict=True):
                if isinstance(photo, VisprogError):
                    self._fail([item], str(photo))
                else:
                    made.append(embed(item, photo))
                    self._take(position, made[-1])
        finally:  # what was made outlasts an interruption
            self.embedded += len(made)
            if made:
                self._vectors.add([each for each in made if each.content])

    def _take(self, position: int, embedding: Embedding) -> None:
        item = self._items[position]
        scene = path_of(item), embedding.scene
        if item.time is not None and self._leaders.setdefault(scene, position) != position:
            self._followers[self._leaders[scene]].append(item)
        else:
            self._surveyed.append(position)
            self._compare([position], embedding.vector[None])

    def _compare(self, positions: Sequence[int] | np.ndarray, vectors: np.ndarray) -> None:
        for phrase, text in self._texts.items():
            self._evidence["matcher", phrase][positions] = vectors @ text

    def _scores(self, positions: Sequence[int] | np.ndarray) -> np.ndarray:
        """From the mean log-odds of the models that have seen each item, or the usual odds if none has."""
        totals = {phrase: np.zeros((2, len(positions))) for phrase in self._cue.phrases}
        for (role, phrase), evidence in self._evidence.items():
            odds = evidence[positions]
            if role == "matcher":
                odds = _SLOPE * ((odds - np.nanmean(evidence)) / (np.nanstd(evidence) + 1e-9) - _EVEN)
            totals[phrase] += np.nan_to_num(odds), ~np.isnan(odds)
        usual = -_SLOPE * _EVEN
        means = {
            phrase: np.where(n, total / np.maximum(n, 1), usual) for phrase, (total, n) in totals.items()
        }
        return self._cue.scores(means)

    @cached_property
    def _texts(self) -> dict[str, np.ndarray]:
        texts = [f"a photo of {each}" for each in self._cue.phrases]
        return dict(zip(self._cue.phrases, self._models.call("matcher", "embed_texts", texts), strict=True))

    @cached_property
    def _things(self) -> list[np.ndarray]:
        if self._cue.vector is not None:
            return [self._cue.vector]
        return self._models.call("open_detector", "embed_phrases", self._cue.things)


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))

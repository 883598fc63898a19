"""Which photo a search checks next. The order decides nothing: the program does.

Photos are surveyed a block at a time, so that the first hits do not wait for the whole archive. A photo is
ranked by its stored looks and by the matcher's embedding, which is made now if it has neither.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..batch import Item
from ..errors import InferenceError
from ..index import Embedding
from ..runtime import Models
from ..values import logit, sigmoid
from .cues import Cue
from .indexing import look_at, path_of, time_of, vectors_of

_BLOCK, _MOST_EMBEDDED = 900, 16  # either takes about a second; an old SQLite takes 999 values a query
_UNSEEN = 0.003  # a detector's score for a class of which it reports nothing
# A similarity this many standard deviations above the archive's mean gives even odds.
_EVEN, _SLOPE = 1.5, 1.5
_MATCHER, _DETECTOR, _OPEN_DETECTOR = range(3)


class Ordering:
    """It gives scenes: one photo, or frames that barely differ and so share an answer."""

    def __init__(self, models: Models, items: Sequence[Item], cue: Cue) -> None:
        self._models, self._items, self._cue, self._vectors = models, items, cue, vectors_of(models)
        # Models x phrases x items: the matcher's similarity, a detector's log odds, or NaN for no look.
        self._evidence = np.full((3, len(cue.phrases), len(items)), np.nan, np.float32)
        self._ready = np.full(len(items), not cue.phrases)  # surveyed, and not yet given
        self._leaders: dict[tuple[str, float], int] = {}  # the first frame of each scene, by file and time
        self._followers: dict[int, list[Item]] = defaultdict(list)

    def survey(self) -> Iterator[int]:
        """Ranks one more block each time that it is advanced, and gives that block's size."""
        if not self._cue.phrases:
            return
        if len(self._items) > _BLOCK:
            self._scan()
        waiting = array("i", np.argsort(-self._scores(), kind="stable")[::-1])
        while waiting:
            before, new = len(waiting), list[int]()
            while waiting:
                item = self._items[position := waiting.pop()]
                if not self._recall(position):
                    new.append(position)
                full = before - len(waiting) >= _BLOCK or len(new) >= _MOST_EMBEDDED
                # A scene must have all its frames before it is given, so a video is never split.
                if full and waiting and self._items[waiting[-1]].images != item.images:
                    break
            made = look_at([self._items[position] for position in new], self._models)
            for position, (_, outcome) in zip(new, made, strict=True):
                if isinstance(outcome, InferenceError):
                    raise outcome
                # A file that cannot be read is reported when its turn comes.
                self._take(position, outcome if isinstance(outcome, Embedding) else None)
            yield before - len(waiting)

    def scenes(self) -> Iterator[list[Item]]:
        """The likeliest of those surveyed, each only once."""
        ready = np.flatnonzero(self._ready)
        for position in ready[np.argsort(-self._scores()[ready], kind="stable")].tolist():
            self._ready[position] = False
            yield [self._items[position], *self._followers.pop(position, ())]

    def _scan(self) -> None:
        """In a large archive the embeddings choose whose looks are read first."""
        for start in range(0, len(self._items), _BLOCK):
            if found := self._vectors.of_files([*map(path_of, self._items[start : start + _BLOCK])]):
                positions, vectors = np.add(start, [*found]), np.array([*found.values()])
                self._evidence[_MATCHER][:, positions] = self._texts @ vectors.T

    def _recall(self, position: int) -> bool:
        """Rank an item by what the index has of it. False if it has yet to be embedded."""
        item, index = self._items[position], self._models.index
        if item.is_video:  # no one frame stands for it
            self._take(position, None)
            return True
        content = index.files.content(path_of(item))
        embedding, digest = self._vectors.get(content, time_of(item)), index.digest(content, time_of(item))
        seen = digest and self._cue.things and self._read_looks(position, digest)
        if ranked := bool(embedding or (seen and item.time is None)):  # a frame's scene is in its embedding
            self._take(position, embedding)
        return ranked

    def _read_looks(self, position: int, digest: str) -> bool:
        boxes, look = (self._models.stored_look(role, digest) for role in ("detector", "open_detector"))
        for place, thing in enumerate(self._cue.things):
            n = list(self._cue.phrases).index(thing)
            if boxes and thing in boxes.labels:
                best = boxes.scores[:, boxes.labels.index(thing)].max(initial=_UNSEEN)
                self._evidence[_DETECTOR, n, position] = logit(min(best, 1 - _UNSEEN))
            if look and len(look.xyxy):
                best = look.logits(self._things[place]).max()
                self._evidence[_OPEN_DETECTOR, n, position] = best - logit(look.threshold)
        return not np.isnan(self._evidence[_DETECTOR:, :, position]).all()

    def _take(self, position: int, embedding: Embedding | None) -> None:
        item, leader = self._items[position], position
        if embedding:
            self._evidence[_MATCHER, :, position] = self._texts @ embedding.vector
            if item.time is not None:
                leader = self._leaders.setdefault((path_of(item), embedding.scene), position)
        if leader == position:
            self._ready[position] = True
        else:
            self._followers[leader].append(item)

    def _scores(self) -> np.ndarray:
        """How many phrases each item meets, by the mean log odds of the models that have seen it."""
        odds = np.ma.masked_invalid(self._evidence)
        apart = odds[_MATCHER] - odds[_MATCHER].mean(1, keepdims=True)
        odds[_MATCHER] = _SLOPE * (apart / (apart.std(1, keepdims=True) + 1e-9) - _EVEN)
        means = odds.mean(0).filled(-_SLOPE * _EVEN)
        return np.where([*self._cue.phrases.values()], 1, -1) @ sigmoid(means)

    @cached_property
    def _texts(self) -> np.ndarray:
        texts = [f"a photo of {each}" for each in self._cue.phrases]
        return np.array(self._models.call("matcher", "embed_texts", texts))

    @cached_property
    def _things(self) -> list[np.ndarray]:
        if self._cue.vector is not None:
            return [self._cue.vector]
        return self._models.call("open_detector", "embed_phrases", self._cue.things)

"""Objects in an image: what every detector, segmenter and filter gives and takes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..limits import MAX_COORDINATE
from .geometry import Box, Mask
from .image import Image
from .tracks import Track
from .video.footage import Video

_SAME_OBJECT_IOU = 0.85
_SAME_TRACK_IOU = 0.7
_NEGLIGIBLE = 1e-5
_LONGEST_DESCRIPTION = 300


@dataclass(frozen=True, eq=False)
class Object:
    """One object. `score` is the probability that it belongs in its set; `kept` is the verdict."""

    image: Image  # where it was found; the box and the mask are in the coordinates of `image.original`
    box: Box
    label: str = "object"
    score: float = 1.0
    kept: bool = True
    mask: Mask | None = None
    id: str = ""  # the same from step to step
    description: str = ""  # the words that it was sought by
    drawn: bool = False  # by a person
    doubt: str = ""  # set on a mere place where one may be: why, as a sentence. A hiding edit reports it
    track: Track | None = None  # in a video; `box` is then where it is seen most clearly
    number: int = 0  # in a video, its place in the order of appearance, from 1
    suspect: bool = False  # a search nearly kept it, and no test has said no: an edit that hides takes it

    def __post_init__(self) -> None:
        if not all(abs(number) <= MAX_COORDINATE for number in (*self.box, self.score)):
            raise ValueError(f"an object's box and score must be finite numbers, within {MAX_COORDINATE:,}")
        object.__setattr__(self, "label", str(self.label))
        object.__setattr__(self, "box", Box(*map(float, self.box)))
        object.__setattr__(self, "score", min(max(float(self.score), 0.0), 1.0))
        object.__setattr__(self, "kept", bool(self.kept))
        if not self.id:
            object.__setattr__(self, "id", "-".join([self.image.frame, *map(str, self.box.pixels())]))

    @property
    def area(self) -> float:
        return self.mask.area if self.mask else self.box.area

    def crop(self, grow: float = 1.0) -> Image:
        still = self.at(self.track.clearest) if self.track else self
        return still.image.crop(still.box.scaled(grow))

    def at(self, time: float) -> "Object":
        """An object of a video, as an ordinary object of one frame."""
        if not (self.track and isinstance(self.image, Video)):
            return self
        return replace(self, image=self.image.at(time), box=self.track.box_at(time), track=None)

    def following(self, track: Track) -> "Object":
        return replace(self, track=track, box=track.box_at(track.clearest))

    def tested(self, score: float, passed: bool) -> "Object":
        return replace(self, score=score, kept=self.kept and passed, suspect=self.suspect and passed)

    def is_same(self, other: "Object") -> bool:
        """Whether both are one thing, though perhaps found by different steps or models."""
        if self.id == other.id or self.image.frame != other.image.frame:
            return self.id == other.id
        if self.track and other.track:
            return self.track.overlap(other.track) > _SAME_TRACK_IOU
        return self.box.iou(other.box) > _SAME_OBJECT_IOU


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """A set of objects, best first. Empty is ordinary.

    Its length and iteration cover the kept objects. Rejected candidates ride along with their scores,
    so that doubt reaches the answer's confidence and `the` can fall back on the most probable one.
    """

    image: Image
    candidates: tuple[Object, ...] = ()
    description: str = "object"  # what was looked for, to say so when nothing is there
    missed: float = 0.0  # the probability that there is one more, which is not even a candidate
    focus: Box | None = None  # what they were sought in relation to: of equals, the nearest is meant
    incomplete: bool = False  # the search may have left some out, so a count is a lower bound
    pooled: bool = False  # one model has ruled several out, so only the likeliest miss counts, not their sum
    spared: tuple[Object, ...] = ()  # taken out on purpose, so a hiding edit leaves them alone

    def __post_init__(self) -> None:
        worthy = (item for item in self.candidates if item.kept or item.suspect or item.score > _NEGLIGIBLE)
        ranked = sorted(worthy, key=lambda item: (not item.kept, -item.score))
        object.__setattr__(self, "candidates", tuple(ranked))
        # A union joins two descriptions, so a chain of them would double its length at every step.
        object.__setattr__(self, "description", str(self.description)[:_LONGEST_DESCRIPTION])

    @classmethod
    def from_boxes(
        cls,
        image: Image,
        xyxy: Iterable[Sequence[float]],
        labels: str | Sequence[str] = "object",
        scores: Sequence[float] | None = None,
    ) -> "Objects":
        """Objects from boxes in `image`'s own pixels. Those scored below 0.5 are rejected candidates."""
        boxes = [Box(*box).shifted(*image.offset) for box in xyxy]
        names = [labels] * len(boxes) if isinstance(labels, str) else labels
        scores = [1.0] * len(boxes) if scores is None else scores
        items = [Object(image, b, n, s, s >= 0.5) for b, n, s in zip(boxes, names, scores, strict=True)]
        return cls(image, tuple(items), labels if isinstance(labels, str) else "object")

    def __iter__(self) -> Iterator[Object]:
        return (item for item in self.candidates if item.kept)

    def __len__(self) -> int:
        return sum(item.kept for item in self.candidates)

    def __getitem__(self, index: int) -> Object:
        return list(self)[index]

    @property
    def rejected(self) -> tuple[Object, ...]:
        return self.candidates[len(self) :]

    @property
    def xyxy(self) -> np.ndarray:
        return np.array([item.box for item in self], dtype=float).reshape(-1, 4)

    @property
    def scores(self) -> np.ndarray:
        return np.array([item.score for item in self])

    @property
    def labels(self) -> list[str]:
        return [item.label for item in self]

    @property
    def area(self) -> np.ndarray:
        return np.array([item.area for item in self])

    @property
    def probability(self) -> float:
        """The probability that every verdict in the set is right."""
        return math.prod(item.score if item.kept else 1 - item.score for item in self.candidates)

    def with_candidates(self, candidates: Iterable[Object], description: str | None = None) -> "Objects":
        return replace(self, candidates=tuple(candidates), description=description or self.description)

    def plausible(self, floor: float) -> "Objects":
        """Without the rejected candidates scored below `floor`, though never without the best one."""
        return self.with_candidates(
            item
            for rank, item in enumerate(self.candidates)
            if item.kept or item.score >= floor or item.doubt or item.suspect or not rank
        )

    def judged(self, probabilities: Iterable[float], description: str | None = None) -> "Objects":
        """After a test that each of `candidates` passes with the given probability."""
        tested = zip(self.candidates, probabilities, strict=True)
        items = (item.tested(item.score * p, p > 0.5) for item, p in tested)
        return replace(self.with_candidates(items, description), missed=self.missed / 2)

    def top(self, n: int, by: Sequence[float] | np.ndarray) -> "Objects":
        """The `n` kept objects with the highest `by`. With none kept, the candidates stay as they are."""
        if not len(self):
            return self
        best = (self[int(i)] for i in np.argsort(-np.asarray(by), kind="stable")[:n])
        return replace(self.with_candidates(best), incomplete=False)

    def at(self, time: float) -> "Objects":
        """Those of a video that are in view then, as ordinary objects of that frame."""
        if not isinstance(self.image, Video):
            return self
        items, (owners, starts, ends) = (*self.candidates, *self.spared), self._spans.T
        shown = {int(n): items[int(n)].at(time) for n in owners[(starts <= time) & (time < ends)]}
        candidates = tuple(item for n, item in shown.items() if n < len(self.candidates))
        spared = tuple(item for n, item in shown.items() if n >= len(self.candidates))
        return replace(self, image=self.image.at(time), candidates=candidates, spared=spared)

    @cached_property
    def _spans(self) -> np.ndarray:
        """A row for each span of the candidates and then the spared: whose it is, its start and its end."""
        items = enumerate((*self.candidates, *self.spared))
        return np.reshape(
            [(n, *span) for n, item in items if item.track for span in item.track.spans], (-1, 3)
        )

    def fullest_time(self) -> float:
        """When the most of a video's objects are in view: the middle of the longest such stretch."""
        spans = self._spans[self._spans[:, 0] < len(self), 1:]
        if not len(spans):
            return self.image.time if isinstance(self.image, Video) else 0.0
        edges = np.unique(spans)
        counts = np.subtract(*(np.searchsorted(np.sort(ends), edges[:-1], "right") for ends in spans.T))
        best = np.lexsort((np.diff(edges), counts))[-1]
        return float(edges[best : best + 2].mean())

    def twin(self, item: Object) -> Object | None:
        """The candidate here that is the same thing as `item`."""
        exact = next((other for other in self.candidates if other.id == item.id), None)
        return exact or next((other for other in self.candidates if other.is_same(item)), None)

    # Two sets often come from one source, so their scores combine as nested events, not independent ones.

    def __or__(self, other: "Objects") -> "Objects":
        merged = [_either(a, b) if (b := other.twin(a)) else a for a in self.candidates]
        extra = [b for b in other.candidates if not self.twin(b)]
        union = self.with_candidates(merged + extra, f"{self.description} or {other.description}")
        return union._joined(other, max(self.missed, other.missed))

    def __and__(self, other: "Objects") -> "Objects":
        both = self.with_candidates(_both(a, b) for a in self.candidates if (b := other.twin(a)))
        return both._joined(other, min(self.missed, other.missed))

    def __sub__(self, other: "Objects") -> "Objects":
        spared = (*self.spared, *other)
        return replace(self, pooled=self.pooled or other.pooled, spared=spared).with_candidates(
            a.tested(max(a.score - b.score, 0.0), not (b.kept or b.suspect)) if (b := other.twin(a)) else a
            for a in self.candidates
        )

    def _joined(self, other: "Objects", missed: float) -> "Objects":
        return replace(
            self,
            missed=missed,
            focus=self.focus or other.focus,
            incomplete=self.incomplete or other.incomplete,
            pooled=self.pooled or other.pooled,
            spared=tuple({item.id: item for item in (*self.spared, *other.spared)}.values()),
        )

    def __repr__(self) -> str:
        return f"<Objects {self.description}: {len(self)} kept, {len(self.rejected)} rejected>"


def _either(a: Object, b: Object) -> Object:
    track = a.track | b.track if a.track and b.track and a.kept == b.kept else (a if a.kept else b).track
    label = (a if a.kept else b).label
    kept, suspect = a.kept or b.kept, a.suspect or b.suspect
    return replace(a, score=max(a.score, b.score), kept=kept, label=label, track=track, suspect=suspect)


def _both(a: Object, b: Object) -> Object:
    track = a.track and b.track and a.track is not b.track and a.track.during(b.track.spans)
    suspect = (a.suspect or b.suspect) and (a.kept or a.suspect) and (b.kept or b.suspect)
    both = a.following(track) if track else a
    return replace(both, score=min(a.score, b.score), kept=a.kept and b.kept, suspect=suspect)

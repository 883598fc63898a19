"""Where an object of a video is, over time. Times are in seconds from the first frame."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .geometry import Box

Span = tuple[float, float]  # from the first time up to, but without, the second


def clock(seconds: float) -> str:
    """A time as a player shows it: 0:06, 0:06.5, 1:02:03."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    rest = f"{milliseconds / 1000:06.3f}".rstrip("0").rstrip(".")
    return f"{minutes // 60}:{minutes % 60:02}:{rest}" if minutes >= 60 else f"{minutes}:{rest}"


def span_text(span: Span) -> str:
    """To a tenth of a second, rounded outwards."""
    start, end = round(span[0] * 10, 3), round(span[1] * 10, 3)
    return f"{clock(math.floor(start) / 10)} to {clock(math.ceil(end) / 10)}"


def spans_text(spans: Iterable[Span], most: int = 8) -> str:
    """For a sentence: the first few spans, and how many more there are."""
    texts = [span_text(span) for span in spans]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def united(spans: Iterable[Span], gap: float = 0.0) -> tuple[Span, ...]:
    """In order, with those joined that are at most `gap` apart."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + gap:
            joined[-1] = (joined[-1][0], max(joined[-1][1], float(end)))
        elif end > start:
            joined.append((float(start), float(end)))
    return tuple(joined)


def shared(first: Iterable[Span], second: Iterable[Span]) -> tuple[Span, ...]:
    """The times that are in both."""
    others = list(second)
    return united((max(a, c), min(b, d)) for a, b in first for c, d in others)


def within(spans: Iterable[Span], time: float) -> bool:
    return any(start <= time < end for start, end in spans)


@dataclass(frozen=True, eq=False)
class Track:
    """The sightings of one object, in order, and the spans in which it counts as in view."""

    times: np.ndarray
    boxes: np.ndarray  # x0, y0, x1, y1 for each time
    clarity: np.ndarray  # how well each sighting shows it: large, whole and unhidden is best
    spans: tuple[Span, ...]
    drift: np.ndarray  # for each time, how far the camera has carried a still point: x, y and log scale

    @classmethod
    def fixed(cls, box: Box, spans: tuple[Span, ...], time: float) -> "Track":
        """A box that stays where it is."""
        return cls(np.array([time]), np.array([box], float), np.ones(1), spans, np.zeros((1, 3)))

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans)

    @property
    def clearest(self) -> float:
        """The time of its best sighting."""
        return float(self.times[self.clarity.argmax()])

    def views(self, most: int) -> list[float]:
        """The time of the clearest sighting in each of `most` stretches, the clearest first."""
        stretches = (each for each in np.array_split(np.arange(len(self.times)), most) if len(each))
        best = (each[self.clarity[each].argmax()] for each in stretches)
        return [float(self.times[n]) for n in sorted(best, key=lambda n: -self.clarity[n])]

    def boxes_at(self, times: np.ndarray) -> np.ndarray:
        """Between two sightings it moves evenly. Before the first and after the last it stays."""
        return np.stack([np.interp(times, self.times, edge) for edge in self.boxes.T], -1)

    def box_at(self, time: float) -> Box:
        near = self.around(time)
        return Box(*(float(np.interp(time, self.times[near], edge)) for edge in self.boxes[near].T))

    def around(self, time: float) -> slice:
        """The sightings on either side of a time."""
        after = int(np.searchsorted(self.times, time))
        return slice(max(after - 1, 0), after + 1)

    def clarity_at(self, time: float) -> float:
        """From 0 to 1, its best."""
        return float(np.interp(time, self.times, self.clarity) / self.clarity.max())

    def during(self, spans: Iterable[Span]) -> "Track | None":
        """The part of it in `spans`; None if there is none."""
        spans = shared(self.spans, spans)
        if not spans:
            return None
        inside = np.any([(start <= self.times) & (self.times < end) for start, end in spans], 0)
        # Its place at each span's ends is kept too, so that it moves as it did.
        ends = np.array([(start, max(start, end - 1e-3)) for start, end in spans]).ravel()
        times = np.union1d(self.times[inside], ends)
        clarity = np.interp(times, self.times, self.clarity) * np.where(np.isin(times, self.times), 1, 1e-3)
        drift = np.stack([np.interp(times, self.times, part) for part in self.drift.T], -1)
        return Track(times, self.boxes_at(times), clarity, spans, drift)

    def __or__(self, other: "Track") -> "Track":
        """Both as one object's. Where both have a sighting, this one's counts."""
        _, order = np.unique(np.concatenate([self.times, other.times]), return_index=True)
        parts = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])[order]
            for name in ("times", "boxes", "clarity", "drift")
        }
        return replace(self, spans=united([*self.spans, *other.spans]), **parts)

    def overlap(self, other: "Track") -> float:
        """The mean IoU of their boxes, over the sightings of the shorter."""
        short, long = sorted((self, other), key=lambda track: track.seconds)
        if not shared(short.spans, long.spans):
            return 0.0
        some = short.times[:: max(len(short.times) // 20, 1)]
        return float(np.mean([within(long.spans, t) and short.box_at(t).iou(long.box_at(t)) for t in some]))

"""From boxes in frames to tracks. It knows nothing of what found the boxes.

Boxes are first linked from one frame to the next, the sure ones before the faint. The pieces that this leaves
are then joined across longer gaps, with the whole video known.
"""

import bisect
import math
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...values import Box, Image, Object, Track, united
from ...values.tracks import shared, within
from ...values.video.change import STEADY, Shift

FAINT = 0.1  # a box that scores less is ignored
DOUBTFUL = 0.15  # and one that scores less can only carry a track on
_MEMORY = 0.7  # seconds for which a track that was not seen is linked from frame to frame
_LONGEST_GAP = 20.0  # seconds across which pieces are joined
_PACE_SECONDS = 0.8  # over which an object's speed is measured
_FASTEST = 6.0  # sizes a second: the doubt about the speed of an object that was seen once
_GATE = 7.0  # the highest cost of a link; costs are squared errors, in standard deviations
_FAINT_GATE = 5.0
_JOIN_GATE = 7.0
_TURN = 2.0  # the cost of supposing that an object stopped or turned while it was hidden
_UNEXPLAINED = 4.0  # and of supposing that one vanished in mid-picture, and another appeared there
_END_SECONDS = 2.0  # of a piece, within which its last clear sighting is sought
_CLEAR = 0.8  # of the usual clarity in those seconds
_BRIEF, _WEAK = 2.0, 0.8  # seconds, and a score: a track below either may be the shadow of others
_SHADOW_IOU = 0.25
_UNLIKE = 0.16  # the usual distance between the colours of two sightings of one object
_SHORTEST = 0.45  # seconds for which a real object is surely seen, at the least
_TOO_SHORT = 0.05  # the most that a shorter track scores
_OF_THE_BEST = 0.75  # the share of the best track's score at which another has even odds
_TRAVELS = 0.7  # of its size
_MOST_REJECTED = 20
_TINTS = (0.25, 0.305, 0.36, 0.42)  # shares of red, or of blue, that part five tints
COLOURS = 2 * 6 * 5 * 5  # two halves, six levels of light, and the tints
_EDGE = 0.01  # of the picture
_EDGE_SECONDS = 0.4  # what would reach the edge this soon after its last sighting has left there


@dataclass(frozen=True)
class Sample:
    """What a search found in one frame."""

    time: float
    items: tuple[Object, ...]
    colours: np.ndarray  # a row of `colours_of` for each
    shift: Shift | None = STEADY  # of the camera since the sample before; None at a cut


def colours_of(image: Image, box: Box) -> np.ndarray:
    """A unit vector of the colours in the upper and the lower half of a box's middle."""
    pixels = image.crop(box.padded(-0.2 * box.width, -0.05 * box.height)).array
    pixels = pixels[:: max(len(pixels) // 48, 1), :: max(pixels.shape[1] // 24, 1)].astype(np.float32)
    light = pixels.sum(-1, keepdims=True)
    tint = (pixels + 8) / (light + 24)  # so that near-black, whose hue is noise, counts as grey
    bins = (np.sqrt(light[..., 0] / 766) * 6).astype(int) * 25
    bins += np.digitize(tint[..., 0], _TINTS) * 5 + np.digitize(tint[..., 2], _TINTS)
    counts = np.concatenate(
        [np.bincount(half.ravel(), minlength=COLOURS // 2) for half in np.array_split(bins, 2)]
    )
    return np.sqrt(counts / max(counts.sum(), 1)).astype(np.float16)


class _Piece:
    """A stretch of one object's track. A row is a time, a box, a score, a clarity and the camera's drift."""

    def __init__(self, first: Object, shot: int, frame: Box) -> None:
        self.first, self.shot, self.frame, self.labels = first, shot, frame, Counter[str]()
        self.data, self.colours = array("d"), np.zeros(COLOURS, np.float32)

    @property
    def rows(self) -> np.ndarray:
        return np.array(self.data).reshape(-1, 10)

    @property
    def start(self) -> float:
        return self.data[0]

    @property
    def end(self) -> float:
        return self.data[-10]

    @property
    def look(self) -> np.ndarray:
        return self.colours / max(float(np.linalg.norm(self.colours)), 1e-9)

    def pace(self) -> "_Pace":
        return _Pace.of(np.array(self.data[-600:]).reshape(-1, 10)[::-1], self.frame)


@dataclass(frozen=True)
class _Pace:
    """Where an object is at one end of a piece, with the camera's motion taken out, and how it moves."""

    time: float
    centre: np.ndarray
    sides: np.ndarray
    cut: np.ndarray  # whether the picture's edge cuts off its width, and its height
    speed: np.ndarray
    doubt: float  # of the speed, in its own sizes a second

    @classmethod
    def of(cls, rows: np.ndarray, frame: Box) -> "_Pace":
        """The first row is the end."""
        rows = rows[np.abs(rows[:, 0] - rows[0, 0]) <= _PACE_SECONDS]
        times, centres = rows[:, 0] - rows[0, 0], (rows[:, 1:3] + rows[:, 3:5]) / 2 - rows[:, 7:9]
        sides = np.maximum(np.median(rows[:3, 3:5] - rows[:3, 1:3], 0), 1.0)
        spread = times - times.mean()
        speed = spread @ centres / (spread @ spread + 1e-4)
        centre = (centres[0] + centres.mean(0) - speed * times.mean()) / 2
        doubt = min(0.05 / math.sqrt(spread @ spread + 1e-9), _FASTEST) + 0.25
        cut, pace = cut_off(rows[0, 1:5], frame), speed / math.sqrt(sides.prod())
        doubt += math.hypot(*pace * np.where(cut, 1.0, 0.2))  # a cut box's centre moves at half the speed
        return cls(rows[0, 0], centre, sides, cut, speed, doubt)

    def stopped(self, gap: float) -> "_Pace":
        """As if it had stopped or turned, and then wandered any way for `gap` seconds."""
        pace = math.hypot(*self.speed) / math.sqrt(self.sides.prod())
        return replace(self, speed=np.zeros(2), doubt=(0.25 + 0.6 * pace) / math.sqrt(max(gap, 1.0)))

    def cost(self, time: float, centres: np.ndarray, sides: np.ndarray, cut: np.ndarray) -> np.ndarray:
        """How unlikely it is to have each of these centres and sizes at `time`."""
        gap = abs(time - self.time)
        cut = cut | self.cut
        usual = (self.sides + sides) / 2
        usual = np.where(cut, np.maximum(usual, usual[..., ::-1] / 2), usual)
        spread = np.hypot(0.16 * usual, self.doubt * gap * np.sqrt(usual.prod(-1, keepdims=True)) * 0.7)
        miss = (centres - self.centre - self.speed * (time - self.time)) / spread
        growth = np.log(sides / self.sides) / (np.array([0.35, 0.22]) + 0.1 * min(gap, 2) + cut)
        # A wide guess fits anything, so it must not win over a narrow one that fits too.
        return np.asarray((miss**2).sum(-1) + (growth**2).sum(-1) + np.log(spread / (0.16 * usual)).mean(-1))


@dataclass(frozen=True)
class _End:
    """One end of a piece, at its last clear sighting, since boxes go wrong as an object gets hidden."""

    piece: _Piece
    pace: _Pace
    at_edge: bool  # of the picture, going out or coming in
    sureness: float  # from 0 to 1, that the piece is of a real object

    @classmethod
    def of(cls, piece: _Piece, at_start: bool = False) -> "_End":
        rows = piece.rows if at_start else piece.rows[::-1]
        rows = rows[np.abs(rows[:, 0] - rows[0, 0]) <= _END_SECONDS]
        last = _Pace.of(rows, piece.frame)
        onward = last.speed * (-1 if at_start else 1)
        soon = rows[0, 1:5] + np.tile(onward, 2) * _EDGE_SECONDS
        outward = onward @ (cut_off(soon, piece.frame) * np.sign(soon[:2] + soon[2:] - piece.frame[2:]))
        at_edge = bool(outward > 0.1 * math.sqrt(last.sides.prod()))
        clear = rows[rows[:, 6] >= _CLEAR * np.median(rows[:, 6])]
        sureness = min((2 * piece.rows[:, 5] - 1).clip(0).sum() / 4, 1.0)  # four certain sightings will do
        return cls(piece, last if at_edge else _Pace.of(clear, piece.frame), at_edge, sureness)

    def cost(self, later: "_End", lenient: bool) -> float:
        """How unlikely it is that the piece which starts at `later` carries this one on."""
        tail, head, pieces = self.pace, later.pace, (self.piece, later.piece)
        gap, seen = head.time - tail.time, min(each.end - each.start for each in pieces)
        if pieces[0].shot != pieces[1].shot or gap > 1 + 10 * seen:  # a glimpse vouches for little
            return math.inf

        def moved(tail: _Pace, head: _Pace) -> float:
            both = ((tail, head), (head, tail))
            return sum(float(a.cost(b.time, b.centre, b.sides, b.cut)) for a, b in both) / 2

        cost = moved(tail, head)
        if self.at_edge or later.at_edge:  # what goes out is gone: the next to come in is more often another
            cost += min(gap, 2.0) * 2 * (self.at_edge + later.at_edge)
        elif lenient:
            cost = min(cost, moved(tail.stopped(gap), head.stopped(gap)) + _TURN)
            cost -= _UNEXPLAINED * min(self.sureness, later.sureness)
        return cost + float(_unlikeness(pieces[0].look @ pieces[1].look)) + 0.1 * gap


class Linker:
    """Takes a video's samples in order, and keeps only numbers of them."""

    def __init__(self, image: Image, end: float, hiding: bool = False) -> None:
        """When `hiding`, whatever was once doubtful stays so, however briefly it was seen."""
        self.image, self.end, self.frame, self.hiding = image, end, image.original.box, hiding
        self.times: list[float] = []
        self.cuts: list[float] = []
        self.pieces: dict[_Piece, None] = {}  # an ordered set
        self._live: list[_Piece] = []
        self._drift = np.zeros(3)

    def add(self, sample: Sample) -> None:
        if sample.shift is None:
            self.cuts.append(sample.time)
            self._live = []
        self._drift += sample.shift or STEADY
        recent = self.times[-1] if self.times else sample.time
        ended = [each for each in self._live if each.end < min(sample.time - _MEMORY, recent)]
        for piece in ended:
            self._live.remove(piece)
            if not (self.hiding or piece.labels.total() or len(piece.rows) > 2):  # a long video has many such
                del self.pieces[piece]
        self.times.append(sample.time)
        items, boxes = sample.items, np.reshape([item.box for item in sample.items], (-1, 4))
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 - self._drift[:2]
        sides, colours = np.maximum(boxes[:, 2:] - boxes[:, :2], 1.0), sample.colours.astype(np.float32)
        cut = cut_off(boxes, self.frame)
        costs = np.zeros((len(self._live), len(items)))
        for row, piece in enumerate(self._live if items else ()):
            costs[row] = piece.pace().cost(sample.time, centres, sides, cut)
            costs[row] += _unlikeness(colours @ piece.look)
        sure = np.array([item.kept for item in items], bool)
        owners: dict[int, _Piece] = {}
        for columns, gate in ((sure, _GATE), (~sure, _FAINT_GATE)):
            for row, column in _cheapest(np.where(columns, costs, np.inf), gate):
                owners[column], costs[row] = self._live[row], np.inf
        for n, item in enumerate(items):
            # A faint box on a sure one is a second guess at the same object.
            apart = _crowding(item, items) < (0.9 if self.hiding else 0.5)
            if n not in owners and (item.kept or (item.score >= DOUBTFUL and apart)):
                owners[n] = _Piece(item, len(self.cuts), self.frame)
                self.pieces[owners[n]] = None
                self._live.append(owners[n])
            if n in owners:
                piece = owners[n]
                hidden = _crowding(item, items) * 0.8
                whole = (1 - hidden) * (0.4 if cut[n].any() else 1.0)
                clarity = item.score * math.sqrt(item.box.area) * whole + 1e-6
                piece.data.extend((sample.time, *item.box, item.score, clarity, *self._drift))
                piece.colours += colours[n] * item.score * (1 - hidden) ** 2
                piece.labels[item.label] += 1 if item.kept else 0

    def objects(self) -> list[Object]:
        """An object for each track, numbered in order of appearance. One that is too short is rejected."""
        chances = {piece: self._chance(piece.rows) for piece in self._joined()}
        # A finder's faint errors last from frame to frame, so a track is held against its best one here.
        bar = max(0.5, _OF_THE_BEST * max(chances.values(), default=0.0))
        odds = {piece: (p * (1 - bar) / (bar * (1.001 - p))) ** 2 for piece, p in chances.items()}
        items = [self._object(piece, each / (1 + each)) for piece, each in odds.items()]
        sure = [item.track for item in items if item.kept and item.track]
        items = [i.tested(2 * DOUBTFUL, False) if i.kept and _is_shadow(i, sure) else i for i in items]
        rejected = sorted((item for item in items if not item.kept), key=lambda item: -item.score)
        items = [item for item in items if item.kept] + rejected[: None if self.hiding else _MOST_REJECTED]
        return [replace(item, number=number) for number, item in enumerate(items, 1)]

    def _joined(self) -> list[_Piece]:
        """The pieces, each continued by the later one that fits it best.

        Joins are stricter when hiding, since a stranger who is joined to a spared track would show.
        """
        lenient, longest = not self.hiding, _LONGEST_GAP / (2 if self.hiding else 1)
        pieces, starts = list(self.pieces), [piece.start for piece in self.pieces]
        heads, links = [_End.of(piece, at_start=True) for piece in pieces], []
        for n, piece in enumerate(pieces):
            tail = _End.of(piece)
            end = tail.pace.time if lenient else piece.end  # its last, poor sightings may be of a neighbour
            for m in range(bisect.bisect(starts, end), bisect.bisect(starts, end + longest)):
                if pieces[m].end > piece.end and (cost := tail.cost(heads[m], lenient)) < _JOIN_GATE:
                    links.append((cost, n, m))
        after: dict[int, int] = {}
        taken: set[int] = set()
        for _, n, m in sorted(links):
            if n not in after and m not in taken:
                after[n] = m
                taken.add(m)
        for n in sorted(after, reverse=True):
            piece, later = pieces[n], pieces[after[n]]
            rows = piece.rows
            piece.data = array("d", rows[rows[:, 0] < later.start].ravel()) + later.data
            piece.labels.update(later.labels)
        return [piece for n, piece in enumerate(pieces) if n not in taken]

    def _object(self, piece: _Piece, score: float) -> Object:
        rows = piece.rows
        times = rows[:, 0]
        reach = [self._reach(time) for time in times]
        sure = sum(end - start for (start, end), p in zip(reach, rows[:, 5], strict=True) if p > 0.5)
        if sure < min(_SHORTEST, self.end / 2):
            score = min(score, _TOO_SHORT)
        elif sure < min(2 * _SHORTEST, self.end / 2):
            score = min(score, 0.8)
        if self.hiding:
            score = max(score, min(float(rows[:, 5].max()), 2 * DOUBTFUL))
        track = Track(times, rows[:, 1:5], rows[:, 6], united(reach, math.inf), rows[:, 7:])
        label = piece.labels.most_common(1)[0][0]
        item = replace(piece.first, image=self.image, label=label, score=score, kept=score > 0.5)
        return item.following(track)

    def _chance(self, rows: np.ndarray) -> float:
        """The score of a whole track.

        One that travels was found afresh in each place, so its better sightings speak for it. For one that
        stays, the finder only repeats itself, and the frames in which it found nothing speak too.
        """
        centres = (rows[:, 1:3] + rows[:, 3:5]) / 2 - rows[:, 7:9]
        size = np.median(np.sqrt((rows[:, 3:5] - rows[:, 1:3]).prod(1)))
        if np.ptp(centres, axis=0).max() > _TRAVELS * size:
            return float(np.sort(rows[:, 5])[len(rows) // 2 :].mean())
        missed = np.diff([bisect.bisect_left(self.times, time) for time in rows[:, 0]]) - 1
        flickers = missed[np.diff(rows[:, 0]) <= _MEMORY].sum()  # for longer, something stood before it
        return float(rows[:, 5].sum() / (len(rows) + flickers))

    def _reach(self, time: float) -> tuple[float, float]:
        """A sighting stands for the time up to halfway to the samples on either side."""
        n = bisect.bisect_left(self.times, time)
        start = time if not n or time in self.cuts else max((self.times[n - 1] + time) / 2, time - 0.1)
        after = self.times[n + 1] if n + 1 < len(self.times) else None
        # Where frames are far apart, as in a screen recording, each stays until the next.
        return start, self.end if after is None else max((time + after) / 2, after - 0.1)


def _is_shadow(item: Object, others: list[Track]) -> bool:
    """Whether it is slight, and stays on fuller tracks: a box round two who pass, or round a part of one."""
    track = item.track
    if not track or (track.seconds > _BRIEF and item.score > _WEAK):
        return False
    fuller = [o for o in others if len(o.times) > 2 * len(track.times) and shared(o.spans, track.spans)]
    ious = [[within(o.spans, t) and o.box_at(t).iou(track.box_at(t)) for o in fuller] for t in track.times]
    return bool(fuller and np.median(np.max(ious, 1)) > _SHADOW_IOU)


def cut_off(boxes: np.ndarray, frame: Box) -> np.ndarray:
    """Whether each box touches the picture's side, and its top or bottom."""
    margin = _EDGE * max(frame.width, frame.height)
    return np.asarray((boxes[..., :2] < margin) | (boxes[..., 2:] > np.array(frame[2:]) - margin))


def _unlikeness(likeness: np.ndarray) -> np.ndarray:
    """A cost, from the dot product of two objects' colours. It is bounded, as light can change at once."""
    return np.minimum(((1 - likeness) / _UNLIKE) ** 2, 6.0)


def _crowding(item: Object, others: tuple[Object, ...]) -> float:
    """The share of its box that a sure other one covers."""
    return max((item.box.share_inside(o.box) for o in others if o.kept and o is not item), default=0.0)


def _cheapest(costs: np.ndarray, gate: float) -> Iterator[tuple[int, int]]:
    """Pairs of a row and a column, each used once, the cheapest first."""
    rows, columns = set(), set()
    pairs = np.argwhere(costs < gate)
    for row, column in pairs[np.argsort(costs[tuple(pairs.T)], kind="stable")].tolist():
        if row not in rows and column not in columns:
            rows.add(row)
            columns.add(column)
            yield row, column

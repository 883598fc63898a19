"""What objects do in a video: where they go, for how long, and which zones they enter or cross."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from visprog import (
    Context,
    Image,
    Object,
    Objects,
    Query,
    StepError,
    Track,
    Uncertain,
    Video,
    Zone,
    choices_hint,
    module,
    span_text,
    united,
)

from .perception.crops import with_margin
from .perception.judging import WORTH_A_LOOK

Way = Literal["left", "right", "up", "down", "towards", "away", "still", "any"]
Across = Literal["any", "left", "right", "up", "down", "in", "out"]

_SIDEWAYS = ("left", "right", "up", "down")

# Distances are in the object's own size, so they hold near the camera and far from it.
_MOVED = 0.5  # less is a detector's jitter, or a person who shifts in a chair
_CLEAR_OF_EDGE = 0.15  # it has changed sides only once its centre is this far past a line
_DEPTH_WEIGHT = 2.5  # to double in size counts as much as a walk of 1.7 times its size
_STEP = 0.04  # seconds between the places at which a path is tested against a zone
_MIDDLES = {"middle": (0.5, 0.0, 0.5, 1.0), "horizontal middle": (0.0, 0.5, 1.0, 0.5)}
_NO_VIDEO = "That is a question about time, and this is a still picture. Give a video."
_ANY_ZONE = frozenset({"the", "a", "my", "line", "zone", "area", "region", "marked", "polygon", "box"})


@module(replay=True, video="tracks", kind="attribute", says="direction")
def direction(target: Object, context: Context) -> Uncertain[str]:
    """Which way it moves in a video: left, right, up, down, towards, away or still.

    Ways are as seen in the picture, from where it is first seen to where it gets farthest. Towards and away
    are from the camera. Of a photo, the VQA model guesses.
    """
    way = Uncertain.best(_ways(target) if target.track else _guessed([target], context)[0])
    context.observe(target, "direction", way.value, way.probability)
    return way


@module(
    replay=True,
    video="tracks",
    says={way: f"moving {way}" for way in _SIDEWAYS}
    | {"any": "moving", "still": "not moving", "towards": "coming closer", "away": "moving away"},
)
def moving(objects: Objects, way: Way = "any", *, context: Context) -> Objects:
    """Those that move that way in a video.

    Of a photo, the VQA model guesses.
    """
    if isinstance(objects.image, Video):
        ways = [_ways(item) for item in objects.candidates]
    else:
        objects = objects.plausible(WORTH_A_LOOK)
        ways = _guessed(objects.candidates, context)
    chances = [1 - each["still"] if way == "any" else each[way] for each in ways]
    likeliest = [Uncertain.best(each).value for each in ways]
    passes = [each != "still" if way == "any" else each == way for each in likeliest]
    items = (
        replace(item, score=item.score * p, kept=item.kept and passed)
        for item, p, passed in zip(objects.candidates, chances, passes, strict=True)
    )
    return objects.with_candidates(items)


@module(replay=True, video="tracks", kind="measure", says="time in view of {target}", unit="seconds")
def duration(target: Object) -> float:
    """For how many seconds it is in view, in a video."""
    return round(_track(target).seconds, 1)


@module(
    replay=True,
    video="tracks",
    says="{objects} {is} in view from {value}",
    step="see when {objects} {is} in view",
)
def when(objects: Objects) -> list[str]:
    """The spans of a video in which any is in view."""
    _require_video(objects.image)
    return [span_text(span) for span in united((s for item in objects for s in _track(item).spans), 0.1)]


@module(
    replay=True,
    video="tracks",
    says="of {objects}, the most in view at once is {value}",
    step="count the most of {objects} in view at once",
)
def at_once(objects: Objects) -> Uncertain[int]:
    """The most that are in view together, in a video."""
    _require_video(objects.image)
    crowd = objects.at(objects.fullest_time())
    return Uncertain.successes([crowd.missed, *(item.score for item in crowd.candidates)], len(crowd))


@module(
    replay=True,
    video="tracks",
    cache=False,
    says={
        "any": "crossing the {zone}",
        "in": "entering the {zone}",
        "out": "leaving the {zone}",
        **{way: f"crossing the {{zone}} going {way}" for way in _SIDEWAYS},
    },
)
def crossing(objects: Objects, zone: str = "line", way: Across = "any", *, context: Context) -> Objects:
    """Those that cross a line in a video, or go in or out of a zone.

    An object's centre must get clear of the line, so jitter counts nothing. One that crosses twice is still
    one object.
    """
    _require_video(objects.image)
    edge = _zone(zone, context, line=way not in ("in", "out"))
    if edge.is_line and way in ("in", "out"):
        raise StepError(
            f"The zone '{edge.name}' is a line, which has no inside. Ask for left, right, up or down, "
            "or give it three points or more."
        )
    ways = [_crossings(item, edge) for item in objects.candidates]
    return objects.judged(float(bool(each) if way == "any" else way in each) for each in ways)


@module(replay=True, video="tracks", cache=False, says="in the {zone}")
def in_zone(objects: Objects, zone: str = "zone", *, context: Context) -> Objects:
    """Those whose centre is in a zone; in a video, for as long as it is."""
    area = _zone(zone, context, line=False)
    if area.is_line:
        raise StepError(
            f"The zone '{area.name}' is a line, which has no inside. Give it three points or more."
        )
    parts = [_part_inside(item, area) for item in objects.candidates]
    return objects.with_candidates(part for part in parts if part)


def _require_video(image: Image) -> None:
    if not isinstance(image, Video):
        raise StepError(_NO_VIDEO)


def _track(item: Object) -> Track:
    if item.track is None:
        raise StepError(_NO_VIDEO)
    return item.track


def _ways(item: Object) -> dict[str, float]:
    """The probability of each way, by its move from its first place to its farthest."""
    track, frame = _track(item), item.image.original.box
    boxes = _steadied(track.boxes)
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 1.0)
    moves = ((boxes[:, :2] + boxes[:, 2:]) / 2 - track.drift[:, :2]) / np.median(np.sqrt(sides.prod(1)))
    moves -= moves[0]
    x, y = moves[np.linalg.norm(moves, axis=1).argmax()]
    # Size tells of distance only where the picture's edge cuts nothing off, and both sides change alike.
    whole = (boxes[:, :2] > 0.01 * frame.width).all(1) & (boxes[:, 2:] < 0.99 * np.array(frame[2:])).all(1)
    sizes = (np.log(sides) - track.drift[:, 2:])[whole]
    growth = np.median([*(sizes[-1] - sizes[0]), 0.0]) * _DEPTH_WEIGHT if len(sizes) else 0.0
    moved = {"right": x, "left": -x, "down": y, "up": -y, "towards": growth, "away": -growth}
    weights = {way: max(float(amount), 0.0) ** 6 for way, amount in moved.items()}
    still = 1 / (1 + (math.hypot(x, y, growth) / _MOVED) ** 6)
    total = sum(weights.values()) or 1.0
    return {way: (1 - still) * weight / total for way, weight in weights.items()} | {"still": still}


def _guessed(items: Sequence[Object], context: Context) -> list[dict[str, float]]:
    """`_ways`, for objects of a photo."""
    context.note("A photo shows no motion, so the VQA model guessed it.", caveat=True)
    views = [(with_margin(item), item.label) for item in items]
    moves = context.vqa.choose([Query(view, f"Is the {name} moving?") for view, name in views], ("yes", "no"))
    going = tuple(way for way in get_args(Way) if way not in ("still", "any"))
    ways = context.vqa.choose([Query(view, f"Which way is the {name} going?") for view, name in views], going)
    return [
        {way: p * move["yes"] for way, p in each.items()} | {"still": move["no"]}
        for move, each in zip(moves, ways, strict=True)
    ]


def _steadied(boxes: np.ndarray) -> np.ndarray:
    """The median of three sightings running, so that one bad box moves nothing."""
    if len(boxes) < 5:
        return boxes
    before, after = 3 * boxes[1] - 2 * boxes[2], 3 * boxes[-2] - 2 * boxes[-3]  # Tukey's end rule
    padded = np.vstack([before, boxes, after])
    return np.median([padded[:-2], boxes, padded[2:]], 0)


def _zone(name: str, context: Context, line: bool) -> Zone:
    """By its name, give or take words such as "the" and "area"; with only such words, the only one."""

    def words(text: str) -> set[str]:
        return set(
            re.findall(r"[^\W_]+", text.casefold().replace("centre", "middle").replace("center", "middle"))
        )

    zones, wanted = list(context.zones.values()), words(name)
    own = wanted - _ANY_ZONE or wanted - {"the", "line", "zone", "area"}
    shaped = [zone for zone in zones if zone.is_line == line] or zones
    for fitting in (
        [zone for zone in zones if words(zone.name) == wanted],
        [zone for zone in zones if own and own <= words(zone.name)],
        [zone for zone in zones if words(zone.name) <= wanted and words(zone.name) - _ANY_ZONE],
        [Zone(n, points) for n, points in _MIDDLES.items() if line and words(n) == own - {"vertical"}],
    ):
        if len(fitting) == 1:
            return fitting[0]
    if len(shaped) == 1 and (wanted <= _ANY_ZONE or words(shaped[0].name) <= _ANY_ZONE):
        return shaped[0]
    example = "0.5,0,0.5,1" if line else "0,0.5,1,0.5,1,1,0,1"
    hint = f" {choices_hint(name, context.zones)}" if zones else ""
    raise StepError(
        f"There is no zone '{name}'.{hint} Draw it in the page, "
        f'or give its points as fractions with --zone "{name or "gate"}={example}".'
    )


def _path(item: Object) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Close times in its spans, its centre at each, and how far past an edge that must be to count."""
    track = _track(item)
    times = np.concatenate([np.arange(start, end, _STEP) for start, end in track.spans])
    boxes = replace(track, boxes=_steadied(track.boxes)).boxes_at(times)
    sizes = np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]).prod(1)))
    return times, (boxes[:, :2] + boxes[:, 2:]) / 2, sizes * _CLEAR_OF_EDGE


def _depths(points: np.ndarray, zone: Zone, image: Image) -> np.ndarray:
    """How far each point is inside a polygon, or on one side of a line. The other side is negative."""
    corners = zone.corners(image.original.width, image.original.height)
    if zone.is_line:
        (dx, dy), (x, y) = corners[1] - corners[0], (points - corners[0]).T
        return np.asarray((dx * y - dy * x) / math.hypot(dx, dy))
    import cv2

    outline = corners.astype(np.float32)
    return np.array([cv2.pointPolygonTest(outline, point, True) for point in points.tolist()])


def _sides(depths: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """True or False for each place. A change of side counts only if it goes on to get clear of the edge."""
    sides, clear = depths >= 0, np.flatnonzero(np.abs(depths) > margins)
    if not len(clear):
        return np.full(len(sides), np.median(depths) >= 0)
    settled = np.full(len(sides), sides[clear[0]])
    for before, after in itertools.pairwise(clear.tolist()):
        if sides[before] != sides[after]:
            settled[before + 1 + np.flatnonzero(sides[before:after] == sides[before])[-1] :] = sides[after]
    return settled


def _crossings(item: Object, zone: Zone) -> set[str]:
    """Every way in which it crossed. A line ends at its two points."""
    _, centres, margins = _path(item)
    sides = _sides(_depths(centres, zone, item.image), margins)
    start, end = zone.corners(item.image.original.width, item.image.original.height)[:2]
    along, ways = end - start, set()
    for n in map(int, np.flatnonzero(sides[1:] != sides[:-1]) + 1):
        if not zone.is_line:
            ways.add("in" if sides[n] else "out")
            x, y = centres[min(n + 5, len(centres) - 1)] - centres[max(n - 5, 0)]
        elif 0 <= (centres[n] - start) @ along <= along @ along:
            x, y = np.array([-along[1], along[0]]) * (1 if sides[n] else -1)
        else:
            continue
        # Across a slanting line it goes both ways at once: down and to the left, say.
        if abs(x) > abs(y) / 3:
            ways.add("right" if x > 0 else "left")
        if abs(y) > abs(x) / 3:
            ways.add("down" if y > 0 else "up")
    return ways


def _part_inside(item: Object, zone: Zone) -> Object | None:
    if item.track is None:
        return item if _depths(np.array([item.box.center]), zone, item.image)[0] >= 0 else None
    times, centres, margins = _path(item)
    depths = _depths(centres, zone, item.image)
    # A zone narrower than the object leaves no room to get that far inside.
    narrowest = np.ptp(zone.corners(item.image.original.width, item.image.original.height), axis=0).min()
    inside = times[_sides(depths, np.minimum(margins, narrowest / 4))]
    track = item.track.during(united(((time, time + _STEP) for time in inside), 1e-6))
    return item.following(track) if track else None

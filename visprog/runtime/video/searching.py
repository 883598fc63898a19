"""A module that finds objects in a picture, run along a video."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ...values import Object, Objects, Track, clock, united
from ...values.tracks import spans_text, within
from ...values.video.change import STEADY, Glance, Shift
from ...values.video.footage import progress
from ..caching.step_cache import StepCache
from ..execution import Record
from .call import Told, VideoCall
from .following import to_the_edges
from .linking import COLOURS, DOUBTFUL, FAINT, Linker, Sample, colours_of

INTERVAL = {"fast": 0.3, "normal": 0.19, "thorough": 0.08}  # the least seconds between samples
_HIDING_INTERVAL = {"fast": 0.08, "normal": 0.0, "thorough": 0.0}
_LESSER_EFFORT = {"thorough": "normal"}
_PROBES = 4
_PART = 10  # seconds whose results are stored together, so that a stopped run resumes there
_CAMERA_MOVES = 0.03  # of the picture's width, from where it started
# Seconds between checks: while a doubt moves or a find has gone, with no doubt, and while a doubt stays put.
_SOON, _USUALLY, _AT_THE_LATEST = 0.4, 1.0, 3.0
_SWAY = 0.25  # of its size, by which a doubtful thing may move and still be where it was
_NEAR = 0.5  # seconds
_SAME_PLACE = 0.2  # an IoU

# What a frame gave: the objects (None: as in the frame before), their colours, and the camera's shift.
Found = tuple[Objects | None, np.ndarray, Shift | None, Record]


def sampled(times: np.ndarray, numbers: list[int], interval: float) -> list[int]:
    """Of `numbers`, the frames that are `interval` seconds apart, and any that stays on screen that long."""
    chosen = numbers[:1]
    for number in numbers[1:]:
        gap = times[number] - times[chosen[-1]]
        lasts = number + 1 == len(times) or times[number + 1] - times[number] >= interval
        if gap >= interval - 1e-3 or (lasts and gap >= interval / 3):
            chosen.append(number)
    return chosen


def search(call: VideoCall) -> Objects:
    """Each object once, with its track.

    Many frames vouch for an object, so each is searched with less effort than a photo. If that finds nothing
    where the full effort finds something, the whole video gets the full effort.
    """
    video, context = call.video, call.context
    effort = context.effort if context.hiding else _LESSER_EFFORT.get(context.effort, "fast")
    found = _search(call, effort)
    if len(found) or effort == context.effort:
        return found
    numbers = video.numbers
    likeliest = [video.clip.number_at(item.track.clearest) for item in found.rejected[:2] if item.track]
    spread = [numbers[(2 * n + 1) * len(numbers) // (2 * _PROBES)] for n in range(_PROBES)]
    for number in filter(video.is_readable, sorted({*likeliest, *spread})):
        values = call.values_at(float(video.times[number]))
        if len(call.on(values)[0]) > len(call.on(values, effort=effort)[0]):
            context.record.notes.clear()
            context.record.caveats.clear()
            return _search(call, context.effort)
    return found


def _search(call: VideoCall, effort: str) -> Objects:
    video, context = call.video, call.context
    linker, told, lost = Linker(video, video.spans[-1][1], context.hiding), Told(), []
    places: list[tuple[float, Object]] = []
    drift, farthest, missed, crowded = np.zeros(3), 0.0, list[float](), list[float]()
    found, sample = Objects(video), Sample(0.0, (), np.zeros(0))
    for number, result in _frames(call, effort):
        if result is None:
            lost.append(number)
            continue
        time, (new, colours, shift, record) = float(video.times[number]), result
        if new is not None:
            found = new
            sample = Sample(time, tuple(item for item in new.candidates if not item.doubt), colours)
            told.add(record)
        linker.add(replace(sample, time=time, shift=shift))
        places += [(time, item) for item in found.candidates if item.doubt]
        missed.append(found.missed)
        crowded += [time] * (found.incomplete or (context.hiding and found.missed >= 0.5))
        drift = np.zeros(3) if shift is None else drift + shift
        farthest = max(farthest, math.hypot(*drift[:2] / video.width, drift[2] / 2))
    if not linker.times:
        raise InputError(f"Cannot read the video {video.name}: none of its frames can be decoded.")
    told.tell(context)
    if lost:
        call.caveat(video.damage(lost))
    if linker.cuts:
        first = [clock(round(time, 1)) for time in linker.cuts[:8]]
        times = ", ".join(first) + ", ..." * (len(linker.cuts) > len(first))
        call.caveat(f"The video cuts at {times}, and what is seen after a cut counts as new.")
    if farthest > _CAMERA_MOVES and video.original is video:
        call.caveat("The camera moves, so tracks are less sure, and zones move with it.")
    if context.hiding and crowded:
        spans = united((max(time - _NEAR, 0), min(time + _NEAR, video.duration)) for time in crowded)
        call.caveat(f"From {spans_text(spans)} there may be more than were found.")
    items, samples = linker.objects(), len(linker.times)
    if not context.hiding and video.original is video:  # a cover has its own lead
        items = to_the_edges(items, video, linker.times)
    return replace(
        found,
        image=video,
        candidates=(*items, *_doubtful_places(places, items, call)),
        missed=max(missed) if context.hiding else sum(missed) / samples,
        incomplete=len(crowded) > (0 if context.hiding else samples / 4),  # one frame is enough to leak
    )


def _frames(call: VideoCall, effort: str) -> Iterator[tuple[int, Found | None]]:
    """Each sampled frame's number and what it gave; None for a damaged one."""
    video, context = call.video, call.context
    interval = (_HIDING_INTERVAL if context.hiding else INTERVAL)[context.effort]
    numbers = sampled(video.times, video.numbers, interval)
    before: int | None = None
    shown = progress(numbers, "Searching")
    for part, group in itertools.groupby(shown, lambda number: int(video.times[number] // _PART)):
        cache = StepCache(
            call.models, call.module, {**call.values, "part of the video": (part, effort)}, context
        )
        stored = cache.get()
        results: dict[int, Found | None] = stored[0] if stored else {}
        looker = _Looker(call, effort, before)
        for number in group:
            if not stored:
                results[number] = looker.look(number)
            before = number if results[number] else before
            yield number, results[number]
        if stored:
            context.record.used(*stored[1].roles)
        else:
            cache.put(results, Record(roles=context.record.roles))


@dataclass(frozen=True)
class _Check:
    """A search under `Context.hiding`, in which a finder also asks dearer models what it may have missed."""

    time: float
    glance: Glance
    sure: int
    doubts: list[Object]

    def holds_for(self, glance: Glance) -> bool:
        """Whether what was in doubt is still where it was."""
        sides = [min(item.box.width, item.box.height) for item in self.doubts]
        return bool(sides) and glance.same_as(self.glance, int(min(sides) * _SWAY))

    def is_due(self, time: float, glance: Glance, sure: int) -> bool:
        wait = _SOON if self.doubts or sure < self.sure else _USUALLY
        return time >= self.time + (_AT_THE_LATEST if self.holds_for(glance) else wait) - 1e-3


class _Looker:
    """Searches frames in order, except those in which nothing has changed since the last search."""

    def __init__(self, call: VideoCall, effort: str, before: int | None) -> None:
        self.call, self.effort = call, effort
        self.check: _Check | None = None
        self.glance = None if before is None else Glance(call.video.frames(before).array)
        self.searched: list[Object] | None = None

    def look(self, number: int) -> Found | None:
        call, video, context, check = self.call, self.call.video, self.call.context, self.check
        if not video.is_readable(number):
            return None
        time, frame = float(video.times[number]), video.frames(number)
        glance, earlier, before = Glance(frame.array), self.glance, self.searched or []
        due = context.hiding and (not check or check.is_due(time, glance, len(before)))
        unchecked = due and not (check and check.glance is earlier)
        if self.searched is not None and earlier and not unchecked and glance.same_as(earlier):
            return None, np.zeros(0), STEADY, Record()
        shift = glance.shift_from(earlier, [frame.local(item.box) for item in before]) if earlier else STEADY
        checks = due or (context.hiding and shift is None)
        found, record = call.on(call.values_at(time), effort=self.effort, hiding=checks)
        items = [item for item in found.candidates if item.kept or item.score >= FAINT or item.doubt]
        self.glance, self.searched = glance, list(found)
        if checks:
            doubts = [item for item in found.rejected if item.doubt or item.score >= DOUBTFUL]
            self.check = _Check(time, glance, len(found), doubts)
        elif check and check.holds_for(glance):
            items += [each for each in check.doubts if all(each.box.iou(item.box) < 0.5 for item in items)]
        light = tuple(replace(item, image=video, mask=None) for item in items)
        found = Objects(video, light, found.description, found.missed, incomplete=found.incomplete)
        colours = [colours_of(frame, item.box) for item in found.candidates if not item.doubt]
        return found, np.reshape(colours, (-1, COLOURS)), shift, Record(record.notes, caveats=record.caveats)


def _doubtful_places(
    places: list[tuple[float, Object]], items: list[Object], call: VideoCall
) -> list[Object]:
    """The places in doubt, linked by overlap. A track that was lost there for a moment settles it."""
    video, tracks = call.video, [item.track for item in items if item.track and item.kept]

    def is_bridged(time: float, place: Object) -> bool:
        return any(
            within([(track.spans[0][0] - _NEAR, track.spans[-1][1] + _NEAR)], time)
            and time not in track.times
            and track.box_at(time).share_inside(place.box) > 0.5
            for track in tracks
        )

    chains: list[dict[float, Object]] = []  # each is one place's sightings, by time
    live: list[dict[float, Object]] = []
    for time, place in places:
        if is_bridged(time, place):
            continue
        live = [chain for chain in live if next(reversed(chain)) >= time - 3 * _NEAR]
        lasts = ((chain, next(reversed(chain.values()))) for chain in live if time not in chain)
        fits = [(last.box.iou(place.box), chain) for chain, last in lasts if last.doubt == place.doubt]
        overlap, chain = max(fits, key=lambda fit: fit[0], default=(0.0, {}))
        if overlap < _SAME_PLACE:
            chains.append(chain := {})
            live.append(chain)
        chain[time] = place
    doubts = []
    for chain in chains:
        times, boxes = np.array(list(chain)), np.array([place.box for place in chain.values()])
        span = max(float(times[0]) - _NEAR, 0.0), min(float(times[-1]) + _NEAR, video.duration)
        track = Track(times, boxes, np.ones(len(times)), (span,), np.zeros((len(times), 3)))
        first = chain[times[0]]
        doubts.append(replace(first, id=f"{first.id}-{times[0]:.3f}").following(track))
    return doubts

"""A module that makes a picture, run on every frame of a video. Frames are made when they are wanted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...values import Box, Image, Mask, Object, Objects, Track, Video, united
from ...values.tracks import shared, spans_text, within
from ..caching.codec import fingerprint
from ..execution import Doubt
from .call import VideoCall
from .linking import DOUBTFUL

_LEAD = 0.6  # seconds by which a cover starts before its track, and ends after it
_GROWTH = 1.0  # of its size each second, on every side, while it is not seen
_MOST_GROWTH = 0.35
_RIM, _WIDEST_RIM = 0.75, 0.05  # of its size, and of the picture's: enough for a smear, and for ears and hair
_SOLID = np.ones((1, 1), bool)


def edit(call: VideoCall) -> Video:
    video, covers = call.video, call.module.video == "covers"
    if covers:
        call = replace(
            call, values={n: _generous(v) if n in call.sets else v for n, v in call.values.items()}
        )
    subjects = call.subjects
    single = next(iter(call.singles.values()), None)
    time = single.track.clearest if single and single.track else subjects.fullest_time()
    spans = video.spans
    if call.module.meaning.kind == "crop" and len(subjects):
        spans = shared(spans, united(s for item in subjects if item.track for s in item.track.spans)) or spans

    tracks = {n: {item.id: item.track for item in each.candidates} for n, each in call.sets.items()}

    def values_at(time: float) -> dict[str, Any]:
        values = call.values_at(time)
        return values | {n: _covers(values[n], tracks[n], time) for n in call.sets if covers}

    def frame(number: int) -> Image:
        made: Image = call.on(values_at(float(video.times[number])))[0]
        return made

    # The module reports a doubt only in a frame that has it, so each doubtful candidate gets a few.
    doubts: dict[str, Doubt] = {}
    tracked = {item.id: item for item in subjects.candidates}
    doubtful = [t for item in subjects.rejected if covers for t in _telling_times(item, subjects.spared)]
    for place in subjects.rejected if covers else ():
        if place.doubt and place.track:
            stills = ((t, values_at(t)[next(iter(call.sets))]) for t in place.track.times.tolist())
            doubtful.append(min(stills, key=lambda pair: _cover_of(place.at(pair[0]), pair[1]))[0])
    for moment in sorted({time, *doubtful}):
        record = call.on(values_at(moment))[1]
        for doubt in record.doubts:
            whole = Track.fixed(doubt.item.box, video.spans, time)
            item = tracked.get(doubt.item.id) or Object(
                video, video.box, doubt.item.label, 0, False, track=whole
            )
            if item.track and (item.id not in doubts or not doubt.hidden):
                reason = f"{doubt.reason} Look at {spans_text(item.track.spans)}."
                doubts[item.id] = Doubt(item, doubt.reason if doubt.hidden else reason, doubt.hidden)
        if moment == time:  # its caveats count what is in one frame
            call.adopt(
                [replace(record, notes=[n for n in record.notes if n not in record.caveats], caveats=[])]
            )
    call.context.record.doubts += doubts.values()
    if extra := sum(doubt.hidden for doubt in doubts.values()):
        call.caveat(f"{extra} doubtful {'find was' if extra == 1 else 'finds were'} hidden too.")
    how = fingerprint((call.module.name, call.module.source, call.values, call.models.step_key), placed=True)
    return video.derived(frame, how, time, spans)


def _telling_times(item: Object, spared: Sequence[Object]) -> list[float]:
    """When it is clearest, when largest, and when it most overlaps each spared object."""
    if not (track := item.track):
        return []
    times = [track.clearest, float(track.times[(track.boxes[:, 2:] - track.boxes[:, :2]).prod(1).argmax()])]
    for other in (each.track for each in spared if each.track):
        together = [time for time in track.times.tolist() if within(other.spans, time)]
        shares = {time: other.box_at(time).share_inside(track.box_at(time)) for time in together}
        times += [max(shares, key=shares.__getitem__)] if any(shares.values()) else []
    return times


def _cover_of(place: Object, still: Objects) -> float:
    """How far a doubtful place is settled in one frame: by a box over it, or by a drawn one in it."""
    boxes = (item for item in still.candidates if not item.doubt and (item.kept or item.score >= DOUBTFUL))
    shares = (max(place.box.share_inside(i.box), i.drawn * i.box.share_inside(place.box)) for i in boxes)
    return max(shares, default=0.0)


def _generous(objects: Objects) -> Objects:
    """With longer tracks, since a finder sees a thing late and loses it early."""
    assert isinstance(objects.image, Video)
    end = objects.image.duration

    def longer(item: Object) -> Object:
        if item.doubt or not item.track:
            return item
        spans = united((max(start - _LEAD, 0), min(stop + _LEAD, end)) for start, stop in item.track.spans)
        return replace(item, track=replace(item.track, spans=spans))

    return objects.with_candidates(map(longer, objects.candidates))


def _covers(still: Objects, tracks: Mapping[str, Track | None], time: float) -> Objects:
    """Boxes stand in for outlines, which would flicker, and grow where the object was not seen."""

    def cover(item: Object) -> Object:
        track = tracks[item.id]
        box = item.box
        if track and not (item.drawn or item.doubt):
            rim = min(_RIM * math.sqrt(box.area), _WIDEST_RIM * math.sqrt(item.image.original.box.area))
            box = _reach(track, time).padded(rim, rim)
        return replace(item, box=box, mask=Mask(box, _SOLID))

    return still.with_candidates(map(cover, still.candidates))


def _reach(track: Track, time: float) -> Box:
    """All the places where it may be."""
    box, (first, last) = track.box_at(time), track.times[[0, -1]]
    if not first <= time <= last:  # it may have stopped, or gone on as it was going
        end = min(max(time, first), last)
        inner = min(max(2 * end - time, first), last)
        if inner != end:
            box |= box.shifted(
                *np.subtract(box.center, track.box_at(inner).center) * (time - end) / (end - inner)
            )
    unseen = float(np.abs(track.times[track.around(time)] - time).min())
    margin = min(unseen * _GROWTH, _MOST_GROWTH) * min(box.width, box.height)
    return box.padded(margin, margin)

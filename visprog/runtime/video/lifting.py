"""What a module means on a video. Its signature and its kind decide, never its name."""

import functools
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...errors import StepError, Unsure
from ...registry import Module
from ...values import Items, Object, Objects, Track, Type, Uncertain, clock, united
from ...values.tracks import Span, shared, within
from ..calls import call_module
from ..execution import Record
from .call import VideoCall
from .editing import edit
from .linking import DOUBTFUL
from .searching import search

_VIEWS = {"fast": 1, "normal": 3, "thorough": 7}  # of each object
_FRAMES = {"fast": 3, "normal": 5, "thorough": 15}  # of the whole picture
_CLEAR = 0.7  # of an object's best clarity


def takes_tracks(module: Module) -> bool:
    """Whether it is given the video and its objects as they are. Counting them needs no pixels."""
    kind, returns = module.meaning.kind, module.signature.returns
    handing_on = returns is None or (kind == "passing" and returns is Type.IMAGE)
    return module.video == "tracks" or kind in ("count", "existence", "one") or handing_on


def call_on_video(call: VideoCall) -> Any:
    module = call.module
    empty = [name for name, objects in call.sets.items() if not len(objects)]
    absent = any(parameter.single and parameter.name in empty for parameter in module.signature.parameters)
    if takes_tracks(module) or absent:  # the call itself says which object is absent
        if module.meaning.kind == "count":
            _qualify_count(call)
        return call.limited(lambda: call_module(module, call.values, call.context, call.returns))
    if call.returns is Type.IMAGE:
        return edit(call)
    if call.returns is Type.IMAGES:
        raise StepError(
            f"{module.name}() gives several images, which it cannot do for a video. Give a photo."
        )
    if call.returns is not Type.OBJECTS:
        return _answer(call)
    if module.meaning.kind == "search" or not call.sets:
        return search(call)
    return _compare(call) if module.video == "together" else _select(call)


def _qualify_count(call: VideoCall) -> None:
    objects = call.subjects
    if (total := len(objects)) > 1:
        most = len(objects.at(objects.fullest_time()))
        call.caveat(f"That is {total} in all, and at most {most} at once.")
        call.caveat("One that leaves and comes back may be counted twice.")


def _select(call: VideoCall) -> Objects:
    """Each object is judged in a few frames, among the others there, and the majority holds."""
    (_, subjects), *others = call.sets.items()
    company = [united(s for item in each for s in _track(item).spans) for _, each in others if len(each)]
    during = _common(company) if company else None
    opinions: dict[str, list[tuple[float, Object | None]]] = defaultdict(list)
    results: list[tuple[Objects, Record]] = []
    for time in _moments(subjects, _VIEWS[call.context.effort], during) or [call.video.time]:
        values = call.values_at(time)
        result, record = call.on(values)
        given = {
            item.id for value in values.values() if isinstance(value, Objects) for item in value.candidates
        }
        if any(item.id not in given for item in result.candidates):  # it finds objects of its own
            return search(call)
        judged = {item.id: item for item in result.candidates}
        for item in subjects.candidates:
            if within(_track(item).spans, time) and (during is None or within(during, time)):
                weight = 1.0 if others else _track(item).clarity_at(time) + 1e-6
                opinions[item.id].append((weight, judged.get(item.id)))
        results.append((_of_the_video(result, [], call), record))  # so that no frame is kept in memory
    items = [_agreed(item, opinions[item.id]) for item in subjects.candidates if item.id in opinions]
    call.adopt(record for _, record in results)
    doubts = [doubt for _, record in results for doubt in record.doubts]
    doubted, last = Counter(doubt.item.id for doubt in doubts), {doubt.item.id: doubt for doubt in doubts}
    unjudged = (item for item in items if doubted[item.id] >= len(opinions[item.id]))  # in every frame
    call.context.record.doubts += [replace(last[item.id], item=item) for item in unjudged]
    if apart := sum(item.id not in opinions for item in subjects):
        what = f"never in view together with the {others[0][1].description}"
        call.caveat(f"{apart} of the {len(subjects)} were left out, being {what}.")
    verdicts = ({bool(o and o.kept) for _, o in opinions.get(item.id, ())} for item in subjects)
    if others and (split := sum(len(each) > 1 for each in verdicts)):
        call.caveat(f"For {split}, that held in some frames only, and the majority counts.")
    return _of_the_video(results[0][0], items, call)


def _compare(call: VideoCall) -> Objects:
    """All the objects are judged at once: in a frame that shows them all, or else each in its clearest."""
    kept = [item for objects in call.sets.values() for item in objects]
    together = _common([_track(item).spans for item in kept]) if kept else ()
    times = [time for item in kept for time in _views(_track(item), 3, together)]
    moment = max(times, key=lambda t: min(_track(item).clarity_at(t) for item in kept), default=None)

    def still(item: Object) -> Object:
        shown = moment is not None and within(_track(item).spans, moment)
        return item.at(moment if moment is not None and shown else _track(item).clearest)

    frame = call.video.at(call.video.time if moment is None else moment)
    stills = {
        n: replace(v, image=frame, candidates=tuple(map(still, v.candidates)), spared=())
        for n, v in call.sets.items()
    }
    result, record = call.on(call.values_at(call.video.time) | stills)
    call.adopt([record])
    if moment is None and len(kept) > 1:
        call.context.note("They are never all in view together, so each was taken where it is clearest.")
    tracked = call.tracked
    items = [_agreed(tracked[item.id], [(1.0, item)]) for item in result.candidates if item.id in tracked]
    return _of_the_video(result, items, call)


def _answer(call: VideoCall) -> Any:
    """A text, a number, a truth value, a list or a record, from a few frames."""
    results, unsure = [], None
    for time, weight in sorted(_frames_to_ask(call).items()):
        try:
            results.append((weight, *call.on(call.values_at(time))))
        except Unsure as error:  # what one frame lacks, another may show
            unsure = error
    if not results:
        raise unsure or Unsure("No frame of the video shows it.")
    results.sort(key=lambda each: -each[0])
    if call.returns in (Type.LIST, Type.RECORD):
        _, value, record = results[0]
        call.adopt([record])
        if isinstance(value, Items):  # its items would be about the objects of one frame
            return replace(value, candidates=tuple(replace(item, about=None) for item in value.candidates))
        return value
    total, chances = sum(weight for weight, _, _ in results), defaultdict[Any, float](float)
    opinions = [(weight, Uncertain.of(value), record) for weight, value, record in results]
    for weight, opinion, _ in opinions:
        for outcome, p in opinion.distribution.items():
            chances[outcome] += p * weight / total
    said = [opinion.value for _, opinion, _ in opinions]
    is_measure = call.returns is Type.NUMBER and len(set(said)) == len(said) > 1  # no two frames share it
    if is_measure:
        value = next(o for _, o, _ in opinions if o.value == statistics.median_low(said))
        call.caveat(f"It ranges from {min(said):g} to {max(said):g}; this is the middle value.")
    else:
        value = Uncertain(max(said, key=chances.__getitem__), chances)
        if len(set(said)) > 1:
            call.caveat(f"The frames disagree: {said.count(value.value)} of {len(said)} give this.")
    call.adopt(record for _, opinion, record in opinions if opinion.value == value.value)
    return value


def _frames_to_ask(call: VideoCall) -> dict[float, float]:
    """Times, and how much each counts."""
    video, context, singles = call.video, call.context, [_track(item) for item in call.singles.values()]
    one = call.returns in (Type.LIST, Type.RECORD)
    if singles:
        times = _views(singles[0], _VIEWS[context.effort], _common([track.spans for track in singles]))
        if not times:
            raise Unsure("They are never in view together.")
        return {time: min(t.clarity_at(time) for t in singles) + 1e-6 for time in times[: 1 if one else None]}
    if call.sets:
        time = call.subjects.fullest_time()
        call.caveat(f"This is of the frame at {clock(round(time, 1))}, where the most are in view.")
        return {time: 1.0}
    count, numbers = 1 if one else _FRAMES[context.effort], video.numbers
    spread = (
        video.spans[0][0] + (video.spans[-1][1] - video.spans[0][0]) * (n + 0.5) / count for n in range(count)
    )
    chosen = Counter(
        min(numbers, key=lambda n: abs(n - wanted)) for wanted in map(video.clip.number_at, spread)
    )
    frames = {float(video.times[n]): float(weight) for n, weight in chosen.items() if video.is_readable(n)}
    times_text = ", ".join(clock(round(time, 1)) for time in frames)
    call.caveat(
        f"Only the {'frame' if len(frames) == 1 else 'frames'} at {times_text} of the video went into this."
    )
    return frames


def _moments(subjects: Objects, most: int, during: Sequence[Span] | None) -> list[float]:
    """Few times, in order, that between them show each object well."""
    chosen: list[float] = []
    for item in subjects.candidates:
        track = _track(item)
        wanted = most if item.kept else int(item.score >= DOUBTFUL or bool(item.doubt))
        spans = track.spans if during is None else shared(track.spans, during)
        had = sum(within(spans, time) and track.clarity_at(time) >= _CLEAR for time in chosen)
        chosen += _views(track, most, during)[: max(wanted - had, 0)]
    return sorted(set(chosen))


def _views(track: Track, most: int, during: Sequence[Span] | None) -> list[float]:
    part = track if during is None else track.during(during)
    return part.views(most) if part else []


def _agreed(item: Object, opinions: list[tuple[float, Object | None]]) -> Object:
    """A tracked object with the weighted verdict of some frames. None is a frame that dropped it."""
    total, given = sum(weight for weight, _ in opinions), [(w, each) for w, each in opinions if each]
    labels = defaultdict[str, float](float)
    for weight, each in given:
        labels[each.label] += weight
    return replace(
        item,
        score=sum(weight * each.score for weight, each in given) / total,
        kept=sum(weight * each.kept for weight, each in given) > total / 2,
        label=max(labels, key=labels.__getitem__, default=item.label),
    )


def _of_the_video(result: Objects, items: list[Object], call: VideoCall) -> Objects:
    """Tracked objects, with what a frame's result says of their set as a whole."""
    given = call.subjects
    return replace(result, image=given.image, candidates=tuple(items), spared=given.spared, focus=None)


def _common(spans: Sequence[Sequence[Span]]) -> tuple[Span, ...]:
    return functools.reduce(shared, spans, tuple(spans[0]))


def _track(item: Object) -> Track:
    assert item.track
    return item.track

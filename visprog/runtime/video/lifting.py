"""What a module means on a video. Its signature and its kind decide, never its name."""

from typing import Any

from ...errors import StepError
from ...registry import Module
from ...values import Objects, Type
from ..calls import call_module
from .call import VideoCall
from .editing import edit
from .judging import answer, compare, select
from .searching import search


def takes_tracks(module: Module) -> bool:
    """Whether it is given the video and its objects as they are. Counting them needs no pixels."""
    kind, returns = module.meaning.kind, module.signature.returns
    handing_on = returns is None or (kind == "passing" and returns is Type.IMAGE)
    return module.video == "tracks" or kind in ("count", "existence", "one") or handing_on


def call_on_video(call: VideoCall) -> Any:
    module = call.module
    wanting = {
        p.name for p in module.signature.parameters if p.single
    } & call.sets.keys() - call.singles.keys()
    if takes_tracks(module) or wanting:  # the call says which object is absent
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
        return answer(call)
    if module.meaning.kind == "search" or not call.sets:
        return search(call)
    return compare(call) if module.video == "together" else select(call)


def _qualify_count(call: VideoCall) -> None:
    objects: Objects = next(iter(call.sets.values()))
    if total := len(objects):
        most = len(objects.at(objects.fullest_time()))
        twice = " One that leaves and comes back may be counted twice." * (total > 1)
        call.context.note(f"That is {total} in all, and at most {most} at once.{twice}", caveat=True)

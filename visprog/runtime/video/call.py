"""A step whose arguments are of a video, and the calls of its module on single frames."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...registry import Module
from ...values import Object, Objects, Type, Video
from ..calls import call_module
from ..context import StepContext
from ..models.models import Models
from ..records import Fact, Record

_MOST_NOTES = 5


def video_of(values: Mapping[str, Any]) -> Video | None:
    """The video that a step is about: the one given to it, or else that of its objects."""
    images = [*values.values(), *(value.image for value in values.values() if isinstance(value, Objects))]
    return next((image for image in images if isinstance(image, Video)), None)


@dataclass
class VideoCall:
    module: Module
    values: Mapping[str, Any]
    context: StepContext
    returns: Type
    models: Models
    video: Video
    limited: Callable[[Callable[[], Any]], Any]  # holds one call to the time limit

    @property
    def sets(self) -> dict[str, Objects]:
        """Its arguments that are objects, in the module's order."""
        names = (parameter.name for parameter in self.module.signature.parameters)
        return {name: value for name in names if isinstance(value := self.values.get(name), Objects)}

    @property
    def singles(self) -> dict[str, Object]:
        """Those that stand for one object."""
        names = {parameter.name for parameter in self.module.signature.parameters if parameter.single}
        return {name: objects[0] for name, objects in self.sets.items() if name in names and len(objects)}

    def values_at(self, time: float) -> dict[str, Any]:
        """The arguments as they are in one frame. A single object that is not in view stays where it was."""
        values: dict[str, Any] = {
            n: v.at(time) if isinstance(v, Video | Objects) else v for n, v in self.values.items()
        }
        return values | {n: values[n].with_candidates([item.at(time)]) for n, item in self.singles.items()}

    def on(self, values: Mapping[str, Any], **settings: Any) -> tuple[Any, Record]:
        """The module's result, and what it told. `settings` change its context for this call."""
        context = copy.copy(self.context)
        vars(context).update(settings, record=Record())
        result = self.limited(lambda: call_module(self.module, values, context, self.returns))
        roles = self.context.record.roles
        roles += [role for role in context.record.roles if role not in roles]
        return result, context.record

    def adopt(self, records: Iterable[Record]) -> None:
        """Tell what the frames told, each thing once. The first record that has a fact gives it."""
        own, told = self.context.record, Told()
        tracked = {item.id: item for objects in self.sets.values() for item in objects.candidates}
        facts: dict[object, Fact] = {}
        for record in records:
            told.add(record)
            own.tables, own.words = own.tables or record.tables, own.words or record.words
            for fact in record.facts:
                subject, other = tracked.get(fact.subject.id), fact.other and tracked.get(fact.other.id)
                if subject and (other or not fact.other):
                    key = subject.id, fact.name, other and other.id
                    facts.setdefault(key, replace(fact, subject=subject, other=other))
        own.facts += facts.values()
        told.tell(self.context)


class Told:
    """The notes of many frames. A caveat of only a few is no caveat of the whole."""

    def __init__(self) -> None:
        self.calls, self.notes, self.caveats = 0, Counter[str](), Counter[str]()

    def add(self, record: Record) -> None:
        self.calls += 1
        self.notes.update(record.notes)
        self.caveats.update(record.caveats)

    def tell(self, context: StepContext) -> None:
        for note, times in self.notes.most_common(_MOST_NOTES):
            if times == self.calls:
                context.note(note, caveat=note in self.caveats)
            elif 2 * times > self.calls or note not in self.caveats:
                context.note(f"In {times} of {self.calls} frames: {note}", caveat=note in self.caveats)

"""A step whose arguments are of a video, and the calls of its module on single frames."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...registry import Module
from ...trace.schema import FactRecord
from ...values import Object, Objects, Type, Video
from ..calls import call_module
from ..context import StepContext
from ..execution import Record
from ..models import Models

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
    def subjects(self) -> Objects:
        """The first of those, which the step is about."""
        return next(iter(self.sets.values()), Objects(self.video))

    @property
    def tracked(self) -> dict[str, Object]:
        """Every object of its arguments, by id."""
        return {item.id: item for objects in self.sets.values() for item in objects.candidates}

    @property
    def singles(self) -> dict[str, Object]:
        """Its arguments that stand for one object."""
        names = {parameter.name for parameter in self.module.signature.parameters if parameter.single}
        return {name: objects[0] for name, objects in self.sets.items() if name in names and len(objects)}

    def values_at(self, time: float) -> dict[str, Any]:
        """The arguments as they are in one frame. A single object that is not in view stays where it was."""
        values: dict[str, Any] = {
            n: v.at(time) if isinstance(v, Video | Objects) else v for n, v in self.values.items()
        }
        return values | {n: values[n].with_candidates([item.at(time)]) for n, item in self.singles.items()}

    def caveat(self, message: str) -> None:
        self.context.note(message, caveat=True)

    def on(self, values: Mapping[str, Any], **settings: Any) -> tuple[Any, Record]:
        """The module's result, and what it told. `settings` change its context for this call."""
        context = copy.copy(self.context)
        vars(context).update(settings, record=Record())
        result = self.limited(lambda: call_module(self.module, values, context, self.returns))
        self.context.record.used(*context.record.roles)
        return result, context.record

    def adopt(self, records: Iterable[Record]) -> None:
        """Tell what the frames told, each thing once. The first record that has a fact gives it."""
        own, told = self.context.record, Told()
        facts: dict[object, FactRecord] = {}
        known = {None, *self.tracked}
        for record in records:
            told.add(record)
            own.tables, own.words = own.tables or record.tables, own.words or record.words
            for fact in record.facts:
                if {fact.subject, fact.other} <= known:
                    facts.setdefault((fact.subject, fact.name, fact.other), fact)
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

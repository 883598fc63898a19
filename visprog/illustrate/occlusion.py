"""Running one step again with part of its picture, or one of its words, hidden."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

from ..errors import BackendError, VisprogError
from ..registry.roles import Query
from ..runtime import Execution, Interpreter
from ..runtime.calls import call_module
from ..runtime.context import StepContext
from ..runtime.operations import Evaluator
from ..runtime.time_limit import outside_steps
from ..values import Box, Image, Objects, Uncertain, canonical, plain, to_text

_GREY = 128
_MARGIN = 1.25  # a model sees a little of what is around an object


class _Watching(StepContext):
    """Notes the pictures that the models are shown."""

    shown: list[tuple[str, str, Image]]

    def call(self, role: str, method: str, *args: Any, **kwargs: Any) -> Any:
        for argument in (*args, *kwargs.values()):
            for item in argument if isinstance(argument, list | tuple) else [argument]:
                image = item.image if isinstance(item, Query) else item
                if isinstance(image, Image):
                    self.shown.append((role, method, image))
        return super().call(role, method, *args, **kwargs)


class Occlusion:
    """One finished step that took an image or objects. It works for any module, as it only calls it."""

    def __init__(self, interpreter: Interpreter, execution: Execution, name: str) -> None:
        self.interpreter, self.scene, self.outcome = interpreter, execution.scene, execution.outcomes[name]
        evaluator = Evaluator(execution.value_of)
        self.values = {key: evaluator.value(argument) for key, argument in self.outcome.step.arguments}
        self.shown: list[tuple[str, str, Image]] = []  # role, method and picture, in the latest run
        self.seen: Image | Objects = next(v for v in self.values.values() if isinstance(v, Image | Objects))
        self.image = self.seen if isinstance(self.seen, Image) else self.seen.image

    @property
    def region(self) -> Box:
        """The part of the picture that the step can depend on."""
        if isinstance(self.seen, Image):
            return self.image.box
        sets = [value for value in self.values.values() if isinstance(value, Objects)]
        boxes = [item.box.scaled(_MARGIN) for value in sets for item in value if self._covers(item.image)]
        return self.image.crop(reduce(Box.__or__, boxes)).box if boxes else self.image.box

    def without_regions(self, boxes: Sequence[Box]) -> float:
        """The probability of the step's own output when these boxes are grey."""

        @cache
        def hidden(image: Image) -> Image:
            parts = [image.local(box & image.box) for box in boxes if (box & image.box).area]
            if not parts or not self._covers(image):
                return image
            pixels = image.array.copy()
            for x0, y0, x1, y1 in (part.pixels() for part in parts):
                pixels[y0:y1, x0:x1] = _GREY
            return image.edited(pixels)

        return self._probability({key: _on(value, hidden) for key, value in self.values.items()})

    def without_words(self, most: int) -> Iterator[tuple[str, float]]:
        """Each of the first words of the step's longest text, and the probability when it is left out."""
        texts = {key: plain(v).split() for key, v in self.values.items() if isinstance(plain(v), str)}
        key = max(texts, key=lambda key: len(texts[key]), default=None)
        words = texts[key] if key else []
        for n, word in enumerate(words[:most] if len(words) > 1 else []):
            shorter = Uncertain.of(" ".join(words[:n] + words[n + 1 :]))
            yield word, self._probability({**self.values, str(key): shorter})

    def _covers(self, image: Image) -> bool:
        return image.frame == self.image.frame

    def _probability(self, values: Mapping[str, Any]) -> float:
        step, interpreter = self.outcome.step, self.interpreter
        context = _Watching(interpreter.models, interpreter.domain, self.scene)
        context.shown = self.shown = []
        call = partial(call_module, interpreter.registry.modules[step.module], values, context, step.type)
        try:
            result = outside_steps("Running it again", interpreter.step_timeout, call, interpreter.models)
        except BackendError:
            raise
        except VisprogError:  # with that much hidden, the step gives no output at all
            return 0.0
        return _agreement(self.outcome.value, result)


def _on(value: Any, change: Callable[[Image], Image]) -> Any:
    """The same value on changed pixels."""
    if isinstance(value, Objects):
        items = tuple(replace(item, image=change(item.image)) for item in value.candidates)
        return replace(value, image=change(value.image), candidates=items)
    return change(value) if isinstance(value, Image) else value


def _agreement(own: Objects | Uncertain[Any], result: Any) -> float:
    """The probability that `result` gives to `own`."""
    if isinstance(own, Objects):
        twins = [(item, result.twin(item)) for item in own]
        kept = (twin.score if twin and twin.label == item.label else 0.0 for item, twin in twins)
        matched = {twin.id for _, twin in twins if twin}
        return math.prod(kept) * math.prod(1 - c.score for c in result.candidates if c.id not in matched)
    outcomes = Uncertain.of(result).distribution.items()
    return min(sum(p * _likeness(own.value, outcome) for outcome, p in outcomes), 1.0)


def _likeness(own: Any, other: Any) -> float:
    """A measurement or a list almost never recurs exactly, so it counts by how close it comes."""
    if isinstance(own, float) and own != other:
        return max(1 - abs(own - other) / max(abs(own), abs(other)), 0.0)
    if isinstance(own, tuple) and own != other:
        return len({*own} & {*other}) / len({*own, *other})
    return float(canonical(to_text(own)) == canonical(to_text(other)))

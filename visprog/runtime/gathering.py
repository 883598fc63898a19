"""Batching the model calls of a loop.

A step in a round stops at a call whose result is not yet known. Once every round has stopped or finished, the
calls that are alike are made as one, and the steps start again and find their results remembered.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from ..errors import StepTimeout, VisprogError
from ..registry.roles import Query
from ..values import Image
from .caching.codec import Unstorable, fingerprint
from .context import StepContext
from .models import UNCACHED, Models, NeedsModel

log = logging.getLogger("visprog")

_MOST_WAITING = 16  # steps; their results must all fit in the models' memory
_MOST_STOPS = 4  # of one step, since it starts from its beginning each time


class Deferred(BaseException):
    """Not an Exception, so that a module's own error handling lets it through."""

    def __init__(self, role: str, method: str, items: list[Any], rest: tuple[Any, ...], alike: str) -> None:
        self.role, self.method, self.items, self.rest, self.alike = role, method, items, rest, alike


class RoundContext(StepContext):
    """Defers the calls on pictures that would reach a model."""

    def call(self, role: str, method: str, *args: Any, **kwargs: Any) -> Any:
        items = args[0] if args and not kwargs and isinstance(args[0], list | tuple) else ()
        if items and role not in UNCACHED and all(isinstance(item, Image | Query) for item in items):
            try:
                alike = fingerprint((role, method, args[1:]))
                self._models.call(role, method, *args, frozen=True)
            except Unstorable:
                pass
            except NeedsModel:
                raise Deferred(role, method, list(items), args[1:], alike) from None
        return super().call(role, method, *args, **kwargs)


class Gatherer:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.waiting: dict[str, Deferred] = {}  # by step name
        self.stops: Counter[str] = Counter()
        self.seconds: dict[str, float] = defaultdict(float)  # each step's share of the calls made for it

    @property
    def full(self) -> bool:
        return len(self.waiting) >= _MOST_WAITING

    def may_wait(self, step: str) -> bool:
        return self.stops[step] < _MOST_STOPS

    def flush(self, limited: Callable[[Callable[[], Any], int], Any]) -> None:
        """`limited` runs work within the time that so many steps are allowed."""
        groups: dict[str, dict[str, Deferred]] = defaultdict(dict)
        for step, call in self.waiting.items():
            groups[call.alike][step] = call
        self.stops.update(self.waiting.keys())
        self.waiting = {}
        for calls in groups.values():
            self._make(calls, limited)

    def _make(self, calls: dict[str, Deferred], limited: Callable[[Callable[[], Any], int], Any]) -> None:
        first, started = next(iter(calls.values())), time.perf_counter()
        items = [item for call in calls.values() for item in call.items]
        try:
            limited(lambda: self.models.call(first.role, first.method, items, *first.rest), len(calls))
        except StepTimeout:
            raise
        except VisprogError as error:  # each step meets the fault again, or else the batch was too much
            log.debug("A loop's batch failed, so its steps run one at a time. %s", error)
            self.stops.update(dict.fromkeys(calls, _MOST_STOPS))
        for step in calls:
            self.seconds[step] += (time.perf_counter() - started) / len(calls)

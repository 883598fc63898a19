"""The task of `visprog batch`: each item runs its stored program."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from ..engine import Engine, Result
from .items import Inputs, Item, Task
from .lookahead import Lookahead
from .plans import StoredPlan


class ProgramTask(Task):
    engine: Engine

    def __init__(
        self, engine: Engine, plans: Callable[[Item], StoredPlan], chunk: int, pictures: bool = True
    ) -> None:
        self.engine, self.plans, self.chunk, self.pictures = engine, plans, chunk, pictures
        self._compiled = lru_cache(64)(lambda text, n: (engine.check(text, n), Lookahead(engine.models)))
        self._waiting: dict[Item, Inputs] = {}  # the chunk's items that no call was made ahead for
        self._shares: dict[Item, float] = {}  # of the time of those calls

    @contextlib.contextmanager
    def prepare(self, chunk: Sequence[tuple[Item, Inputs]]) -> Iterator[None]:
        self._waiting, self._shares = dict(chunk), {}
        with self.engine.models.remembering():
            yield
        self._waiting = {}

    def solve(self, item: Item, inputs: Inputs) -> Result:
        try:
            stored = self.plans(item)
            program, lookahead = self._compiled(stored.program, len(inputs))
            if lookahead.calls and item in self._waiting:
                self._call_ahead(lookahead, item)
        finally:
            self._waiting.pop(item, None)
        with lookahead.watching(inputs) as calls:
            result = self.engine.execute(stored.plan(program), inputs, draw=False)
        trace = result.trace
        if trace.status != "error" and not any(step.cached for step in trace.steps):
            lookahead.learn(calls)
        trace.plan, trace.models = stored.record, stored.models | trace.models
        share = self._shares.pop(item, 0.0)
        trace.seconds |= {stage: round(trace.seconds[stage] + share, 4) for stage in ("run", "total")}
        return result

    def _call_ahead(self, lookahead: Lookahead, first: Item) -> None:
        alike = [
            item
            for item in self._waiting
            if item.question == first.question and len(item.images) == len(first.images)
        ]
        if len(alike) > 1:
            started = time.perf_counter()
            lookahead.call_ahead([self._waiting.pop(item) for item in alike])
            self._shares |= dict.fromkeys(alike, (time.perf_counter() - started) / len(alike))

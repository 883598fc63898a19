"""The task of `visprog batch`: each question is planned once, and its program runs on every item."""

import contextlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..engine import Engine, Result
from ..engine.recording import plan_from_record, plan_record
from ..errors import InputError, VisprogError
from ..planner import checked_question
from ..registry.roles import Query
from ..runtime import Models, model_records
from ..runtime.caching.codec import Unstorable, fingerprint
from ..trace.schema import Model, ModelRecord, PlanRecord
from .cluster import Cluster, on_ray
from .items import Inputs, Item, Task
from .output.records import Record
from .store.folder import Folder
from .store.item import file_stem
from .worker import crash_record, work

log = logging.getLogger("visprog")

PLANS = "plans"
_CHUNKS_A_BLOCK = 2  # on Ray, so that decoding overlaps


class StoredPlan(Model):
    """A program, with what each item's trace says about how it was written."""

    program: str
    question: str | None = None
    record: PlanRecord | None = None
    models: dict[str, ModelRecord] = {}  # noqa: RUF012 - pydantic copies it
    notes: list[str] = []  # noqa: RUF012


PlanOf = Callable[[Item], StoredPlan]


class Plans:
    """Gives each item the program, or else the plan for its own question or for the common one."""

    def __init__(self, engine: Engine, folder: Folder, question: str | None, program: str | None) -> None:
        self.engine, self.folder, self.question = engine, folder, question
        self.fixed = None if program is None else StoredPlan(program=program, question=question)
        self._cached = lru_cache(64)(self._plan)

    def __call__(self, item: Item) -> StoredPlan:
        if not item.images:
            raise InputError("The row names no image, or only one of a pair. Fill it in.")
        if self.fixed:
            return self.fixed
        if not (question := item.question or self.question):
            raise InputError("The row has no question. Fill it in, or give a question for all such rows.")
        return self._cached(checked_question(question), len(item.images))

    def _plan(self, question: str, images: int) -> StoredPlan:
        name = f"{PLANS}/{file_stem(question)}-{images}.json"
        try:
            stored = StoredPlan.model_validate_json(self.folder.file(name).read_bytes())
        except (OSError, ValueError):
            if self.folder.file(name).exists():
                log.warning("The stored plan %s is damaged, so its question is planned again.", name)
            plan = self.engine.plan(question, images)
            plan.refuse_if_declined()
            stored = StoredPlan(
                program=plan.program.source,
                question=plan.question,
                record=plan_record(plan),
                models=model_records(self.engine.models, [plan.role]),
                notes=list(plan.notes),
            )
            self.folder.write({name: stored.model_dump_json(indent=1).encode()})
        if misfits := stored.record and " ".join(stored.record.misfits):
            edits = self.engine.check(stored.program, images).edit
            effect = "No image will be written." if edits else "Its answers may be to another question."
            warning = 'The program does not cover all of "%s" %s %s Reword it, or give a --program.'
            log.warning(warning, question, misfits, effect)
        return stored


class Lookahead:
    """Batched inference for a program, which itself runs on one image at a time.

    The calls that it made on every whole image so far are made for a chunk's other images in one batch.
    When the program reaches those images, it finds the results in the models' memory.
    """

    def __init__(self, models: Models) -> None:
        self.models = models
        # By role, method, a hash of the other arguments, the input's name and any question: those arguments.
        self.calls: dict[tuple[str, str, str, str, str], list[Any]] | None = None

    def watch(self, run: Callable[[], Result], inputs: Inputs) -> Result:
        """A call that one image did without, as in a branch not taken, is not made ahead again."""
        calls = {}

        def note(role: str, method: str, arguments: list[Any]) -> None:
            items, *rest = arguments or [None]
            for item in items if isinstance(items, list | tuple) else ():
                image, question = item if isinstance(item, Query) else (item, "")
                for name in (name for name, whole in inputs.items() if whole is image):
                    with contextlib.suppress(Unstorable):
                        calls[role, method, fingerprint(rest), name, question] = rest

        self.models.on_call = note
        try:
            result = run()
        finally:
            self.models.on_call = None
        if result.status != "error" and not any(step.cached for step in result.trace.steps):
            self.calls = {key: calls[key] for key in calls if self.calls is None or key in self.calls}
        return result

    def call_ahead(self, chunk: Sequence[Inputs]) -> None:
        batches, arguments = defaultdict(list), {}
        for inputs in chunk:  # an image's items stay together, so that a back end encodes it once
            for (role, method, digest, name, question), rest in sorted((self.calls or {}).items()):
                batches[role, method, digest].append(
                    Query(inputs[name], question) if question else inputs[name]
                )
                arguments[digest] = rest
        for (role, method, digest), items in batches.items():
            try:
                self.models.call(role, method, items, *arguments[digest])
            except VisprogError as error:  # each item meets the fault again, or else the batch was too much
                log.info("A batch failed, so its images run one at a time. %s", error)


class ProgramTask(Task):
    def __init__(self, engine: Engine, plans: PlanOf, chunk: int, pictures: bool) -> None:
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
        alike = [i for i in self._waiting if (i.question, len(i.images)) == (item.question, len(item.images))]
        stored = self.plans(item)
        program, lookahead = self._compiled(stored.program, len(inputs))
        if lookahead.calls and item in alike and len(alike) > 1:
            started = time.perf_counter()
            lookahead.call_ahead([self._waiting.pop(each) for each in alike])
            self._shares |= dict.fromkeys(alike, (time.perf_counter() - started) / len(alike))
        self._waiting.pop(item, None)
        plan = replace(plan_from_record(program, stored.question, stored.record), notes=tuple(stored.notes))
        result = lookahead.watch(partial(self.engine.execute, plan, inputs, draw=False), inputs)
        trace, share = result.trace, self._shares.pop(item, 0.0)
        trace.plan, trace.models = stored.record, stored.models | trace.models
        trace.seconds |= {stage: round(trace.seconds[stage] + share, 4) for stage in ("run", "total")}
        return result

    def work_on_ray(self, cluster: Cluster, items: Sequence[Item]) -> Generator[Record, None, None]:
        """Every question is planned here first, so that no worker loads the planner."""
        plans: dict[tuple[str | None, int], StoredPlan | str] = {}  # text says why there is no plan
        for key, item in {(item.question, len(item.images)): item for item in items}.items():
            try:
                plans[key] = self.plans(item)
            except InputError as error:
                plans[key] = str(error)
        chunk, pictures = self.chunk, self.pictures

        def planned(item: Item) -> StoredPlan:
            if isinstance(plan := plans[item.question, len(item.images)], str):
                raise InputError(plan)
            return plan

        def start(engine: Engine) -> Callable[[Sequence[Item]], Iterator[Record]]:
            task = ProgramTask(engine, planned, chunk, pictures)
            return lambda block: map(_sendable, work(block, task))

        crashed = partial(crash_record, task=self, cause="crashed or hung its worker")
        return on_ray(cluster, self.engine, items, chunk * _CHUNKS_A_BLOCK, start, crashed)


def _sendable(record: Record) -> Record:
    if record.stuck:  # only a new process frees the model, and Ray starts one
        os._exit(1)
    record.files = {name: f.read_bytes() if isinstance(f, Path) else f for name, f in record.files.items()}
    return record

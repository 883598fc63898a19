"""The programs of a batch. Each question is planned once, and its program stored in the folder."""

import logging
from dataclasses import replace
from functools import lru_cache

from pydantic import ValidationError

from ..engine import Engine
from ..engine.recording import plan_from_record, plan_record
from ..errors import InputError
from ..language import Program
from ..planner import Plan, checked_question
from ..runtime import model_records
from ..storage import read_text
from ..trace.schema import Model, ModelRecord, PlanRecord
from .items import Item
from .store.folder import PLANS, Folder
from .store.item import file_stem

log = logging.getLogger("visprog")


class StoredPlan(Model):
    """A program, with what each item's trace says about how it was written."""

    program: str
    question: str | None = None
    record: PlanRecord | None = None
    models: dict[str, ModelRecord] = {}  # noqa: RUF012 - pydantic copies it
    notes: list[str] = []  # noqa: RUF012

    @property
    def misfits(self) -> list[str]:
        return self.record.misfits if self.record else []

    def plan(self, compiled: Program) -> Plan:
        return replace(plan_from_record(compiled, self.question, self.record), notes=tuple(self.notes))


class Plans:
    """Gives each item the program, or else the plan for its own question or for the common one."""

    def __init__(self, engine: Engine, folder: Folder, question: str | None, program: str | None) -> None:
        self.engine, self.folder, self.question = engine, folder, question
        self.fixed = None if program is None else StoredPlan(program=program, question=question)
        self._plan = lru_cache(64)(self._announced)

    def __call__(self, item: Item) -> StoredPlan:
        if not item.images:
            raise InputError("The row names no image, or only one of a pair. Fill it in.")
        if self.fixed:
            return self.fixed
        if not (question := item.question or self.question):
            raise InputError("The row has no question. Fill it in, or give a question for all such rows.")
        return self._plan(checked_question(question), len(item.images))

    def _announced(self, question: str, images: int) -> StoredPlan:
        stored = self._load_or_plan(question, images)
        if stored.misfits:
            edits = self.engine.check(stored.program, images).edit
            log.warning(
                'The program does not cover all of "%s" %s %s Reword it, or give a --program.',
                question,
                " ".join(stored.misfits),
                "No image will be written." if edits else "Its answers may be to another question.",
            )
        return stored

    def _load_or_plan(self, question: str, images: int) -> StoredPlan:
        name = f"{PLANS}/{file_stem(question)}-{images}.json"
        file = self.folder.path / name
        if file.exists():
            try:
                return StoredPlan.model_validate_json(read_text(file, "plan"))
            except ValidationError:
                log.warning("The stored plan %s is damaged, so its question is planned again.", file)
        plan = self.engine.plan(question, images)
        plan.refuse_if_declined()
        stored = StoredPlan(
            program=plan.program.source,
            question=plan.question,
            record=plan_record(plan),
            models=model_records(self.engine.models, [plan.role]),
            notes=list(plan.notes),
        )
        self.folder.write({name: stored.model_dump_json(indent=1).encode()}, synced=[name])
        return stored

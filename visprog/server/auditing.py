"""The routes that draw an audit's sample and take its truths."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ..audit import Audit
from ..errors import InputError
from .review import batch_at
from .schemas import ForPages, InBatch, Name
from .workbench import Workbench


class DrawSample(InBatch):
    size: int = Field(default=40, description="A larger sample extends the one before.")
    column: Name | None = Field(default=None, description="The name to total, if the answers are records.")


class GiveTruth(InBatch):
    id: str = Field(description="An item of the sample.")
    truth: Name = Field(description="A number, yes or no. Empty text takes it back.")
    seen: Name = Field(default="", description="The truth that this replaces. With any other, it gets 409.")


class Sample(BaseModel):
    """An audit's random sample."""

    truths: dict[str, str] = Field(description="By id, in the order of drawing. Empty until it is given.")
    columns: list[str] = Field(default=[], description="Before the first draw, the names in a record.")
    estimate: str | None = Field(default=None, description="The corrected total with its range.")
    notes: list[ForPages] = Field(default=[], description="What was added up, and what may be wrong.")


def audit_routes(bench: Workbench) -> APIRouter:
    router = APIRouter(prefix="/batches", tags=["Audit"])

    @router.get("/audit")
    def read_audit(folder: str) -> Sample:
        """The audit's sample, which is empty until one is drawn, and its estimate."""
        audit = Audit(batch_at(bench, folder))
        return _sample(audit) if audit.started else Sample(truths={}, columns=audit.columns())

    @router.post("/sample")
    def draw_sample(request: DrawSample) -> Sample:
        """Draw a random sample, or extend it."""
        audit = Audit(batch_at(bench, request.folder))
        audit.draw(request.size, column=request.column)
        return _sample(audit)

    @router.post("/truth")
    def give_truth(request: GiveTruth) -> Sample:
        """Keep an item's truth, and bring audit.csv and audit.html up to date."""
        audit = Audit(batch_at(bench, request.folder))
        audit.record(request.id, request.truth, seen=request.seen)
        return _sample(audit)

    return router


def _sample(audit: Audit) -> Sample:
    truths: dict[str, str] = {}
    try:
        truths = {drawn.id: drawn.truth for drawn in audit.sample()}
        estimate = audit.estimate()
    except InputError as error:  # a sample that is only waiting for its first truths needs no note
        return Sample(truths=truths, notes=[] if truths and not any(truths.values()) else [str(error)])
    audit.write_page(estimate)
    notes = [note for note in (estimate.basis, estimate.blind_spot, *estimate.notes) if note]
    return Sample(truths=truths, estimate=estimate.sentence, notes=notes)

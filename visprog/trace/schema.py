"""The trace: the one record of a run. The answer, the report and every explanation are functions of it."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..limits import MAX_COORDINATE
from .meaning import Meaning, meaning_in_format_1

TRACE_FORMAT = 2

Status = Literal["ok", "unsure", "error"]
Probability = Annotated[float, Field(ge=0, le=1)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Xyxy = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # in the pixels of the upright original
Plain = bool | int | float | str
Base64 = r"[A-Za-z0-9+/]*={0,2}"


class Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Picture(Model):
    """A reduced copy, without metadata, of an input image or of an edited one."""

    name: str
    slot: str  # the input that it comes from: image, left or right
    box: Xyxy  # the part of the original that it shows; all of it, unless a crop was edited
    data: Annotated[str, Field(pattern=rf"^data:image/(jpeg|png|webp);base64,{Base64}$")]
    notes: list[str] = []


class MaskRecord(Model):
    box: Xyxy
    png: Annotated[str, Field(pattern=rf"^{Base64}$")]  # a one-bit bitmap, stretched over the box


class ObjectRecord(Model):
    id: str  # the same in every step; also the key of its mask in Trace.masks
    picture: str
    box: Xyxy
    label: str
    score: Probability


class ImageValue(Model):
    type: Literal["image"] = "image"
    picture: str
    box: Xyxy  # the part of the picture that this value is; smaller than the picture's for a crop


class ObjectsValue(Model):
    type: Literal["objects"] = "objects"
    image: ImageValue  # where they were looked for
    description: str  # what was looked for
    items: list[ObjectRecord]
    rejected: list[ObjectRecord] = []  # near misses


class PlainValue(Model):
    type: Literal["text", "number", "truth", "list", "none"]
    value: Plain | list[Plain] | None
    distribution: list[tuple[Plain, Probability]] = []  # empty when the value is certain


Value = Annotated[ImageValue | ObjectsValue | PlainValue, Field(discriminator="type")]


class Node(Model):
    """An argument: a reference, a literal, or (inside a classic expression) an operator over more nodes."""

    ref: str | None = None  # a step's name, or a key of Trace.inputs
    value: PlainValue | None = None
    operator: str | None = None
    operands: list["Node"] = []

    @property
    def refs(self) -> list[str]:
        return [self.ref] if self.ref else [ref for operand in self.operands for ref in operand.refs]


class FactRecord(Model):
    """An object's attribute (`value`), or its relation to another object (`other`)."""

    subject: str
    name: str
    value: str | None = None
    other: str | None = None
    probability: Probability


class TableRecord(Model):
    title: str
    rows: list[dict[str, Plain]]


class StepRecord(Model):
    name: str
    module: str  # a module's name or an operator's symbol
    operator: bool = False
    text: str  # its line of the step program
    summary: str = ""  # the module's first sentence
    meaning: Meaning = Field(default_factory=Meaning)  # an operator has none of its own
    inputs: dict[str, Node]
    status: Literal["done", "failed", "skipped"]  # skipped: not needed, or not reached
    output: Value | None = None
    probability: Probability | None = None  # that the output is right, given everything before it
    seconds: float = 0.0
    cached: bool = False
    corrected: bool = False  # by a person; a note says how
    roles: list[str] = []
    notes: list[str] = []
    facts: list[FactRecord] = []
    tables: list[TableRecord] = []
    error: str | None = None

    @property
    def refs(self) -> list[str]:
        return list(dict.fromkeys(ref for node in self.inputs.values() for ref in node.refs))


class Message(Model):
    role: Literal["system", "user", "assistant"]
    content: str


class Attempt(Model):
    reply: str
    error: str | None = None


class PlanRecord(Model):
    prompt: list[Message]
    attempts: list[Attempt]
    fallback: bool = False  # no valid program was written, so the question went directly to VQA
    cached: bool = False
    probability: Probability | None = None


class ModelRecord(Model):
    backend: str
    model: str
    precision: str = "auto"
    host: str | None = None
    options: dict[str, str] = {}


class WeakestRecord(Model):
    """The likeliest single reversal that changes the answer."""

    step: str
    change: Literal["keep", "drop", "choose", "value"]
    object: ObjectRecord | None = None  # the one to keep, drop or choose
    value: str | None = None  # or the step's other value
    probability: Probability  # that the reversal is right
    answer: str | None  # what the answer would then be; None for unsure


class Vote(Model):
    program: str
    status: Status
    answer: str | None
    confidence: Probability | None
    chosen: bool = False  # the one whose steps the trace holds


class HeatMap(Model):
    """How far a step's output loses probability when a region, or a word, is hidden."""

    step: str
    image: ImageValue
    grid: list[list[float]]  # rows of cells that cover `image`
    words: list[tuple[str, float]] = []


class Trace(Model):
    format: int = TRACE_FORMAT
    question: str | None = None
    method: str = "program"  # or direct, or clues
    status: Status
    answer: str | None = None
    confidence: Probability | None = None
    error: str | None = None  # why the run failed, or is unsure
    notes: list[str] = []  # fallbacks and anything else that the reader must know
    program: str = ""
    program_edited: bool = False  # by a person
    result: str | None = None  # the step, or input, whose value is the answer
    steps: list[StepRecord] = []
    inputs: dict[str, ImageValue] = {}
    plan: PlanRecord | None = None
    votes: list[Vote] = []
    weakest: WeakestRecord | None = None
    heat_maps: list[HeatMap] = []
    models: dict[str, ModelRecord] = {}  # by role; only those that were used
    domain: str | None = None
    attributes: dict[str, list[str]] = {}  # the domain's, in the order in which English says them
    nouns: list[str] = []  # the domain's words that name an object rather than describe it
    oracle: bool = False  # a scene graph stood in for perception
    seconds: dict[str, float] = {}  # load, plan, run and total
    pictures: dict[str, Picture] = {}
    masks: dict[str, MaskRecord] = {}  # by object id

    @model_validator(mode="after")
    def _with_meanings(self) -> Self:
        for step in self.steps if self.format == 1 else ():
            if not step.operator:
                step.meaning = meaning_in_format_1(step.module, step.output.type if step.output else None)
        return self

    @cached_property
    def by_name(self) -> dict[str, StepRecord]:
        return {step.name: step for step in self.steps}

    def value_of(self, name: str | None) -> ImageValue | ObjectsValue | PlainValue | None:
        """The output of a step, or an input image; None for a step that gave none."""
        step = self.by_name.get(name or "")
        return step.output if step else self.inputs.get(name or "")

"""The trace: the one record of a run. The answer, the report and every explanation are functions of it."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..limits import MAX_COORDINATE
from .meaning import Meaning, meaning_in_format_1

TRACE_FORMAT = 3

Status = Literal["ok", "unsure", "error"]
Probability = Annotated[float, Field(ge=0, le=1)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Xyxy = tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # in the pixels of the upright original
Plain = bool | int | float | str
Base64 = r"[A-Za-z0-9+/]*={0,2}"
DataUri = Annotated[str, Field(pattern=rf"^data:image/(jpeg|png|webp);base64,{Base64}$")]


class Model(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class VideoRecord(Model):
    duration: Annotated[float, Field(gt=0)]  # seconds
    frames: int
    time: float  # of the frame that the picture shows


class Picture(Model):
    """A reduced copy, without metadata, of an input image or of an edited one."""

    name: str
    slot: str  # the input that it comes from: image; left or right; or image-1, image-2, image-3, ...
    box: Xyxy  # the part of the original that it shows; all of it, unless a crop was edited
    data: DataUri
    notes: list[str] = []
    video: VideoRecord | None = None  # set when the picture stands for a video


class MaskRecord(Model):
    box: Xyxy
    png: Annotated[str, Field(pattern=rf"^{Base64}$")]  # a one-bit bitmap, stretched over the box


class ObjectRecord(Model):
    id: str  # the same in every step; also the key of its mask in Trace.masks
    picture: str
    box: Xyxy
    label: str
    score: Probability
    drawn: bool = False  # by a person
    spans: list[tuple[float, float]] = []  # in a video, when it is in view; `box` is then not on the picture


class CropRecord(Model):
    time: float
    data: DataUri


class TrackRecord(Model):
    number: int  # as an annotated clip shows it
    path: Annotated[list[tuple[float, Xyxy]], Field(min_length=1)]  # some of its sightings: a time and a box
    crops: list[CropRecord] = []  # none in a run that hides something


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
    incomplete: bool = False  # the search may have left some out, so a count is a lower bound


class ImagesValue(Model):
    type: Literal["images"] = "images"
    items: list[ImageValue]


class PlainValue(Model):
    type: Literal["text", "number", "truth", "list", "none"]
    value: Plain | list[Plain] | None
    distribution: list[tuple[Plain, Probability]] = []  # empty when the value is certain
    items: list["ItemRecord"] = []  # for a list that knows its items' probabilities or objects
    means: int | float | str | None = None  # for text read off a picture: its number, or date as YYYY-MM-DD
    or_means: str | None = None  # the other date, when the day and the month could be swapped
    unit: str = ""  # its currency or unit of measure, as printed


class ItemRecord(Model):
    """An item of a list. One with no value is not in the list's `value`."""

    value: PlainValue | None
    probability: Probability  # that it belongs in the list, and has that value
    object: ObjectRecord | None = None  # what it is about, if anything
    image: ImageValue | None = None
    problem: str = ""  # why it has no value


class EntryRecord(Model):
    value: PlainValue | None  # None: what it asks about was not found
    probability: Probability | None


class RecordValue(Model):
    """Named answers. Where a program wrote the record out, its step's `inputs` say which step gave each."""

    type: Literal["record"] = "record"
    entries: dict[str, EntryRecord]


AnyValue = ImageValue | ImagesValue | ObjectsValue | PlainValue | RecordValue
Value = Annotated[AnyValue, Field(discriminator="type")]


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


class WordRecord(Model):
    text: str
    picture: str
    box: Xyxy
    probability: Probability
    used: bool = False  # it gave the answer
    runner_up: bool = False


class DoubtRecord(Model):
    """A place that may show what an edit was to hide. Its object is a candidate of the edited set."""

    object: ObjectRecord
    reason: str
    hidden: bool = False  # the edit covered it, to be safe


class Round(Model):
    """A loop's body, run on one member. Its names are unique in the trace, so Trace.value_of knows them."""

    name: str  # by which its steps refer to the member: LIST0[the object's id]
    member: Value  # one object, an image or an item
    kept: bool = True  # False: a rejected candidate, looked at only to weigh the doubt
    steps: list["StepRecord"]
    value: Node  # the item, or the key; a correction of the item goes to this step
    test: Node | None = None


class LoopRecord(Model):
    variable: str
    needs: list[str]  # the steps and inputs outside the loop that its body uses
    rounds: list[Round] = []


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
    loop: LoopRecord | None = None  # for the operators each, select, max by and min by
    absent: str | None = None  # what was presupposed and not found; a truth-valued step is then false
    caveats: list[str] = []  # notes that belong in the answer's sentence
    words: list[WordRecord] = []  # that the step read
    doubts: list[DoubtRecord] = []
    removed: list[ObjectRecord] = []  # by a person
    reversed: list[ObjectRecord] = []  # kept or dropped against their own score, for the likeliest answer

    @property
    def refs(self) -> list[str]:
        named = [ref for node in self.inputs.values() for ref in node.refs]
        return list(dict.fromkeys(named + (self.loop.needs if self.loop else [])))

    @property
    def rounds(self) -> list[Round]:
        return self.loop.rounds if self.loop else []

    def walk(self) -> Iterator["StepRecord"]:
        """The steps of its rounds, at any depth, and then itself."""
        for inner in (step for each in self.rounds for step in each.steps):
            yield from inner.walk()
        yield self


class Message(Model):
    role: Literal["system", "user", "assistant"]
    content: str


class Attempt(Model):
    reply: str
    error: str | None = None


class PlanRecord(Model):
    prompt: list[Message]
    attempts: list[Attempt]
    fallback: bool = False  # no usable program was written, so the question went directly to VQA
    cached: bool = False
    probability: Probability | None = None  # of the LLM's reply
    confidence: Probability = 1.0  # that the program means the request; a factor of the answer's confidence
    misfits: list[str] = []  # what the program does not cover of the request, a sentence each
    source: str = ""  # the taught example that the program was taken from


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


class Exchange(Model):
    question: str | None  # None: a program was given
    answer: str | None


class CorrectionRecord(Model):
    """One thing that a person did: changed a step's boxes, set its value, or edited the program."""

    action: Literal["boxes", "value", "program"]
    step: str = ""  # its name in the program of the time
    remove: list[str] = []  # ids
    keep: list[str] = []
    add: list[Xyxy] = []
    merge: list[list[str]] = []
    label: str | None = None
    picture: str | None = None  # the input that the added boxes are on, if not the step's own
    value: Plain | list[Plain] | None = None
    program: str | None = None
    turn: int = 0  # those made together share a number, and are undone together


class Original(Model):
    """The run before any correction."""

    program: str
    status: Status
    answer: str | None
    confidence: Probability | None


class Trace(Model):
    format: int = TRACE_FORMAT
    question: str | None = None
    method: str = "program"  # or direct, clues, or why: the answer before, explained
    status: Status
    answer: str | None = None
    confidence: Probability | None = None
    error: str | None = None  # why the run failed, or is unsure
    notes: list[str] = []  # fallbacks and anything else that the reader must know
    program: str = ""
    program_edited: bool = False  # by a person
    corrections: list[CorrectionRecord] = []  # oldest first, to be replayed on `original.program`
    inherited: list[CorrectionRecord] = []  # what a follow-up took over from the answers before it
    numbers: dict[str, int] = {}  # on the objects' boxes before the last correction, by id
    original: Original | None = None
    earlier: list[Exchange] = []  # what a follow-up follows, oldest first
    last_edit: str = ""  # the program of the last picture that they edited
    last_edit_corrections: list[CorrectionRecord] = []  # that run's own program, then what a person changed
    picture: str | None = None  # the step of an edit that goes with the answer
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
    tracks: dict[str, TrackRecord] = {}  # by object id
    zones: dict[str, list[Probability]] = {}  # x, y, x, y, ... as fractions of the picture

    @model_validator(mode="after")
    def _with_meanings(self) -> Self:
        for step in self.steps if self.format == 1 else ():
            if not step.operator:
                step.meaning = meaning_in_format_1(step.module, step.output.type if step.output else None)
        return self

    @cached_property
    def by_name(self) -> dict[str, StepRecord]:
        """Every step, those inside loops too."""
        return {inner.name: inner for step in self.steps for inner in step.walk()}

    @cached_property
    def rounds(self) -> dict[str, Round]:
        return {each.name: each for step in self.by_name.values() for each in step.rounds}

    @property
    def hides(self) -> bool:
        return any(step.meaning.hides for step in self.by_name.values())

    @property
    def doubts(self) -> list[DoubtRecord]:
        """The places where the result may still show what was to be hidden."""
        doubts = [doubt for step in self.by_name.values() for doubt in step.doubts if not doubt.hidden]
        return list({doubt.object.id: doubt for doubt in doubts}.values()) if self.hides else []

    @property
    def doubt(self) -> str:
        """Why an edit may still show what was to be hidden; "" if nothing suggests so."""
        sentences = (each for doubt in self.doubts for each in re.split(r"(?<=\.) ", doubt.reason))
        reasons = " ".join(dict.fromkeys(sentences))
        return reasons and f"The result may still show what was to be hidden. {reasons}"

    @property
    def held(self) -> bool:
        """Whether its edit must not be handed out as finished: it is in doubt, and nobody has accepted it."""
        return self.status == "unsure" and self.answer is not None and bool(self.doubts)

    def decide_status(self, least_confidence: float) -> None:
        """A run that has an answer is `ok`, unless there is a reason to be unsure of it."""
        if self.answer is None:
            return
        weakest = self.weakest
        hanging = [  # what a step could not judge, and the answer hangs on
            doubt.reason
            for doubt in (self.by_name[weakest.step].doubts if weakest and not self.hides else ())
            if weakest and weakest.object and doubt.object.id == weakest.object.id
        ]
        rounds = (inner for step in self.steps for each in step.rounds if each.kept for inner in each.steps)
        readings = [step for step in (*self.steps, *rounds) if step.meaning.kind == "reading"]
        guessed = [doubt.reason for step in readings if not step.corrected for doubt in step.doubts]
        self.error = self.doubt or next(iter(hanging + guessed), None)
        if not self.error and self.confidence is not None and self.confidence < least_confidence:
            self.error = (
                f"The confidence, {self.confidence:.2f}, is below the minimum of {least_confidence:.2f}."
            )
        self.status = "unsure" if self.error else "ok"

    def value_of(self, name: str | None) -> AnyValue | None:
        """A step's output, a round's member, an input or all the inputs; None for a step that gave none."""
        if name in self.by_name:
            return self.by_name[name].output
        if name in self.rounds:
            return self.rounds[name].member
        return (
            ImagesValue(items=list(self.inputs.values())) if name == "images" else self.inputs.get(name or "")
        )

"""The requests and replies of the JSON API. Their descriptions are the reference page."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from ..limits import MAX_IMAGES, MAX_LIST_ITEMS, MAX_QUESTION_CHARS, MAX_STEPS
from ..report import without_flags
from ..trace import Trace
from ..trace.schema import Picture, Plain, Status, Xyxy

Name = Annotated[str, Field(max_length=255)]
ForPages = Annotated[str, AfterValidator(without_flags)]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class Request(BaseModel):
    # A field that is not known, such as a model or a plug-in, is refused rather than ignored.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ImageReference(Request):
    """An image, given in exactly one of three ways."""

    id: str | None = Field(default=None, description="From POST /api/images.")
    path: str | None = Field(default=None, description="A file in one of the server's folders.")
    data: str | None = Field(default=None, description="The file's bytes in base64, or a data: URI.")
    name: Name | None = Field(default=None, description="What to call `data` in messages and reports.")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.id, self.path, self.data].count(None) != 2:
            raise ValueError("give exactly one of id, path and data")
        return self


class Streamed(Request):
    stream: bool = Field(default=False, description="Reply with JSON Lines: an event for each advance.")


class Job(Streamed):
    trace: bool = Field(default=False, description="Put the whole trace, with its pictures, in the reply.")
    view: bool = Field(default=False, description="Put the run in the reply as HTML, as the page shows it.")


class Marked(Job):
    zones: dict[Name, list[float]] | None = Field(
        default=None,
        max_length=MAX_STEPS,
        description="By name: x, y, x, y, ... as fractions of the picture. Two points are a line.",
    )


class Ask(Marked):
    model_config = _example(question="How many cups are there?", images=[{"id": "FROM /api/images"}])

    question: str = Field(description="A question, a statement to verify, or an edit to make.")
    images: list[ImageReference] = Field(
        default=[], description=f"From 1 to {MAX_IMAGES}. None with `after`."
    )
    after: str | None = Field(default=None, description="The id of the run that this question follows up on.")
    method: str = Field(default="program", description="program, direct or clues.")
    candidates: list[Name] = Field(
        default=[], max_length=MAX_LIST_ITEMS, description="The possible answers, for clues."
    )
    votes: int = Field(default=1, description="Plan this many programs and take the majority's answer.")


class RunProgram(Marked):
    model_config = _example(program="count(find('cup'))", images=[{"id": "FROM /api/images"}])

    program: str = Field(description="The program's text.")
    images: list[ImageReference] = Field(description=f"From 1 to {MAX_IMAGES}.")


class Stored(Request):
    stored: dict[str, Any] = Field(description="The trace of a run, which the server need no longer keep.")


class Restore(Job, Stored):
    images: list[ImageReference] = Field(description="That run's images.")


class BoxChanges(Request):
    """Changes to a step's set of objects."""

    remove: list[str] = Field(default=[], description="The ids of wrong objects.")
    keep: list[str] = Field(default=[], description="The ids of near misses to restore.")
    add: list[Xyxy] = Field(
        default=[], max_length=MAX_LIST_ITEMS, description="x0, y0, x1, y1 in the upright original."
    )
    merge: list[list[str]] = Field(default=[], description="In a video: groups of ids that are one object.")
    label: Name | None = Field(
        default=None, description="For the added boxes; by default, what the step looked for."
    )
    image: Name | None = Field(default=None, description="Of several inputs, the one that the boxes are on.")


class Rerun(Marked):
    model_config = _example(overrides={"OBJECTS0": {"add": [[10, 20, 110, 140]]}})

    overrides: dict[str, Plain | list[Plain] | BoxChanges] = Field(
        default={}, max_length=MAX_STEPS, description="By step name: a new value, or changes to its boxes."
    )
    program: str | None = Field(default=None, description="The edited program.")


class Illustrate(Job):
    heat_maps: bool = Field(default=False, description="Also make heat maps, which take many model calls.")


class Alike(Request):
    step: str = Field(description="One that gives objects. Its drawn boxes, or else all, are the examples.")


class AlikeElsewhere(Alike, Streamed):
    """A search of the other items of the run's batch."""


class Check(Request):
    model_config = _example(program="count(find('cup'))", images=1)

    program: str = Field(description="The program's text.")
    images: int | None = Field(default=None, ge=1, le=MAX_IMAGES, description="How many images it must suit.")


class SaveExample(Request):
    question: str | None = Field(
        default=None,
        max_length=MAX_QUESTION_CHARS,
        description="By default the run's own. A follow-up needs one.",
    )


class InBatch(Request):
    folder: str = Field(description="The batch folder.")


class Learn(InBatch, Streamed):
    """A round of learning."""


class Run(BaseModel):
    """A finished run: the fields of `visprog ask --json`, and an id to correct it or follow it up."""

    id: str
    status: Status
    answer: str | None
    value: Any = Field(description="The answer as a number, truth value, text, list or record.")
    objects: list[dict[str, Any]] = Field(description="Those that the answer is about, with their boxes.")
    confidence: float | None
    explanation: str
    program: str
    steps: list[dict[str, Any]] = Field(description="Each with name, module, inputs, output and seconds.")
    error: str | None
    notes: list[str] = Field(description="Fallbacks and anything else that the reader must know.")
    reused: list[str] = Field(description="The steps taken unchanged from the run before, and not run again.")
    version: str | None = Field(default=None, description="Of the batch item that it was opened from.")
    trace: Trace | None = Field(default=None, description="When the request asked for it.")
    view: dict[str, str] | None = Field(default=None, description="When the request asked for it.")


class Upload(BaseModel):
    id: str
    picture: Picture = Field(description="A reduced, upright copy that a browser can show.")


class Suggestion(BaseModel):
    image: str = Field(description="The input that it is on.")
    box: Xyxy
    likeness: float = Field(description="Up to 1. It is no probability.")


class Checked(BaseModel):
    steps: list[str] = Field(description="The step program, a line a step.")


class SavedExample(BaseModel):
    question: str
    program: str
    file: str


class ModuleEntry(BaseModel):
    name: str
    signature: str
    summary: str
    examples: dict[str, str] = Field(description="Programs, by question.")


class ServerStatus(BaseModel):
    version: str
    jobs: int = Field(description="Running or waiting.")
    models: dict[str, str] = Field(description="By role.")
    folders: list[str] = Field(description="The only folders that a request can read.")
    limits: dict[str, int]


class Problem(BaseModel):
    code: int = Field(description="The HTTP status.")
    error: str = Field(description="The cause and the fix.")
    plain: str = Field(description="The same without flags, for a page.")
    line: int | None = Field(default=None, description="For an invalid program.")

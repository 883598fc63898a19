"""The records of a job's database: a finished item, and a file of the export."""

import hashlib
import json
import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ...trace.schema import Status, Xyxy
from ..items import Item, Row
from ..stamps import content_of

_ALWAYS = ("value", "result", "sizes", "objects")  # in every row, even when empty


class FoundObject(BaseModel):
    image: int  # a position in the item's `images`
    label: str
    score: float
    box: Xyxy
    name: str | None = None  # in a record, the name that it belongs to
    value: Any = None  # in a list, its item
    area: float | None = None
    outline: list[list[float]] | None = None
    drawn: bool = False
    spans: list[tuple[float, float]] = []  # in a whole video, the seconds in which it is in view


class Output(BaseModel):
    image: int  # the input that it is an edit of
    file: str


class StoredItem(BaseModel):
    """docs/batch.md describes the fields. An evaluation adds its own, such as `gold`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    id: str
    status: Status
    answer: str | None
    confidence: float | None
    seconds: float
    error: str | None
    question: str | None
    images: list[str]
    trace: str
    notes: list[str]
    value: Any = None
    result: str | None = None
    sizes: list[list[int]] = []
    objects: list[FoundObject] = []
    explanation: str = ""
    subject: str | None = None
    incomplete: bool = False
    units: dict[str, str] = {}  # of each value that was read off the picture, by its name in a record or ""
    guesses: list[str] = []  # those of these values that are more likely wrong than right
    output: str | None = None
    outputs: list[Output] = []
    digests: dict[str, str] = {}  # of each edit as the job wrote it, by file; formats 1 and 2 had none
    edited: int | None = None
    hides: bool = False
    doubts: int = 0  # places that may still show what was to be hidden
    second_look: list[str] = []
    time: float | None = None
    reused: str | None = None
    misfits: list[str] = []
    fallback: bool = False
    pictures: bool = True
    crashed: bool = False
    unavailable: bool = False  # it failed for want of an extra or a model
    stamps: list[str | None] | None = None  # format 1 had none
    orientations: list[int] = []  # the inputs' EXIF orientations, if any is turned
    gone: bool = False
    round: int = 0  # the round of learning that it was run with
    accepted: bool = False
    corrected: bool = False
    taken_back: bool = False
    original_answer: str | None = None
    original_value: Any = None
    original_confidence: float | None = None
    program_changed: bool = False
    set_by_hand: bool = False
    reviewed: str | None = None
    # Once an item has had more than one result, each keeps its files in a place that is never written again.
    place: Annotated[str, Field(pattern=r"^([\w-]+(/[\w-]+)*)?$")] = ""

    def changed(self, **fields: Any) -> "StoredItem":
        return self.model_copy(update=fields)

    def row(self) -> Row:
        """Its line of results.jsonl."""
        row = self.model_dump(exclude_defaults=True, exclude={"place", "digests"})
        return row | {name: getattr(self, name) for name in _ALWAYS if name not in row}

    @property
    def version(self) -> str:
        """It differs once the item has been accepted, corrected, taken back or run again."""
        shown = self.model_dump(exclude={"images", "stamps", "orientations", "gone", "place"})
        return hashlib.sha256(json.dumps([shown, self.content]).encode()).hexdigest()[:12]

    @property
    def source(self) -> Item:
        return Item(self.id, tuple(self.images), self.question, self.time)

    @property
    def content(self) -> str:
        """A hash of its input files."""
        return " ".join(map(content_of, self.stamps or ()))

    @property
    def history_key(self) -> str:
        """The same for all results of this item on these files."""
        return f"{self.id} {self.content}"

    @property
    def photo(self) -> str:
        """The same for a file that was renamed or copied."""
        return f"{self.content} {self.time}"

    @property
    def is_reviewed(self) -> bool:
        return self.corrected or self.accepted

    @property
    def is_edit(self) -> bool:
        return self.output is not None or self.edited is not None

    @property
    def held(self) -> str | None:
        """Why its edit may not be published yet."""
        if self.accepted or not self.output:
            return None
        if self.doubts:
            return " ".join(self.second_look)
        if self.hides and self.taken_back:
            return "A correction was taken back, so what it hid may show again."
        return None if self.status == "ok" else self.error or "The result is unsure."

    @property
    def own_answer(self) -> str | None:
        """The models' own, before any correction."""
        return self.original_answer if self.corrected else self.answer

    @property
    def own_value(self) -> Any:
        return self.original_value if self.corrected else self.value

    @property
    def own_confidence(self) -> float | None:
        return self.original_confidence if self.corrected else self.confidence

    @property
    def edits(self) -> list[Output]:
        """A folder may come from anyone, so a name that is not the item's own is left out."""
        if not self.output:
            return []
        own = re.compile(rf"images/{file_stem(self.id)}(-\d+)?\.\w+")
        outputs = self.outputs or [Output(image=0, file=self.output)]
        return [each for each in outputs if own.fullmatch(each.file) and 0 <= each.image < len(self.images)]

    @property
    def files(self) -> list[str]:
        stem = file_stem(self.id)
        shown = [f"gallery/items/{stem}.js", f"gallery/thumbnails/{stem}.jpg"]
        return [trace_name(self.id), *shown, *(each.file for each in self.edits)]

    def kept_at(self, name: str) -> str:
        """Where one of its files is sure to be this result's."""
        return f"{self.place}/{name}" if self.place else name


class Exported(BaseModel):
    name: str  # within the export
    item: str = ""
    edit: str = ""  # its file in images/
    photo: str = ""
    made_from: str = ""  # the version of the edit; empty from just before the file is changed until after
    digests: list[str] | None = None  # of what the job wrote there, which format 2 did not record
    deleted: bool = False  # by a person
    pruned: bool = False  # so the next export deletes it


def file_stem(item_id: str) -> str:
    """A name for an item's files that is safe on every file system and in a URL, and differs for each id."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", item_id)[-48:].strip("-") or "item"
    return f"{readable}-{hashlib.sha256(item_id.encode(errors='replace')).hexdigest()[:10]}"


def trace_name(item_id: str) -> str:
    return f"traces/{file_stem(item_id)}.json"


def frame_name(item_id: str) -> str:
    return f"frames/{file_stem(item_id)}.jpg"

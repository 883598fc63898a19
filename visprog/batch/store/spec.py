"""The spec: all that a job was asked to do. A later command can add inputs to it, and change no result."""

import json
import os
from collections.abc import Container, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ..items import Row

Per = Literal["frame", "video"]
UNNAMED = "-"  # stands for inputs that cannot be named again: a pipe's, and those of a folder of format 1
PLANNING, CONCEPTS = "planning role", "set of concepts"


class JobSettings(BaseModel):
    """The settings that results depend on. One that is unset, such as a secret, is the command's own."""

    model_config = ConfigDict(frozen=True)

    models: dict[str, str] = {}
    options: dict[str, dict[str, Any]] = {}
    llm_url: str | None = None
    profile: str | None = None
    precision: Literal["auto", "fp32"] = "auto"
    domain: str | None = None
    min_confidence: float = 0.0
    effort: Literal["fast", "normal", "thorough"] = "normal"
    zones: dict[str, tuple[float, ...]] = {}
    plugins: dict[str, str | None] = {}  # each file, with a hash of it
    concepts: tuple[str, ...] = ()  # the job's own copies, by their paths within its folder
    examples: tuple[str, ...] = ()


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Literal["batch", "eval"] = "batch"
    token: str = ""  # tells this job from every other
    question: str | None = None
    program: tuple[str, ...] | None = None  # its steps, which comments and layout do not change
    root: str = ""  # the input folder, which ids are relative to
    inputs: tuple[str, ...] = ()  # every one that a command has named, less `root`
    exclude: dict[str, str | None] = {}  # each pattern, with the whole path that it spelled
    fps: float | None = None  # None: an older format did not record it
    per: Per | None = None  # None: each video's program decides
    pictures: bool = True
    export: str | None = None
    keep_metadata: bool = False
    settings: JobSettings = JobSettings()
    description: Row = {}  # what those settings came to, and an evaluation's data, under names in words

    def changed(self, **fields: Any) -> "Spec":
        return self.model_copy(update=fields)

    @property
    def input_paths(self) -> list[str]:
        return [self.root + name for name in self.inputs if name != UNNAMED]


def rebased(path: str, before: str, root: str) -> str:
    """A path in or at the folder `before`, now that this folder is `root`."""
    inside = path == before or path.startswith(os.path.join(before, ""))
    return os.path.normpath(os.path.join(root, path[len(before) :].lstrip(os.sep))) if inside else path


def first_difference(
    then: Mapping[str, Any], now: Mapping[str, Any], free: Container[str] = ()
) -> str | None:
    """The name of the first part of a stored description that forbids resuming, if any does.

    A job outlasts an upgrade: the models of the `free` roles, which the upgrade brought, are not compared.
    """
    first_release = PLANNING in now and PLANNING not in then
    for name in then if first_release else {**then, **now}:
        role, _, part = name.rpartition(" ")
        was, wanted = then.get(name), now.get(name)
        if part in ("model", "revision") and role in free:
            continue
        if part == "revision" and None in (was, wanted):  # it was, or is, not downloaded
            continue
        if part == "model" and was and wanted:
            weights = then.get(f"{role} revision")
            same_weights = bool(weights) and weights == now.get(f"{role} revision")
            was, wanted = (_comparable(each, same_weights, first_release) for each in (was, wanted))
        if (was or wanted) and was != wanted:
            return name
    return None


def _comparable(model: Row, same_weights: bool, first_release: bool) -> Row:
    """A model's file may move. The first release took options such as max_tokens for secrets."""
    options = model.get("options", {}).items()
    return model | {
        "model": os.path.basename(model.get("model", "")) if same_weights else model.get("model"),
        "options": {n: v for n, v in options if not (first_release and ("token" in n or "key" in n))},
    }


def refusal(path: object, name: str, was: Any, wanted: Any, fix: str = "Leave that option out") -> str:
    was, wanted = (json.dumps(each, ensure_ascii=False)[:400] for each in (was, wanted))
    return (
        f"Cannot resume {path}: it was run with a different {name}.\n    then: {was}\n    now:  {wanted}\n"
        f"{fix} to resume, or choose another --out."
    )

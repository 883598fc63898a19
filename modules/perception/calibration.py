"""Numbers that turn one model's raw scores into probabilities.

training/calibrate.py fits them, and writes a file for each model beside the back ends. The defaults here are
for a model with no file: they take its scores as they come.
"""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from visprog import BackendError, Context

FORMAT = 1
FOLDER = Path(__file__).parents[1] / "backends/vision/calibrations"


@dataclass(frozen=True)
class Calibration:
    role: ClassVar[str]
    table: ClassVar[str]


@dataclass(frozen=True)
class Boxes(Calibration):
    """The log odds that a box is a real object that no better box has taken."""

    role, table = "detector", "boxes"
    bias: float = 0.0
    slope: float = 1.0  # for the detector's own log odds
    overlap: float = -3.5  # for the IoU with a better box
    tiny: float = 0.0  # for a box of a few pixels
    missed_alone: float = 0.05  # the probability of one more object, which has no box at all
    missed_each: float = 0.02  # what each object found adds to that


@dataclass(frozen=True)
class Helmets(Calibration):
    """The log odds that a head wears a helmet."""

    role, table = "vqa", "helmets"
    bias: float = 0.0
    slope: float = 1.0  # for the VQA model's log odds


@dataclass(frozen=True)
class Likeness(Calibration):
    """The log odds that a region is one more of a crowd, being of about their size."""

    role, table = "matcher", "likeness"
    bias: float = -0.5
    slope: float = 0.6  # for the log odds that the phrase fits it
    alike: float = 0.0  # for its likeness to the surest instances


Fit = TypeVar("Fit", bound=Calibration)


def fitted(kind: type[Fit], context: Context) -> Fit:
    return kind(**tables_of(context.backend(kind.role)).get(kind.table, {}))


def file_of(model: str) -> Path:
    return FOLDER / f"{model.replace('/', '--')}.toml"


@functools.cache
def tables_of(model: str) -> dict[str, Any]:
    path = file_of(model)
    if path not in FOLDER.glob("*.toml"):
        return {}
    tables = tomllib.loads(path.read_text(encoding="utf-8"))
    if tables.pop("format", None) != FORMAT:
        raise BackendError(f"{path} is not a calibration of format {FORMAT}. Run training.calibrate again.")
    return tables

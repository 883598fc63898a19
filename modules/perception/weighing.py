"""From evidence to probabilities, with the weights in backends/vision/calibrations."""

import functools
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from visprog import BackendError, sigmoid

FORMAT = 1
FOLDER = Path(__file__).parents[1] / "backends/vision/calibrations"

Evidence = Mapping[str, np.ndarray | float]


def weigh(table: str, evidence: Evidence, model: str) -> np.ndarray:
    """A probability, by the weights that were fitted for `model`, or else by the defaults."""
    weight = tables_of("default")[table] | tables_of(model).get(table, {})
    return sigmoid(weight["bias"] + sum(weight[name] * value for name, value in evidence.items()))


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

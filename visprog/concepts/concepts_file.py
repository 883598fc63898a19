"""The concepts file: safetensors, with a description in JSON. It holds no code and no photo."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from ..errors import InputError, describe_os_error
from ..storage import write_atomic
from .concept import Concept, Concepts
from .finders import Classifier, Finder, GridFinder, LookFinder, Network, Part

CONCEPTS_FORMAT = 2  # format 1 had only finders on a grid
_KEY = "visprog concepts"
_MOST_CELLS = 256
_ON_A_GRID = ("shapes", "centre", "axes")

Arrays = Mapping[str, np.ndarray]


def save_concepts(concepts: Sequence[Concept], path: str | Path) -> None:
    finders = list(dict.fromkeys(concept.finder for concept in concepts if concept.finder))
    arrays: dict[str, np.ndarray] = {}
    records = []
    for n, finder in enumerate(finders):
        arrays[f"finder.{n}.odds"] = finder.odds
        for part in finder.parts:
            arrays |= {f"finder.{n}.{name}": array for name, array in _arrays_of(part).items()}
    for n, concept in enumerate(concepts):
        plain = {name: value for name, value in vars(concept).items() if name not in ("judge", "models")}
        records.append(
            {**plain, **concept.models, "finder": concept.finder and finders.index(concept.finder)}
        )
        if concept.judge:
            arrays |= {f"judge.{n}.{name}": array for name, array in concept.judge._asdict().items()}
    cells = [getattr(each.parts[-1], "cells", None) for each in finders]
    description = {"format": CONCEPTS_FORMAT, "concepts": records, "cells": cells}
    halved = {name: np.ascontiguousarray(array, np.float16) for name, array in arrays.items()}
    write_atomic(path, safetensors.numpy.save(halved, {_KEY: json.dumps(description)}))


def _arrays_of(part: Part) -> Arrays:
    own = {"overlap": np.array([part.overlap])} | part.kinds._asdict()
    if isinstance(part, LookFinder):
        return {f"look.{name}": array for name, array in own.items()}
    networks = zip(Network._fields, map(np.stack, zip(*part.networks, strict=True)), strict=True)
    return own | dict(networks) | {name: getattr(part, name) for name in _ON_A_GRID}


def load_concepts(paths: Iterable[str | Path]) -> Concepts:
    return Concepts(concept for path in paths for concept in _load(Path(path).expanduser()))


def _load(path: Path) -> list[Concept]:
    fix = "Give a file that visprog teach wrote with --out."
    if not os.path.isfile(path):
        raise InputError(f"There is no concepts file {path}. {fix}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = json.loads(file.metadata()[_KEY])
            if description["format"] > CONCEPTS_FORMAT:
                raise InputError(
                    f"{path} has format {description['format']}; this visprog reads up to {CONCEPTS_FORMAT}. "
                    "Upgrade it."
                )
            names = file.keys()
            arrays = {name: file.get_tensor(name).astype(np.float32) for name in names}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("a weight is not finite")
        finders = [
            _finder(cells, _under(f"finder.{n}.", arrays)) for n, cells in enumerate(description["cells"])
        ]
        records = enumerate(description["concepts"])
        return [_concept(record, finders, _under(f"judge.{n}.", arrays)) for n, record in records]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe_os_error(error)}.") from error
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RecursionError):
        raise InputError(f"{path} is damaged, or is no concepts file. {fix}") from None


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _finder(cells: int | None, arrays: Arrays) -> Finder:
    def common(own: Arrays) -> tuple[float, Classifier]:
        return own["overlap"].clip(0.1, 0.8).item(), Classifier(own["weights"], own["bias"])

    parts: list[Part] = [LookFinder(*common(look))] if (look := _under("look.", arrays)) else []
    if cells:
        networks = tuple(map(Network._make, zip(*(arrays[name] for name in Network._fields), strict=True)))
        shapes, centre, axes = (arrays[name] for name in _ON_A_GRID)
        parts.append(grid := GridFinder(*common(arrays), int(cells), shapes, centre, axes, networks))
        grid.search((centre @ axes)[None, None])  # so arrays that do not fit together fail here
    kinds = {shape for part in parts for shape in (part.kinds.weights.shape[1:], part.kinds.bias.shape)}
    if len(kinds) != 1 or arrays["odds"].shape != (len(parts) + 1,) or not 0 <= (cells or 0) <= _MOST_CELLS:
        raise ValueError("a size is out of range")
    return Finder(tuple(parts), arrays["odds"])


def _concept(record: Mapping[str, Any], finders: Sequence[Finder], judge: Arrays) -> Concept:
    common = str(record["name"]), int(record["examples"]), int(record["photos"])
    if judge:
        return Concept(*common, {"features": str(record["features"])}, judge=Classifier(**judge))
    finder, threshold, unseen = finders[record["finder"]], record["threshold"], record["unseen"]
    if not (0 <= threshold <= 1 and 0 <= unseen <= 1):
        raise ValueError("a share is out of range")
    models = {role: str(record[role]) for role in finder.roles}
    return Concept(*common, models, finder, finder.kinds[record["kind"]], threshold, unseen)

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
from . import grids
from .concept import Concept, Finder, GridFinder, LookFinder
from .heads import Classifier, Layout, Network
from .names import Concepts

CONCEPTS_FORMAT = 2  # format 1 had only finders on a grid
_KEY = "visprog concepts"
_MOST_CELLS = 256
_SHARES = ("threshold", "unseen")

Arrays = Mapping[str, np.ndarray]


def save_concepts(concepts: Sequence[Concept], path: str | Path) -> None:
    finders = list(dict.fromkeys(concept.finder for concept in concepts if concept.finder))
    arrays: dict[str, np.ndarray] = {}
    records = []
    for n, finder in enumerate(finders):
        overlap = finder.overlap if isinstance(finder, LookFinder) else finder.layout.overlap
        own = {"odds": finder.odds, "overlap": np.array([overlap])}
        if isinstance(finder, GridFinder):
            own |= {"centre": finder.centre, "axes": finder.axes, "shapes": finder.layout.shapes}
            own |= dict(zip(Network._fields, map(np.stack, zip(*finder.networks, strict=True)), strict=True))
        arrays |= {f"finder.{n}.{name}": array for name, array in (own | vars(finder.kinds)).items()}
    for n, concept in enumerate(concepts):
        record = {name: getattr(concept, name) for name in ("name", "examples", "photos", "features")}
        if concept.finder:
            place = finders.index(concept.finder)
            record |= {"finder": place} | {name: getattr(concept, name) for name in ("kind", *_SHARES)}
        else:
            arrays |= {f"judge.{n}.{name}": array for name, array in vars(concept.judge).items()}
        records.append(record)
    cells = [each.cells if isinstance(each, GridFinder) else None for each in finders]
    description = {"format": CONCEPTS_FORMAT, "concepts": records, "cells": cells}
    halved = {name: np.ascontiguousarray(array, np.float16) for name, array in arrays.items()}
    write_atomic(path, safetensors.numpy.save(halved, {_KEY: json.dumps(description)}))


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
    kinds, overlap = Classifier(arrays["weights"], arrays["bias"]), arrays["overlap"].clip(0.1, 0.8).item()
    if arrays["odds"].shape != (2,) or kinds.weights.shape[1:] != kinds.bias.shape:
        raise ValueError("the arrays do not fit together")
    if cells is None:
        return LookFinder(overlap, arrays["odds"], kinds)
    if not 1 <= cells <= _MOST_CELLS or arrays["shapes"].shape[1] != 2:
        raise ValueError("a size is out of range")
    networks = tuple(map(Network._make, zip(*(arrays[name] for name in Network._fields), strict=True)))
    layout = Layout(arrays["shapes"], overlap)
    # One cell is put through it, so that arrays which do not fit together are refused here.
    grid, box = (arrays["centre"] @ arrays["axes"])[None, None], np.array([[0, 0, 1, 1]], np.float32)
    networks[0](grid @ networks[0].mix, box)
    kinds(grids.appearance(grid, box))
    return GridFinder(int(cells), layout, arrays["centre"], arrays["axes"], networks, arrays["odds"], kinds)


def _concept(record: Mapping[str, Any], finders: Sequence[Finder], judge: Arrays) -> Concept:
    common = str(record["name"]), int(record["examples"]), int(record["photos"]), str(record["features"])
    if "finder" not in record:
        return Concept(*common, judge=Classifier(judge["weights"], judge["bias"]))
    finder = finders[record["finder"]]
    shares = [float(record[name]) for name in _SHARES]
    if not all(0 <= share <= 1 for share in shares):
        raise ValueError("a share is out of range")
    return Concept(*common, finder, range(len(finder.kinds.bias))[record["kind"]], shares[0], shares[1])

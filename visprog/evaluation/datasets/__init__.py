"""The data set formats: how each is read, and the prediction file that its official scorer takes."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...errors import InputError, choices_hint
from ...planner import Example
from . import clevr, coco, gqa, jsonl, nlvr2
from .items import Item, half_of, sample
from .source import Predictions, Source


@dataclass(frozen=True)
class Format:
    read: Callable[[Source], list[Item]]
    predictions_file: str
    format_predictions: Callable[[Predictions], str]


FORMATS = {
    "jsonl": Format(jsonl.read, "predictions.jsonl", jsonl.format_predictions),
    "clevr": Format(clevr.read, "predictions.txt", clevr.format_predictions),
    "gqa": Format(gqa.read, "predictions.json", gqa.format_predictions),
    "nlvr2": Format(nlvr2.read, "predictions.csv", nlvr2.format_predictions),
    "coco": Format(coco.read, "predictions.jsonl", jsonl.format_predictions),
}


def read_items(source: Source) -> list[Item]:
    if source.format not in FORMATS:
        raise InputError(f"There is no format '{source.format}'. {choices_hint(source.format, FORMATS)}")
    if not os.path.exists(source.path):
        raise InputError(f"{source.path} does not exist. Give the questions file or the data set's folder.")
    if source.images and not os.path.isdir(source.images):
        raise InputError(f"{source.images} is not a folder. --images takes the folder that holds the images.")
    if source.split and not os.path.isdir(source.path):
        raise InputError(f"--split chooses a file in a data set's folder, but {source.path} is a file.")
    if source.scenes and source.format != "clevr":
        raise InputError('--scenes is for the clevr format. In jsonl, give each item a "scene" file.')
    if source.categories and source.format != "coco":
        raise InputError("--category is for the coco format.")
    if source.question and "{}" not in source.question and source.format != "coco":
        raise InputError('--question needs {} where each item\'s own question goes, as in "Find {}".')
    items = half_of(FORMATS[source.format].read(source), source.half)
    if wording := source.question:
        items = [replace(item, question=wording.replace("{}", item.question)) for item in items]
    if not items:
        raise InputError(f"{source.path} holds no questions.")
    repeated, times = Counter(item.id for item in items).most_common(1)[0]
    if times > 1:
        raise InputError(f"In {source.path}, {times} items have the id '{repeated}'. Give each its own.")
    return items


def clevr_examples(source: Source, limit: int | None = None, seed: int = 0) -> list[Example]:
    """CLEVR's distinct questions as in-context examples; with `limit`, a seeded sample of them."""
    distinct = {item.question: item for item in read_items(source) if item.program}
    if not distinct:
        raise InputError(f"{source.path} has no programs. CLEVR's test split has none; use train or val.")
    items = sample(list(distinct.values()), limit, seed)
    return [Example(item.question, item.gold_program() or "") for item in items]

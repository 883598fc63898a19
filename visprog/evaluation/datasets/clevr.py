"""CLEVR's official layout, its generator's output, and CLEVR-X's files."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...values import canonical
from ..clevr import question_type
from .items import Item
from .source import (
    Predictions,
    Source,
    choose_split,
    expecting,
    first_folder,
    gold,
    read_json,
    text,
    texts,
)

_SHAPE = 'a CLEVR file: "questions", each with "question", "image_filename" and "question_index"'
_PATTERN = "CLEVR_*_questions.json"


def read(source: Source) -> list[Item]:
    return [item for path in _files(source) for item in _read_file(path, source)]


def format_predictions(predictions: Predictions) -> str:
    """One answer a line, in the order of the questions."""
    return "".join(f"{canonical(answer or '') or 'unknown'}\n" for _, answer in predictions)


def _files(source: Source) -> list[Path]:
    if not source.path.is_dir():
        return [source.path]
    folder = first_folder(source.path / "questions", source.path)
    files = {path.name.split("_")[1]: path for path in sorted(folder.glob(_PATTERN))}
    answered = [path for split, path in files.items() if not split.startswith("test")]
    return answered if answered and not source.split else [choose_split(files, source, [], _PATTERN)]


def _read_file(path: Path, source: Source) -> list[Item]:
    beside = path.absolute().parent
    root = beside if (beside / "images").is_dir() else beside.parent
    images = source.images or root / "images"

    @functools.cache
    def folder(split: str) -> str:
        return str(first_folder(images / split, images))

    @functools.cache
    def scenes(split: str) -> Mapping[str, Any]:
        name = f"scenes/CLEVR_{split}_scenes.json"
        usual = (root / name, images.parent / name, images.parent.parent / name)
        file = source.scenes or next(filter(os.path.isfile, usual), None)
        if file is None:
            return {}
        with expecting('"scenes", each with "image_filename"', file):
            return {
                scene["image_filename"]: scene for scene in read_json(file, "CLEVR scenes file")["scenes"]
            }

    with expecting(_SHAPE, path):
        records = list(read_json(path, "CLEVR questions file", _sharing_steps())["questions"])
    items = []
    for position, record in enumerate(records):
        with expecting(_SHAPE, f"{path}, question {position}"):
            split, program = str(record.get("split", "clevr")), record.get("program") or None
            name = text(record, "image_filename")
            items.append(
                Item(
                    id=f"{split}-{record.get('question_index', position)}",
                    question=text(record, "question"),
                    images=(os.path.join(folder(split), name),),
                    answer=gold(record.get("answer")),
                    type=question_type(program) if program else "all",
                    program=program,
                    scene=scenes(split).get(name),
                    references=texts(record, "factual_explanation"),
                )
            )
    return items


def _sharing_steps() -> Any:
    """A JSON hook that keeps one copy of each step: the training split repeats them by the million."""
    seen: dict[str, dict[str, Any]] = {}
    return lambda record: seen.setdefault(repr(record), record) if "inputs" in record else record

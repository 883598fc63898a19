"""This project's own format: one question a line."""

import json
import os
from typing import Any

from .items import Item
from .records import Predictions, Source, choose_split, gold, read_lines, text, texts

_SHAPE = (
    'a JSON object a line, with "question", "images" (one or two paths) and optionally "id", "answer", "type"'
)


def read(source: Source) -> list[Item]:
    path = source.path
    if path.is_dir():
        files = {file.stem: file for file in sorted(path.glob("*.jsonl"))}
        path = choose_split(files, source, ["questions"], ".jsonl file")
    folder = source.images or path.parent

    def item(record: Any, line: int) -> Item:
        question = text(record, "question")
        images = texts(record, "images") or texts(record, "image")
        if len(images) not in (1, 2):
            raise ValueError(f"it names {len(images)} images")
        return Item(
            id=str(record.get("id", line)),
            question=question,
            images=tuple(os.path.join(folder, name) for name in images),
            answer=gold(record.get("answer")),
            type=str(record.get("type") or "all"),
            group=gold(record.get("group")),
            # Other tools' files use these names for other things, and an extra field is no fault.
            program=record["program"] if isinstance(record.get("program"), str) else None,
            scene=path.parent / record["scene"] if str(record.get("scene")).endswith(".json") else None,
            objects=_if_texts(record.get("objects")),
            references=_if_texts(record.get("factual_explanation")),
        )

    return read_lines(path, _SHAPE, item)


def format_predictions(predictions: Predictions) -> str:
    return "".join(json.dumps({"id": item.id, "prediction": answer}) + "\n" for item, answer in predictions)


def _if_texts(value: Any) -> tuple[str, ...]:
    return tuple(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else ()

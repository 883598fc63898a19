"""This project's own format: one question a line."""

import json
import math
import os
from collections import Counter
from typing import Any

from ...values import Box
from .items import Item
from .source import Predictions, Source, choose_split, gold, read_lines, text, texts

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
        answers, target = _answers(record.get("answers")), _target(record)
        answer = gold(record.get("answer")) if target is None else _written(target)
        return Item(
            id=str(record.get("id", line)),
            question=question,
            images=tuple(os.path.join(folder, name) for name in images),
            answer=Counter(answers).most_common(1)[0][0] if answers and answer is None else answer,
            type=str(record.get("type") or "all"),
            group=gold(record.get("group")),
            # Other tools' files use these names for other things, and an extra field is no fault.
            program=record["program"] if isinstance(record.get("program"), str) else None,
            scene=path.parent / record["scene"] if str(record.get("scene")).endswith(".json") else None,
            objects=_if_texts(record.get("objects")),
            references=_if_texts(record.get("factual_explanation")),
            answers=answers,
            target=target,
        )

    return read_lines(path, _SHAPE, item)


def format_predictions(predictions: Predictions) -> str:
    return "".join(json.dumps({"id": item.id, "prediction": answer}) + "\n" for item, answer in predictions)


def _answers(value: Any) -> tuple[str, ...]:
    """People's answers, as texts or as VQA's records. Fewer than four could not earn full credit."""
    if not isinstance(value, list) or len(value) < 4:
        return ()
    return _if_texts([each.get("answer") if isinstance(each, dict) else each for each in value])


def _target(record: Any) -> tuple[Box, ...] | None:
    """A box beside an answer in words is not the answer: other tools mark what is asked about that way."""
    answer, box = record.get("answer"), record.get("box")
    if "box" not in record or (answer is not None and str(answer).count(",") != 3 and answer != "none"):
        return None
    if box is None:
        return ()
    corners = [float(number) for number in box]
    if len(corners) != 4 or not all(map(math.isfinite, corners)) or not Box(*corners).area:
        raise ValueError('"box" must be [x0, y0, x1, y1] in pixels, or null when the thing is absent')
    return (Box(*corners),)


def _written(target: tuple[Box, ...]) -> str:
    return ",".join(f"{number:g}" for number in target[0]) if target else "none"


def _if_texts(value: Any) -> tuple[str, ...]:
    return tuple(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else ()

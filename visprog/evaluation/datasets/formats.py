"""The data set formats: how each is read, and the prediction file that its official scorer takes."""

import functools
import json
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError, choices_hint
from ...teaching.labels.coco import read_coco
from ...values import Box, canonical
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
    read_lines,
    text,
    texts,
)

# What an error says that each format should hold.
_JSONL = (
    'a JSON object a line, with "question", "images" (one or two paths) and optionally "id", "answer", "type"'
)
_GQA = 'a GQA file: an object that maps each id to "question", "imageId" and "answer"'
_NLVR2 = 'NLVR2\'s JSON Lines, with "identifier" (as in dev-850-0-1), "sentence" and "label"'
_CLEVR = 'a CLEVR file: "questions", each with "question", "image_filename" and "question_index"'


_GQA_SUFFIX = "_questions.json"
_GQA_FIELDS = ("question", "imageId", "answer", "types")
_NLVR2_SPLITS = ("dev", "test1", "test2", "train")
_LABELS = {"yes": "True", "no": "False"}
_CLEVR_FILES = "CLEVR_*_questions.json"


def _read_jsonl(source: Source) -> list[Item]:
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

    return read_lines(path, _JSONL, item)


def _jsonl_predictions(predictions: Predictions) -> str:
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


def _read_coco(source: Source) -> list[Item]:
    path = source.path
    if path.is_dir():
        files = {file.stem: file for file in sorted([*path.glob("*.json"), *path.glob("annotations/*.json")])}
        path = choose_split(files, source, ["instances"], ".json file")
    photos = read_coco(path, source.images)
    known = sorted({mark.name for photo in photos for mark in photo.marks})
    for name in source.categories:
        if name not in known:
            raise InputError(f"{path} has no box of the category '{name}'. {choices_hint(name, known)}")
    counted = tuple(source.categories or known)
    one_each = len({photo.path.name for photo in photos}) == len(photos)
    items = []
    for number, photo in enumerate(photos, 1):
        marks = [mark for mark in photo.marks if mark.name in counted]
        boxes = tuple(mark.box for mark in marks if not mark.crowd)
        countable = len(boxes) == len(marks)  # a crowd holds an unknown number
        items.append(
            Item(
                id=photo.path.name if one_each else f"{number} {photo.path.name}",
                question="",
                images=(str(photo.path),),
                answer=str(len(boxes)) if countable else None,
                objects=counted,
                instances=boxes if countable else None,
            )
        )
    return items


def _read_gqa(source: Source) -> list[Item]:
    path = source.path
    if path.is_dir():
        found = sorted([*path.glob(f"*{_GQA_SUFFIX}"), *path.glob(f"questions*/*{_GQA_SUFFIX}")])
        files = {file.name.removesuffix(_GQA_SUFFIX): file for file in found}
        files |= {name.removesuffix("_balanced"): file for name, file in files.items() if source.split}
        path = choose_split(files, source, ["testdev_balanced", "val_balanced"], f"*{_GQA_SUFFIX}")
    beside = path.absolute().parent
    usual = (beside / "images/images", beside / "images", beside.parent / "images", beside / "images")
    folder = source.images or first_folder(*usual)
    with expecting(_GQA, path):
        records = read_json(path, "GQA questions file", _slim).items()
    items = []
    for key, record in records:
        with expecting(_GQA, f"{path}, question {key}"):
            items.append(
                Item(
                    id=key,
                    question=text(record, "question"),
                    images=(os.path.join(folder, f"{record['imageId']}.jpg"),),
                    answer=gold(record.get("answer")),
                    type=str((record.get("types") or {}).get("structural", "all")),
                )
            )
    return items


def _gqa_predictions(predictions: Predictions) -> str:
    rows = [{"questionId": item.id, "prediction": canonical(answer or "")} for item, answer in predictions]
    return json.dumps(rows) + "\n"


def _slim(record: dict[str, Any]) -> dict[str, Any]:
    """Drops a question's annotations as they are read; they are most of a full file."""
    return {name: record[name] for name in _GQA_FIELDS if name in record} if "imageId" in record else record


def _read_nlvr2(source: Source) -> list[Item]:
    path = source.path
    if path.is_dir():
        found = [file for folder in ("", "data", "nlvr2/data") for file in (path / folder).glob("*.json")]
        files = {file.stem: file for file in sorted(found) if file.stem in (*_NLVR2_SPLITS, source.split)}
        path = choose_split(files, source, _NLVR2_SPLITS, "dev.json, test1.json or train.json")
    beside = path.absolute().parent
    usual = [beside.parent / "images", beside.parent, beside, beside / "images"]
    roots = [source.images] if source.images else usual

    @functools.cache
    def folders(split: str, directory: str) -> list[str]:
        """The training images lie in numbered folders."""
        inner = (f"{split}/{directory}", split, directory, "")
        return [
            os.path.normpath(root / name) for root in roots for name in inner if os.path.isdir(root / name)
        ]

    def item(record: Any, _: int) -> Item:
        identifier = text(record, "identifier")
        if identifier.count("-") != 3:
            raise ValueError(f"the identifier '{identifier}' does not have four fields")
        split, group, pair, sentence = identifier.split("-")
        names = [f"{split}-{group}-{pair}-img{side}.png" for side in (0, 1)]
        present = folders(split, str(record.get("directory", "")))
        folder = next((f for f in present if os.path.isfile(os.path.join(f, names[0]))), roots[-1])
        label = gold(record.get("label"))
        return Item(
            id=identifier,
            question=text(record, "sentence"),
            images=tuple(os.path.join(folder, name) for name in names),
            answer=None if label is None else canonical(label),
            group=f"{split}-{group}-{sentence}",
        )

    return read_lines(path, _NLVR2, item)


def _nlvr2_predictions(predictions: Predictions) -> str:
    """An answer that is neither yes nor no is written as Unknown, which the official scorer counts wrong."""
    return "".join(
        f"{item.id},{_LABELS.get(canonical(answer or ''), 'Unknown')}\n" for item, answer in predictions
    )


def _read_clevr(source: Source) -> list[Item]:
    return [item for path in _clevr_files(source) for item in _read_clevr_file(path, source)]


def _clevr_predictions(predictions: Predictions) -> str:
    """One answer a line, in the order of the questions."""
    return "".join(f"{canonical(answer or '') or 'unknown'}\n" for _, answer in predictions)


def _clevr_files(source: Source) -> list[Path]:
    if not source.path.is_dir():
        return [source.path]
    folder = first_folder(source.path / "questions", source.path)
    files = {path.name.split("_")[1]: path for path in sorted(folder.glob(_CLEVR_FILES))}
    answered = [path for split, path in files.items() if not split.startswith("test")]
    return answered if answered and not source.split else [choose_split(files, source, [], _CLEVR_FILES)]


def _read_clevr_file(path: Path, source: Source) -> list[Item]:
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

    with expecting(_CLEVR, path):
        records = list(read_json(path, "CLEVR questions file", _sharing_steps())["questions"])
    items = []
    for position, record in enumerate(records):
        with expecting(_CLEVR, f"{path}, question {position}"):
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


class Format(NamedTuple):
    read: Callable[[Source], list[Item]]
    predictions_file: str
    format_predictions: Callable[[Predictions], str]


FORMATS = {
    "jsonl": Format(_read_jsonl, "predictions.jsonl", _jsonl_predictions),
    "coco": Format(_read_coco, "predictions.jsonl", _jsonl_predictions),
    "gqa": Format(_read_gqa, "predictions.json", _gqa_predictions),
    "nlvr2": Format(_read_nlvr2, "predictions.csv", _nlvr2_predictions),
    "clevr": Format(_read_clevr, "predictions.txt", _clevr_predictions),
}

"""GQA's official layout."""

import json
import os
from typing import Any

from ...values import canonical
from .items import Item
from .source import Predictions, Source, choose_split, expecting, first_folder, gold, read_json, text

_SHAPE = 'a GQA file: an object that maps each id to "question", "imageId" and "answer"'
_SUFFIX = "_questions.json"
_USED = ("question", "imageId", "answer", "types")


def read(source: Source) -> list[Item]:
    path = source.path
    if path.is_dir():
        found = sorted([*path.glob(f"*{_SUFFIX}"), *path.glob(f"questions*/*{_SUFFIX}")])
        files = {file.name.removesuffix(_SUFFIX): file for file in found}
        files |= {name.removesuffix("_balanced"): file for name, file in files.items() if source.split}
        path = choose_split(files, source, ["testdev_balanced", "val_balanced"], f"*{_SUFFIX}")
    beside = path.absolute().parent
    usual = (beside / "images/images", beside / "images", beside.parent / "images", beside / "images")
    folder = source.images or first_folder(*usual)
    with expecting(_SHAPE, path):
        records = read_json(path, "GQA questions file", _slim).items()
    items = []
    for key, record in records:
        with expecting(_SHAPE, f"{path}, question {key}"):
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


def format_predictions(predictions: Predictions) -> str:
    rows = [{"questionId": item.id, "prediction": canonical(answer or "")} for item, answer in predictions]
    return json.dumps(rows) + "\n"


def _slim(record: dict[str, Any]) -> dict[str, Any]:
    """Drops a question's annotations as they are read; they are most of a full file."""
    return {name: record[name] for name in _USED if name in record} if "imageId" in record else record

"""NLVR2's official layout."""

import functools
import os
from typing import Any

from ...values import canonical
from .items import Item
from .source import Predictions, Source, choose_split, gold, read_lines, text

_SHAPE = 'NLVR2\'s JSON Lines, with "identifier" (as in dev-850-0-1), "sentence" and "label"'
_SPLITS = ("dev", "test1", "test2", "train")
_LABELS = {"yes": "True", "no": "False"}


def read(source: Source) -> list[Item]:
    path = source.path
    if path.is_dir():
        found = [file for folder in ("", "data", "nlvr2/data") for file in (path / folder).glob("*.json")]
        files = {file.stem: file for file in sorted(found) if file.stem in (*_SPLITS, source.split)}
        path = choose_split(files, source, _SPLITS, "dev.json, test1.json or train.json")
    beside = path.absolute().parent
    roots = [source.images] if source.images else [beside.parent / "images", beside.parent, beside]
    roots += [] if source.images else [beside / "images"]

    @functools.cache
    def folders(split: str, directory: str) -> list[str]:
        """The training images lie in numbered folders."""
        inner = (f"{split}/{directory}", split, directory, "")
        return list(dict.fromkeys(os.path.normpath(root / name) for root in roots for name in inner))

    @functools.cache
    def existing(split: str, directory: str) -> list[str]:
        return list(filter(os.path.isdir, folders(split, directory)))

    def item(record: Any, _: int) -> Item:
        identifier = text(record, "identifier")
        if identifier.count("-") != 3:
            raise ValueError(f"the identifier '{identifier}' does not have four fields")
        split, group, pair, sentence = identifier.split("-")
        names = [f"{split}-{group}-{pair}-img{side}.png" for side in (0, 1)]
        present = existing(split, str(record.get("directory", "")))
        folder = next((f for f in present if os.path.isfile(os.path.join(f, names[0]))), roots[-1])
        label = gold(record.get("label"))
        return Item(
            id=identifier,
            question=text(record, "sentence"),
            images=tuple(os.path.join(folder, name) for name in names),
            answer=None if label is None else canonical(label),
            group=f"{split}-{group}-{sentence}",
        )

    return read_lines(path, _SHAPE, item)


def format_predictions(predictions: Predictions) -> str:
    """An answer that is neither yes nor no is written as Unknown, which the official scorer counts wrong."""
    return "".join(
        f"{item.id},{_LABELS.get(canonical(answer or ''), 'Unknown')}\n" for item, answer in predictions
    )

"""What every format's reader needs: JSON of any size, and errors that name the record at fault."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ... import limits
from ...errors import InputError, choices_hint, describe_os_error
from ...storage import read_text
from ...values import to_text
from .items import Item

Predictions = Sequence[tuple[Item, str | None]]  # in the data set's order; None where there is no answer


@dataclass(frozen=True)
class Source:
    """Where a data set is."""

    format: str
    path: Path  # its questions file, or its folder
    split: str | None = None
    images: Path | None = None
    scenes: Path | None = None
    half: str | None = None  # tuning or held-out; no photo is in both
    question: str | None = None  # put in place of each item's own, which {} stands for
    categories: tuple[str, ...] = ()  # of a COCO file, those to count; all by default


def read_json(path: Path, kind: str, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        # The official training splits are larger than any text file that a person writes.
        if os.path.isfile(path) and path.stat().st_size > limits.MAX_TEXT_FILE_BYTES:
            return json.loads(path.read_text(encoding="utf-8-sig"), object_hook=hook)
        return json.loads(read_text(path, kind), object_hook=hook)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a {kind}: it is not valid JSON ({error}). Check FORMAT.") from None
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {describe_os_error(error)}.") from error


def read_lines(path: Path, shape: str, make: Callable[[Any, int], Item]) -> list[Item]:
    """An item from each line of a JSON Lines file. `make` takes the record and its line number."""
    items = []
    for number, line in enumerate(read_text(path, "questions file").split("\n"), 1):
        if line.strip():
            with expecting(shape, f"{path}, line {number}"):
                items.append(make(json.loads(line), number))
    return items


@contextlib.contextmanager
def expecting(shape: str, where: object) -> Iterator[None]:
    """Turns a record of the wrong shape into an error that says where it is and what is expected."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else error
        raise InputError(f"{where}: {cause}. Expected {shape}.") from None


def text(record: Mapping[str, Any], name: str) -> str:
    if not isinstance(record[name], str):
        raise TypeError(f'"{name}" must be text')
    return record[name]


def texts(record: Mapping[str, Any], name: str) -> tuple[str, ...]:
    """A field that may be absent, one text or a list of them."""
    value = record.get(name) or []
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise TypeError(f'"{name}" must be a list of texts')
    return tuple(values)


def gold(value: Any) -> str | None:
    """Files write answers as text, numbers or truth values."""
    if isinstance(value, list | dict):
        raise TypeError("the answer must be one text, number or truth value")
    return None if value is None else to_text(value)


def choose_split(files: Mapping[str, Path], source: Source, usual: Sequence[str], pattern: str) -> Path:
    """The file that --split names; without it, the only one or the first of the `usual` that is there."""
    if not files:
        raise InputError(f"{source.path} holds no {pattern}. Give the data set's folder, or the file itself.")
    if source.split and source.split not in files:
        raise InputError(f"{source.path} has no split '{source.split}'. {choices_hint(source.split, files)}")
    only = list(files) if len(files) == 1 else []
    name = source.split or next((name for name in (*only, *usual) if name in files), None)
    if name is None:
        raise InputError(f"{source.path} holds several splits. Choose with --split: {', '.join(files)}.")
    return files[name]


def first_folder(*candidates: Path) -> Path:
    """The first that exists; else the last, so that an error can name it."""
    return next((folder for folder in candidates if os.path.isdir(folder)), candidates[-1])

"""COCO's instances format."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from ...errors import InputError, describe_os_error
from ...values import Box
from .photos import Mark, Photo

_SHAPE = 'a COCO instances file, with "images", "annotations" and "categories"'


def read_coco(path: Path, images: Path | None = None) -> list[Photo]:
    """The photos in the file's order. They are sought in `images`, or else near the file."""
    try:
        data = json.loads(path.read_bytes())  # from bytes, json tells UTF-16 and a byte order mark itself
        names = {category["id"]: str(category["name"]).strip() for category in data["categories"]}
        marks: dict[Any, list[Mark]] = {image["id"]: [] for image in data["images"]}
        for number, each in enumerate(data["annotations"], 1):
            if each["image_id"] not in marks or each["category_id"] not in names:
                raise ValueError(f"annotation {number} is of an image or a category that is not listed")
            marks[each["image_id"]].append(_mark(each, names[each["category_id"]], number))
        folders = [images] if images else _folders_near(path)
        photos = []
        for image in data["images"]:
            own = tuple(marks[image["id"]])
            # An export lists the photos that nobody has got to yet just as it lists empty ones.
            photos.append(
                Photo(_locate(image["file_name"], folders), own, _size(image), None if own else frozenset())
            )
        return photos
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe_os_error(error)}.") from error
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else error
        raise InputError(f"{path}: {cause}. Expected {_SHAPE}.") from None


def _mark(record: Mapping[str, Any], name: str, number: int) -> Mark:
    numbers = [float(value) for value in record["bbox"]]
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)):
        raise ValueError(f'the "bbox" of annotation {number} is not four numbers')
    x, y, width, height = numbers
    box = Box(min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height))
    attributes = record.get("attributes")
    given = attributes.items() if isinstance(attributes, dict) else ()
    properties = tuple((key, value) for key, value in given if isinstance(value, bool))
    return Mark(name, box, bool(record.get("iscrowd")), properties)


def _size(image: Mapping[str, Any]) -> tuple[float, float] | None:
    width, height = float(image.get("width") or 0), float(image.get("height") or 0)
    return (width, height) if width > 0 and height > 0 else None


def _folders_near(path: Path) -> list[Path]:
    """Beside it, as labelling tools export; or val2017/ for annotations/instances_val2017.json."""
    here, split = Path(os.path.abspath(path)).parent, path.stem.rpartition("_")[2]
    return [
        here / "images",
        here,
        here.parent / split,
        here.parent / "images" / split,
        here.parent / "images",
    ]


def _locate(name: str, folders: Sequence[Path]) -> Path:
    """The file may have been labelled on another machine, so its bare name is tried too."""
    names = (name.replace("\\", "/"), PureWindowsPath(name).name)
    candidates = [folder / each for each in names for folder in folders]
    return next((candidate for candidate in candidates if os.path.isfile(candidate)), candidates[0])

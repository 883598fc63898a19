"""COCO's instances format, as CVAT, Label Studio and Roboflow write it."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from ...errors import InputError, describe_os_error
from ...values import Box
from .photos import Mark, Photo

_SHAPE = 'a COCO instances file, with "images", "annotations" and "categories"'
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # which Label Studio puts before a file's name


def read_coco(path: Path, images: Path | None = None) -> list[Photo]:
    """The photos in the file's order. They are sought in `images`, or else near the file."""
    try:
        data = json.loads(path.read_bytes())  # from bytes, json tells UTF-16 and a byte order mark itself
        if isinstance(data, list):
            raise ValueError("it is a list, like Label Studio's own JSON, so export it as COCO")
        names = {category["id"]: str(category["name"]).strip() for category in data["categories"]}
        marks: dict[Any, list[Mark]] = {image["id"]: [] for image in data["images"]}
        studio = "Label Studio" in str(data.get("info"))
        for number, each in enumerate(data["annotations"], 1):
            if each["image_id"] not in marks or each["category_id"] not in names:
                raise ValueError(f"annotation {number} is of an image or a category that is not listed")
            marks[each["image_id"]] += _marks(each, names[each["category_id"]], number)
        folders = [images] if images else _folders_near(path)
        photos = []
        for image in data["images"]:
            own = tuple(marks[image["id"]])
            # An export lists the photos that nobody has got to yet just as it lists empty ones.
            sought, file = None if own else frozenset[str](), _locate(image["file_name"], folders)
            photos.append(Photo(file, own, _size(image), sought, as_stored="orientation" in image))
        return _with_true_sizes(photos, studio)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {describe_os_error(error)}.") from error
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f'"{error.args[0]}" is missing' if isinstance(error, KeyError) else error
        raise InputError(f"{path}: {cause}. Expected {_SHAPE}.") from None


def _marks(record: Mapping[str, Any], name: str, number: int) -> list[Mark]:
    """None for an object of a CVAT track that has left the picture."""
    given = record["attributes"] if isinstance(record.get("attributes"), dict) else {}
    numbers, angle = [float(value) for value in record["bbox"]], float(given.get("rotation") or 0)
    if len(numbers) != 4 or not all(map(math.isfinite, [*numbers, angle])):
        fifth = ", and a fifth, such as an angle of rotation, has no agreed meaning" * (len(numbers) == 5)
        raise ValueError(f'the "bbox" of annotation {number} is not four numbers{fifth}')
    x, y, width, height = numbers
    box = Box(min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height))
    outlined = bool(record.get("segmentation"))
    if angle and not outlined:  # CVAT gives the box as it was before it was turned about its centre
        cos, sin = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
        wide, high = box.width * cos + box.height * sin, box.width * sin + box.height * cos
        box = box.padded((wide - box.width) / 2, (high - box.height) / 2)
    # CVAT, which gives everything an "occluded", calls each painted mask and each ellipse a crowd.
    crowd = bool(record.get("iscrowd")) and not ("occluded" in given and outlined)
    properties = tuple((key, on) for key, on in given.items() if isinstance(on, bool) and key != "keyframe")
    return [] if given.get("outside") else [Mark(name, box, crowd, properties, outlined)]


def _with_true_sizes(photos: Sequence[Photo], studio: bool) -> list[Photo]:
    """Label Studio shows a turned photo upright, but writes the size of its pixels as they are stored.

    Its rectangles are in upright pixels, and its polygons are upright but stretched to the stored size.
    A file that no longer names it shows the same fault by boxes that fit only the upright photo.
    """
    sideways = {p: Box(0, 0, *p.size) for p in photos if p.marks and p.has_stored_size}
    lean = sum(
        mark.box.share_inside((0, 0, frame.y1, frame.x1)) - mark.box.share_inside(frame)
        for photo, frame in sideways.items()
        for mark in photo.marks
    )

    def mended(photo: Photo, frame: Box) -> Photo:
        x, y = (frame.height / frame.width, frame.width / frame.height) if studio else (1, 1)
        marks = (
            replace(m, box=Box(m.box.x0 * x, m.box.y0 * y, m.box.x1 * x, m.box.y1 * y)) if m.outlined else m
            for m in photo.marks
        )
        return replace(photo, marks=tuple(marks), size=(frame.height, frame.width))

    return [mended(p, sideways[p]) if p in sideways and (studio or lean > 0.25) else p for p in photos]


def _size(image: Mapping[str, Any]) -> tuple[float, ...]:
    width, height = float(image.get("width") or 0), float(image.get("height") or 0)
    return (width, height) if width > 0 and height > 0 else ()


def _folders_near(path: Path) -> list[Path]:
    """Beside it, as labelling tools export; or val2017/ for annotations/instances_val2017.json."""
    here, split = Path(os.path.abspath(path)).parent, path.stem.rpartition("_")[2]
    above = here.parent
    return [here / "images", here, above / split, above / "images" / split, above / "images"]


def _locate(name: str, folders: Sequence[Path]) -> Path:
    """The file may have been labelled on another machine, so its bare name is tried too."""
    bare = PureWindowsPath(name).name
    names = (name.replace("\\", "/"), bare, _UPLOAD_PREFIX.sub("", bare))
    candidates = [folder / each for each in names for folder in folders]
    return next((candidate for candidate in candidates if os.path.isfile(candidate)), candidates[0])

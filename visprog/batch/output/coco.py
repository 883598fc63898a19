"""coco.json. Its boxes are on each file's pixels as they are stored, which is what COCO's tools read."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

import PIL.Image

from ...storage import atomic_path
from ..items import Item, Row
from ..store.folder import Folder
from ..store.item import StoredItem, frame_name

COCO = "coco.json"
_ORIENTATION = 0x0112
_SIDEWAYS, _MIRRORED_X, _MIRRORED_Y = (5, 6, 7, 8), (2, 3, 7, 8), (3, 4, 6, 7)  # from upright to stored


class _File(NamedTuple):
    name: str
    size: Sequence[int]  # as stored
    orientation: int

    def points(self, upright: Sequence[float]) -> list[float]:
        """For a flat list of x and y."""
        xs, ys = (
            (upright[1::2], upright[::2]) if self.orientation in _SIDEWAYS else (upright[::2], upright[1::2])
        )
        xs = [round(self.size[0] - x, 1) for x in xs] if self.orientation in _MIRRORED_X else xs
        ys = [round(self.size[1] - y, 1) for y in ys] if self.orientation in _MIRRORED_Y else ys
        return [each for point in zip(xs, ys, strict=True) for each in point]


def orientations(item: Item) -> list[int]:
    """The EXIF orientations of an item's files, if any is turned. Other formats' decoders turn them."""
    found = [1] * len(item.images)
    for n, path in enumerate(item.paths if item.time is None and not item.is_video else ()):
        try:
            with PIL.Image.open(path, formats=("JPEG", "PNG", "WEBP")) as picture:
                found[n] = picture.getexif().get(_ORIENTATION, 1) if "exif" in picture.info else 1
        except Exception:  # Pillow raises many kinds, and the loader has had its say
            continue
    return found if any(each in range(2, 9) for each in found) else []


def write_coco(folder: Folder) -> None:
    root = folder.spec.root
    image_ids: dict[tuple[str, float | None], int] = {}
    categories: dict[str, int] = {}

    def listed() -> Iterator[tuple[StoredItem, list[_File]]]:
        return ((item, files) for item in folder.items() if (files := _files(folder, item, root)))

    def images() -> Iterator[Row]:
        for item, files in listed():
            for path, file in zip(item.images, files, strict=True):
                if (key := (path, item.time)) not in image_ids:
                    image_ids[key] = len(image_ids) + 1
                    image = {
                        "id": image_ids[key],
                        "file_name": file.name,
                        "width": file.size[0],
                        "height": file.size[1],
                    }
                    image |= {} if file.orientation == 1 else {"orientation": file.orientation}
                    yield image | (
                        {} if item.time is None else {"video": _name(path, root), "time": item.time}
                    )

    def annotations() -> Iterator[Row]:
        objects = ((item, files[each.image], each) for item, files in listed() for each in item.objects)
        for number, (item, file, each) in enumerate(objects, 1):
            corners = file.points(each.box)
            (x0, x1), (y0, y1) = sorted(corners[::2]), sorted(corners[1::2])
            # pycocotools fails on an empty list, and takes a ring of two points for a box.
            rings = [file.points(ring) for ring in each.outline or () if len(ring) >= 6]
            yield {
                "id": number,
                "image_id": image_ids[item.images[each.image], item.time],
                "category_id": categories.setdefault(each.label, len(categories) + 1),
                "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
                "area": round((x1 - x0) * (y1 - y0), 1) if each.area is None else each.area,
                "segmentation": rings or [[x0, y0, x1, y0, x1, y1, x0, y1]],
                "iscrowd": 0,
                "score": each.score,
                "item": item.id,
                **each.model_dump(include={"name", "value", "drawn"}, exclude_defaults=True),
            }

    with atomic_path(folder.file(COCO)) as temporary, temporary.open("w", encoding="utf-8") as file:
        info = {"description": "Objects found by visprog batch", "image_root": root}
        file.write(f'{{"info": {json.dumps(info)}, "licenses": []')
        _write_list(file, "images", images())
        _write_list(file, "annotations", annotations())
        _write_list(file, "categories", ({"id": n, "name": name} for name, n in categories.items()))
        file.write("}\n")


def _files(folder: Folder, item: StoredItem, root: str) -> list[_File]:
    """None for an item that has no image file: a whole video, or a frame that was not stored."""
    if item.status == "error" or not item.sizes or item.source.is_video:
        return []
    if item.time is not None:
        frame = os.path.abspath(folder.path / frame_name(item.reused or item.id))
        if not os.path.isfile(frame):
            frame = os.path.abspath(folder.path / frame_name(item.id))
        return [_File(_name(frame, root), item.sizes[0], 1)] if os.path.isfile(frame) else []
    turns = item.orientations or [1] * len(item.images)
    return [
        _File(_name(path, root), size[::-1] if turn in _SIDEWAYS else size, turn)
        for path, size, turn in zip(item.images, item.sizes, turns, strict=True)
    ]


def _name(path: str, root: str) -> str:
    return path.removeprefix(os.path.join(root, ""))


def _write_list(file: IO[str], name: str, entries: Iterable[Row]) -> None:
    file.write(f',\n"{name}": [')
    file.writelines(f"{',' if n else ''}\n{json.dumps(entry)}" for n, entry in enumerate(entries))
    file.write("]")

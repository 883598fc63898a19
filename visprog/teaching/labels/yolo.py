"""YOLO's format: a text file for each photo, with a class and a box on each line."""

import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...storage import read_text
from ...values import Box
from ...values.loading.loader import IMAGE_SUFFIXES
from .photos import SHARES, Mark, Photo

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


def read_yolo(path: Path, images: Path | None = None, named: bool = True) -> list[Photo]:
    """From the data set's folder, its labels/ or its YAML file. Unless `named`, classes may go by number."""
    path = Path(os.path.abspath(path))
    root = path.parent if path.is_file() or path.name in ("labels", "images") else path
    described = _description(path, root)
    names, posed = described["names"] if described else _listed_names(root), "kpt_shape" in described
    if names is None and named:
        raise InputError(
            f"{path} does not name its classes. Add a classes.txt with a name on each line or a data.yaml "
            "with `names`, or give all boxes one name with --as NAME."
        )
    texts = [file for file in _files(root) if file.suffix.lower() == ".txt" and file.name not in _NAME_LISTS]
    by_place = {_place(file, root): file for file in texts}
    by_stem = {file.stem: file for file in texts}
    found = [file for file in _files(images or root) if file.suffix.lower() in IMAGE_SUFFIXES]
    one_each = len(by_stem) == len(texts) and len({file.stem for file in found}) == len(found)
    photos, used = [], set()
    for image in found:
        file = by_stem.get(image.stem) if one_each else by_place.get(_place(image, images or root))
        # An empty file says that the photo holds nothing; with no file, nobody has looked.
        marks = tuple(_marks(file, names, posed)) if file else ()
        photos.append(Photo(image, marks, SHARES, sought=None if file else frozenset()))
        used.add(file)
    # These are reported as missing photos. Other text files, such as lists of a split, lie outside labels/.
    orphans = [file for file in texts if file not in used and "labels" in file.relative_to(root).parts]
    return photos + [Photo((images or root) / f"{file.stem}.jpg", (), SHARES) for file in orphans]


def _files(folder: Path) -> list[Path]:
    every = (file for file in folder.rglob("*") if file.is_file())
    return sorted(f for f in every if not any(part.startswith(".") for part in f.relative_to(folder).parts))


def _place(file: Path, root: Path) -> tuple[str, ...]:
    """What images/train/a.jpg and labels/train/a.txt have in common."""
    parts = file.relative_to(root).with_suffix("").parts
    return tuple(part for part in parts if part not in ("images", "labels"))


def _description(path: Path, root: Path) -> dict[str, Any]:
    """The data set's YAML file, with its `names` by number. Empty if no such file has them."""
    import yaml

    near = [*sorted(root.glob("*.y*ml")), *sorted(root.parent.glob("data.y*ml"))]
    for file in [path] if path.is_file() else near:
        try:
            data = yaml.load(read_text(file, "data set description"), yaml.BaseLoader)  # keeps "no" a name
            if isinstance(data, dict) and isinstance(names := data.get("names"), list | dict):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return data | {"names": {int(number): str(name) for number, name in pairs}}
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot read the names in {file}: {' '.join(str(error).split())}.") from None
    return {}


def _listed_names(root: Path) -> Mapping[int, str] | None:
    lists = (folder / name for folder in (root, root / "labels", root / "images") for name in _NAME_LISTS)
    for file in filter(Path.is_file, lists):
        return dict(enumerate(map(str.strip, read_text(file, "list of classes").splitlines())))
    return None


def _marks(file: Path, names: Mapping[int, str] | None, posed: bool) -> Iterator[Mark]:
    for number, line in enumerate(read_text(file, "label file").splitlines(), 1):
        if not line.strip():
            continue
        where = f"{file}, line {number}"
        try:
            kind, *values = map(float, line.split())
            if len(values) < 4 or not all(map(math.isfinite, [kind, *values])):
                raise ValueError
        except ValueError:
            raise InputError(
                f"{where}: expected a class number, then the centre's x and y, the width and "
                "the height, as shares of the photo. Export rotated boxes as YOLOv8 OBB, not as DOTA."
            ) from None
        if names is not None and not names.get(int(kind)):
            raise InputError(f"{where}: class {kind:g} has no name. Add it to the list of names.")
        if len(values) == 5 and not (0 <= values[4] <= 1 or (values[4] > 0 and values[4].is_integer())):
            raise InputError(
                f"{where}: {values[4]:g} seems to be an angle of rotation, whose unit YOLO "
                "does not state. Export rotated boxes by their four corners, as YOLOv8 OBB."
            )
        visibilities = set(values[6::3]) if len(values) % 3 == 1 else set()
        # After a box may come key points, a detector's confidence, or the number of a CVAT track.
        if posed or len(values) < 6 or {2} <= visibilities <= {0, 1, 2}:
            x, y, width, height = values[:4]
            box = Box(x, y, x, y).padded(width / 2, height / 2)
        else:  # an outline
            xs, ys = values[0:-1:2], values[1::2]
            box = Box(min(xs), min(ys), max(xs), max(ys))
        yield Mark(names[int(kind)] if names else f"class {kind:g}", box)

"""Boxes that a person drew, from the files that hold them."""

import os
from pathlib import Path

from ...batch import Folder
from ...batch.store.folder import JOB
from ...errors import InputError
from ...storage import read_text
from .coco import read_coco
from .photos import Photo
from .reviewed import read_reviewed
from .yolo import read_yolo

_KINDS = "Give a COCO JSON file, a YOLO folder, or the folder of a batch that a person has reviewed."


def read_labels(path: Path, images: Path | None = None, named: bool = True) -> list[Photo]:
    """Every photo that the labels know of, labelled or not."""
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist. {_KINDS}")
    if images and not os.path.isdir(images):
        raise InputError(f"{images} is not a folder. --images takes the folder that holds the photos.")
    if (path / JOB).is_file():
        if images:
            raise InputError("A batch knows where its photos are, so leave out --images.")
        return read_reviewed(Folder(path))
    photos = _exported(path, images, named)
    # Roboflow's notes lie at the top of an export, and do not say which way up it showed a photo.
    notes = (folder / "README.roboflow.txt" for folder in (path, *path.absolute().parents[:2]))
    if any(file.is_file() and "Auto-orient" not in read_text(file) for file in notes) and (
        turned := next((photo for photo in photos if photo.marks and photo.orientation > 1), None)
    ):
        raise InputError(
            f"{turned.path.name} is rotated by its EXIF orientation, and Roboflow exported it without "
            "Auto-Orient, so its boxes may lie either way. Export a version with Auto-Orient on."
        )
    return photos


def _exported(path: Path, images: Path | None, named: bool) -> list[Photo]:
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is an archive. Unpack it, and give its folder.")
    if path.suffix in (".yaml", ".yml") or any(path.glob("**/labels/**/*.txt")):
        return read_yolo(path, images, named)
    if splits := sorted(path.glob("*/_annotations.coco.json")):  # Roboflow's train, valid and test
        return [photo for file in splits for photo in read_coco(file, images)]
    files = sorted([*path.glob("*.json"), *path.glob("annotations/*.json")]) if path.is_dir() else [path]
    if path.suffix.lower() == ".xml" or (not files and any(path.rglob("*.xml"))):
        raise InputError(f"{path} has labels in XML, as CVAT's own format and Pascal VOC do. Export COCO.")
    if len(list(path.rglob("*.txt"))) > 2 * len(files):
        return read_yolo(path, images, named)
    if len(files) != 1:
        holds = f"{len(files)} JSON files, such as {files[0].name}" if files else "no labels"
        raise InputError(f"{path} holds {holds}. {_KINDS}")
    return read_coco(files[0], images)

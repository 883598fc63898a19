"""A COCO instances file: one question for every photo, whose answer is how many boxes the photo has."""

from ...errors import InputError, choices_hint
from ...teaching.labels.coco import read_coco
from .items import Item
from .source import Source, choose_split


def read(source: Source) -> list[Item]:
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

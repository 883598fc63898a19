"""Whether the cited regions are the annotated objects that the question is about."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...teaching.labels.coco import read_coco
from ...trace import Trace
from ..datasets.items import Item
from ..matching import one_to_one
from ..scoring import IOU
from ..summary.statistics import share_of
from .runs import cited_boxes
from .store import Record


class Annotations:
    """The boxes of a COCO instances file, by image file name."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.by_file = {photo.path.name: photo.marks for photo in read_coco(path)}

    def check(self, items: Sequence[Item]) -> None:
        if not any(map(self._covers, items)):
            raise InputError(
                f'--grounding needs items that name their classes in "objects", and whose images are in '
                f"{self.path}. None of these does both."
            )

    def score(self, item: Item, trace: Trace) -> Record | None:
        if not self._covers(item):
            return None
        record = {"cited": 0, "true": 0, "matched": 0}
        for path, cited in zip(item.images, cited_boxes(trace) or [[]] * len(item.images), strict=True):
            relevant = [each for each in self.by_file[os.path.basename(path)] if each.name in item.objects]
            true = [each.box for each in relevant if not each.crowd]
            pairs = one_to_one(cited, true, IOU)
            # As in COCO's own scoring, a box inside a crowd is neither right nor wrong.
            crowds = [each.box for each in relevant if each.crowd]
            record["cited"] += sum(
                n in pairs or not any(box.share_inside(crowd) >= IOU for crowd in crowds)
                for n, box in enumerate(cited)
            )
            record["true"] += len(true)
            record["matched"] += len(pairs)
        return record

    def _covers(self, item: Item) -> bool:
        return bool(item.objects) and all(os.path.basename(path) in self.by_file for path in item.images)


def grounding_figures(records: Sequence[Record]) -> dict[str, Any]:
    cited, true, matched = (sum(record[name] for record in records) for name in ("cited", "true", "matched"))
    return {
        "items": len(records),
        "iou": IOU,
        "precision": share_of(matched, cited),
        "recall": share_of(matched, true),
    }

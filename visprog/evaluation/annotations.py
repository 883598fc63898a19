"""Explanations scored against a data set's own: its boxes, and its reference sentences."""

import logging
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ..batch import Folder
from ..errors import BackendError, InputError, require
from ..explanations import explain
from ..teaching.labels.coco import read_coco
from ..trace import Trace
from .datasets.items import Item
from .erasing import Record, cited_boxes
from .scoring import IOU, one_to_one
from .summary.statistics import share_of

log = logging.getLogger("visprog")

_NO_JAVA = "METEOR is missing: it needs Java on PATH (on Debian, apt install default-jre-headless)."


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


def reference_figures(items: Sequence[Item], folder: Folder) -> dict[str, Any]:
    sentences = [explain(folder.trace(item.id)).text for item in items]
    scores, missing = overlap(sentences, [item.references for item in items])
    return {"items": len(items), "scores": scores, "missing": missing}


def overlap(sentences: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[dict[str, float], str]:
    """The COCO caption scores, as CLEVR-X reports, that can be had here; and why any is missing."""
    try:
        bleu, meteor, rouge, cider = map(_scorer, ("bleu", "meteor", "rouge", "cider"))
    except BackendError as error:
        return {}, str(error)
    wanted = {n: list(map(_words, texts)) for n, texts in enumerate(references)}
    given = {n: [_words(text)] for n, text in enumerate(sentences)}
    scores = {
        "BLEU-4": bleu.Bleu(4).compute_score(wanted, given, verbose=0)[0][3],
        "ROUGE-L": rouge.Rouge().compute_score(wanted, given)[0],
        "CIDEr": cider.Cider().compute_score(wanted, given)[0],
    }
    missing = "" if shutil.which("java") else _NO_JAVA
    if not missing:
        log.info("Scoring METEOR, in Java.")
        scorer = meteor.Meteor()
        try:
            scores["METEOR"] = scorer.compute_score(wanted, given)[0]
        except (OSError, ValueError):
            scorer.lock.release()  # it fails holding the lock that its destructor waits for
            missing = "METEOR is missing: Java stopped before it gave a score. It needs 2 GB of memory."
    return {name: round(float(score), 4) for name, score in scores.items()}, missing


def _scorer(name: str) -> ModuleType:
    return require(f"pycocoevalcap.{name}.{name}", "metrics", "Scoring against reference explanations")


def _words(text: str) -> str:
    """Lower case without punctuation. The library's own tokeniser writes into its installation folder."""
    return " ".join(re.findall(r"\w+(?:['-]\w+)*", text.lower()))

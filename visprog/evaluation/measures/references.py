"""Word overlap with reference explanations, by the COCO caption scorers that CLEVR-X reports."""

import logging
import re
import shutil
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ...batch import Folder
from ...errors import BackendError, require
from ...explanations import explain
from ..datasets.items import Item

log = logging.getLogger("visprog")

_NO_JAVA = "METEOR is missing: it needs Java on PATH (on Debian, apt install default-jre-headless)."


def figures(items: Sequence[Item], folder: Folder) -> dict[str, Any]:
    sentences = [explain(folder.trace(item.id)).text for item in items]
    scores, missing = overlap(sentences, [item.references for item in items])
    return {"items": len(items), "scores": scores, "missing": missing}


def overlap(sentences: Sequence[str], references: Sequence[Sequence[str]]) -> tuple[dict[str, float], str]:
    """The scores that can be had here, and what stands in the way of the others."""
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

"""The scoring rules: for a text, for ten people's texts, for a box, and for a count of boxes."""

import re
from collections.abc import Sequence

from ..batch import Row
from ..batch.output.found import found_objects
from ..trace import ObjectsValue, Trace
from ..values import Box, canonical
from .datasets.items import Item

IOU = 0.5
RULE = (
    "Scoring is exact match after visprog.canonical, which ignores case, a leading article and closing "
    "punctuation, and reads number words as digits and true/false as yes/no. An item with no answer is "
    "wrong. An answer that is unsure only for its low confidence is scored like any other."
)
_BOX_RULE = (
    f"A box is right when the best object found has an IoU of {IOU} with it, and none when none is found."
)
_COUNT_RULE = f"Miscount is absolute error over true count. F1 pairs boxes one to one at an IoU of {IOU}."
_AGREEING = 3  # people, for full credit


def rule(items: Sequence[Item]) -> str:
    extra = [_BOX_RULE] * any(item.target is not None for item in items)
    return " ".join([RULE, *extra, *[_COUNT_RULE] * any(item.instances is not None for item in items)])


def score(item: Item, trace: Trace) -> Row:
    """The fields of an item's row: `gold`, `correct`, and what its kind of answer adds."""
    if item.target is not None:
        return _score_box(item, item.target, trace)
    if item.instances is not None:
        return _score_count(item.instances, trace)
    row: Row = {"gold": item.answer, "correct": is_correct(trace.answer, item.answer)}
    return row | ({"credit": vqa_credit(trace.answer, item.answers)} if item.answers else {})


def is_correct(answer: str | None, gold: str | None) -> bool | None:
    """None when the data set gives no answer."""
    if gold is None:
        return None
    return answer is not None and canonical(answer) == canonical(gold)


def one_to_one(found: Sequence[Box], true: Sequence[Box], least: float) -> dict[int, int]:
    """Positions in `found` to positions in `true`, best overlap first, down to an IoU of `least`."""
    overlaps = [(a.iou(b), i, j) for i, a in enumerate(found) for j, b in enumerate(true)]
    pairs: dict[int, int] = {}
    for iou, i, j in sorted(overlaps, key=lambda entry: -entry[0]):
        if iou >= least and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs


def vqa_credit(answer: str | None, answers: Sequence[str]) -> float:
    """VQA's accuracy: a third for each person who agrees, up to 1, averaged over leaving each person out."""
    agrees = [answer is not None and _vqa_words(answer) == _vqa_words(each) for each in answers]
    return round(sum(min((sum(agrees) - own) / _AGREEING, 1) for own in agrees) / len(agrees), 4)


def _vqa_words(text: str) -> list[str]:
    joined = re.sub(r"['\u2019]|(?<=\d),(?=\d)", "", canonical(text))
    words = re.findall(r"\d+[.:]\d+|\w+", joined)
    return ["0" if word == "none" else canonical(word) for word in words if word not in ("a", "an", "the")]


def _score_box(item: Item, target: Sequence[Box], trace: Trace) -> Row:
    best = max(found_objects(trace), key=lambda each: each.score, default=None)
    if target:
        iou = Box(*best.box).iou(target[0]) if best and trace.answer is not None else 0.0
        return {"gold": item.answer, "correct": iou >= IOU, "iou": round(iou, 4)}
    # A run that failed, or that never looked, has not found the thing absent.
    empty = any(isinstance(step.output, ObjectsValue) and not step.output.items for step in trace.steps)
    nothing = empty and trace.status != "error" and (best is None or trace.answer is None)
    return {"gold": item.answer, "correct": nothing}


def _score_count(true: Sequence[Box], trace: Trace) -> Row:
    """A yes or a no is scored on whether there is any box, and all else on how many there are."""
    found = [Box(*each.box) for each in found_objects(trace)]
    tally = {"true": len(true), "found": len(found), "matched": len(one_to_one(found, true, IOU))}
    said = canonical(trace.answer or "")
    if said in ("yes", "no"):
        gold = "yes" if true else "no"
        return {"gold": gold, "correct": said == gold, "boxes": tally}
    lists_objects = trace.answer is not None and isinstance(trace.value_of(trace.result), ObjectsValue)
    number = re.fullmatch(r"(?:at least )?(\d+)", said)
    counted = len(found) if lists_objects else int(number[1]) if number else None
    tally["counted"] = counted or 0
    return {"gold": str(len(true)), "correct": counted == len(true), "boxes": tally}

"""Measures untaught finding outside COCO's classes: counts, and a check of who wears a hard hat.

    python benchmarks/finding.py DATA [--half tuning] [--photos N] [--precision fp32] [--time]

DATA holds pills/ and hard_hats/, each with instances.json and images/. With --time nothing stored is used,
and each count is timed against a count of people, who are one of COCO's classes.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from visprog import Engine, Objects, overlaps

COUNTS = {"pills": ("pill", None), "hard_hats": ("hard hat", "helmet")}  # the phrase, and its class
CHECK = 'exists(lacking(find("person"), "hard hat"))'
SAME_IOU = 0.3


def photos(folder: Path, half: str, most: int | None) -> Iterator[tuple[Path, dict[str | None, np.ndarray]]]:
    """Each with its true boxes by class, and all of them under None."""
    labels = json.loads((folder / "instances.json").read_bytes())
    for photo in labels["images"][half == "held-out" :: 2][:most]:
        own = [label for label in labels["annotations"] if label["image_id"] == photo["id"]]
        xywh = np.reshape([label["bbox"] for label in own], (-1, 4))
        xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
        classes = np.array([label["category_id"] for label in own])
        boxes = {each["name"]: xyxy[classes == each["id"]] for each in labels["categories"]}
        yield folder / "images" / photo["file_name"], boxes | {None: xyxy}


def matched(found: Objects, truth: np.ndarray) -> int:
    left, iou = list(range(len(truth))), overlaps(found.xyxy, truth)[0]
    for row in iou:
        if left and row[best := max(left, key=row.__getitem__)] >= SAME_IOU:
            left.remove(best)
    return len(truth) - len(left)


def seconds(engine: Engine, phrase: str, path: Path) -> float:
    started = time.process_time()
    engine.run(f'count(find("{phrase}"))', path)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=("tuning", "held-out"), default="held-out")
    parser.add_argument("--photos", type=int)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--time", action="store_true")
    given = parser.parse_args()
    engine = Engine(precision=given.precision, cache=not given.time)
    hats = list(photos(given.data / "hard_hats", given.half, given.photos))
    if given.time:
        times = [[seconds(engine, phrase, path) for phrase in ("hard hat", "person")] for path, _ in hats]
        outside, inside = np.median(times[1:], axis=0)  # the first photo loads the models
        print(
            f"Median seconds: {outside:.2f} outside COCO, {inside:.2f} inside; {outside / inside:.1f} times"
        )
        return
    for name, (phrase, label) in COUNTS.items():
        tally = Counter[str]()
        for path, boxes in photos(given.data / name, given.half, given.photos):
            count, found = (
                engine.run(form.format(phrase), path).value for form in ('count(find("{}"))', 'find("{}")')
            )
            truth = boxes[label]
            tally.update(photos=1, true=len(truth), found=len(found), off=abs(count - len(truth)))
            tally.update(right=matched(found, truth))
        f1 = 2 * tally["right"] / (tally["true"] + tally["found"])
        print(f"{phrase}, {tally['photos']} photos: miscount {tally['off'] / tally['true']:.0%}, F1 {f1:.2f}")
    if given.precision == "auto":
        results = ((engine.run(CHECK, path), len(boxes["head"]) > 0) for path, boxes in hats)
        outcomes = Counter(
            (bare, each.answer if each.status == "ok" else each.status) for each, bare in results
        )
        for (bare, answer), times_given in sorted(outcomes.items()):
            print(f"{'With' if bare else 'Without'} a bare head: {answer} in {times_given} photos")


if __name__ == "__main__":
    main()

"""Compares sizes and precisions of the detector by processor time, miscount and F1 on one class.

    python benchmarks/detector.py FOLDER [--category person] [--photos 40] [--half 0]

FOLDER has instances.json in COCO's format, and images/. The detector runs alone; boxes above 0.9 count.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from visprog import Box, Engine, Image

WAYS = ({"size": 800, "bits": 32}, {"size": 800, "bits": 8}, {"size": 640, "bits": 8})
_SURE = 0.9


def scores(folder: Path, category: str, photos: int, half: int) -> Iterator[list[Counter[str]]]:
    """For each photo, the tally of each way."""
    labels = json.loads((folder / "instances.json").read_bytes())
    (wanted,) = (entry["id"] for entry in labels["categories"] if entry["name"] == category)
    detectors = [Engine(options={"detector": way}).models.backend("detector") for way in WAYS]
    for photo in labels["images"][half::2][:photos]:
        own = [a for a in labels["annotations"] if (a["image_id"], a["category_id"]) == (photo["id"], wanted)]
        truth = [Box(x, y, x + width, y + height) for x, y, width, height in (a["bbox"] for a in own)]
        tallies = []
        image = Image.open(folder / "images" / photo["file_name"])
        for detector in detectors:
            started = time.process_time()
            (seen,) = detector.detect([image])
            found = [Box(*xyxy) for xyxy in seen.xyxy[seen.scores[:, seen.labels.index(category)] > _SURE]]
            tally = Counter(true=len(truth), found=len(found), miscount=abs(len(found) - len(truth)))
            tally["milliseconds"] = round(1000 * (time.process_time() - started))
            left = list(truth)
            for box in found:
                if left and box.iou(best := max(left, key=box.iou)) >= 0.5:
                    left.remove(best)
            tally.update(right=len(truth) - len(left), exact=len(found) == len(truth))
            tallies.append(tally)
        yield tallies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--category", default="person")
    parser.add_argument("--photos", type=int, default=40)
    parser.add_argument("--half", type=int, choices=(0, 1), default=1, help="0: even positions; 1: odd")
    for way, tallies in zip(WAYS, zip(*scores(**vars(parser.parse_args())), strict=True), strict=True):
        total = sum(tallies, Counter[str]())
        print(
            f"{way}: {total['milliseconds'] / len(tallies):.0f} ms a photo, {total['exact']} counts exact, "
            f"miscount {total['miscount'] / total['true']:.0%}, "
            f"F1 {2 * total['right'] / (total['true'] + total['found']):.2f}"
        )


if __name__ == "__main__":
    main()

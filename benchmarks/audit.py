"""How often an audit's interval holds the true total, and how wide it is, over simulated audits.

visprog batch "How many people are there?" PEOPLE/images --out counted
python benchmarks/audit.py counted/results.jsonl PEOPLE/instances.json
"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from visprog.audit.interval import corrected_total, missable_share, weights

ARCHIVE = 1000  # photos in a simulated folder
RARE_ERRORS = ((0.02, 30), (0.05, 10))  # the share of photos that are undercounted, and by how much


def simulate(rows: list[dict], truths: np.ndarray, yes_no: bool, size: int, audits: int) -> str:
    dice, total, items = np.random.default_rng(0), truths.sum(), len(truths)
    answers = [row["value"] for row in rows]
    sure, at_least = [row["confidence"] or 0 for row in rows], [row.get("incomplete", False) for row in rows]
    weight, held, width, blind = weights(answers, sure, at_least, yes_no), 0, 0.0, 0.0
    for _ in range(audits):
        places = dice.random(items) / weight
        order = np.argsort(places)
        sample = {int(n): float(truths[n]) for n in order[:size]}
        _, low, high = corrected_total(answers, places[order[size]] * weight, sample, yes_no)
        held, width = held + (low <= total <= high), width + high - low
        blind += missable_share(weight, size, weight[order[size:]])
    # The normal interval from as many labels, drawn evenly, with no model.
    plain = 2 * 1.96 * items * truths.std() * math.sqrt((1 - size / items) / size)
    return (
        f"{held / audits:.1%} hold the truth, {total}; the model said {sum(filter(None, answers)):g}; "
        f"width {width / audits / plain:.2f} of the labels' alone; blind to {blind / audits:.0%} of photos"
    )


def undercounts(counts: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The truths, if a model that is right everywhere else overlooked a crowd in a few photos."""
    dice = np.random.default_rng(1)
    rank = np.argsort(np.argsort(-counts - dice.random(len(counts)) / 2)) / len(counts)
    where = {
        "in the fullest tenth": rank < 0.1,
        "in the fullest quarter": rank < 0.25,
        "in proportion to the count": counts,
        "anywhere": np.ones(len(counts)),
    }
    for share, missed in RARE_ERRORS:
        for name, odds in where.items():
            chosen = dice.choice(len(counts), round(share * len(counts)), False, odds / odds.sum())
            yield f"{share:.0%} miss {missed}, {name}", counts + missed * np.isin(range(len(counts)), chosen)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a batch's results.jsonl, whose answers are counts")
    parser.add_argument("labels", type=Path, help="COCO JSON with a box for each thing counted")
    parser.add_argument("--sample", type=int, default=40)
    parser.add_argument("--audits", type=int, default=500)
    options = parser.parse_args()
    labels, sizes = json.loads(options.labels.read_text()), (options.sample, options.audits)
    boxes = Counter(each["image_id"] for each in labels["annotations"] if not each.get("iscrowd"))
    said = {Path(row["id"]).name: row for row in map(json.loads, options.results.read_text().splitlines())}
    held_out = labels["images"][1::2]
    for name, images in (("All", labels["images"]), ("Held out", held_out)):
        rows = [said[image["file_name"]] for image in images]
        truths = np.array([boxes[image["id"]] for image in images])
        print(f"{name}, {len(images)} photos:", simulate(rows, truths, False, *sizes))
        crowded = [row | {"value": row["value"] and float(row["value"] > 3)} for row in rows]
        print("  more than three:", simulate(crowded, (truths > 3) * 1, True, *sizes))
    rows = [said[image["file_name"]] for image in np.random.default_rng(2).choice(held_out, ARCHIVE)]
    for name, truths in undercounts(np.array([row["value"] or 0 for row in rows])):
        print(f"{name}:", simulate(rows, truths, False, *sizes))


if __name__ == "__main__":
    main()

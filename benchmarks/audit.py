"""How often an audit's interval holds the true total, and how wide it is, over simulated audits.

visprog batch "How many people are there?" PEOPLE/images --out counted
python benchmarks/audit.py counted/results.jsonl PEOPLE/instances.json
"""

import argparse
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np

from visprog.audit.interval import corrected_total


def simulate(answers: list[float | None], truths: list[int], yes_no: bool, size: int, audits: int) -> str:
    dice, total, items = np.random.default_rng(0), sum(truths), len(truths)
    held, width, plain_held, plain_width = 0, 0.0, 0, 0.0
    for _ in range(audits):
        sample = {int(n): truths[n] for n in dice.choice(items, size, replace=False)}
        _, low, high = corrected_total(answers, sample, yes_no)
        held, width = held + (low <= total <= high), width + high - low
        labels = np.array(list(sample.values()))  # the normal interval, from the labels alone
        margin = 1.96 * items * labels.std(ddof=1) * math.sqrt((1 - size / items) / size)
        plain_held, plain_width = (
            plain_held + (abs(items * labels.mean() - total) <= margin),
            plain_width + 2 * margin,
        )
    return (
        f"truth {total}, model {sum(filter(None, answers)):g}; "
        f"{held / audits:.1%} of intervals hold the truth "
        f"(labels alone: {plain_held / audits:.1%}), at {width / plain_width:.2f} times the width"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a batch's results.jsonl, whose answers are counts")
    parser.add_argument("labels", type=Path, help="COCO JSON with a box for each thing counted")
    parser.add_argument("--sample", type=int, default=40)
    parser.add_argument("--audits", type=int, default=200)
    options = parser.parse_args()
    labels = json.loads(options.labels.read_text())
    boxes = Counter(each["image_id"] for each in labels["annotations"] if not each.get("iscrowd"))
    rows = map(json.loads, options.results.read_text().splitlines())
    said = {Path(row["id"]).name: row["answer"] and float(row["answer"]) for row in rows}
    for name, images in (("All", labels["images"]), ("Odd positions", labels["images"][1::2])):
        answers = [said[image["file_name"]] for image in images]
        truths = [boxes[image["id"]] for image in images]
        print(f"{name}, {len(images)} photos")
        print("  count:", simulate(answers, truths, False, options.sample, options.audits))
        crowded = [None if answer is None else float(answer > 3) for answer in answers]
        yeses = [int(truth > 3) for truth in truths]
        print("  more than three:", simulate(crowded, yeses, True, options.sample, options.audits))


if __name__ == "__main__":
    main()

"""Fit how the planner's probability of a program's tokens relates to the program's being right.

python -m benchmarks.planning DATA clevr-humans everyday ... --half tuning --rows rows.jsonl
python -m training.planner.calibrate rows.jsonl prompts/adapter
"""

import argparse
import json
from pathlib import Path

import numpy as np

from visprog import write_atomic

_PRIOR = 0.5  # pulls a fit on few rows towards no change


def fit(probabilities: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The slope and bias of a logistic regression on the log odds, by Newton's method."""
    clipped = probabilities.clip(1e-6, 1 - 1e-6)
    inputs = np.stack([np.log(clipped / (1 - clipped)), np.ones_like(clipped)], axis=1)
    neutral, weights = np.array([1.0, 0.0]), np.zeros(2)
    for _ in range(25):
        predicted = 1 / (1 + np.exp(-inputs @ weights))
        gradient = inputs.T @ (predicted - right) + _PRIOR * (weights - neutral)
        weights -= np.linalg.solve(
            (inputs.T * predicted * (1 - predicted)) @ inputs + _PRIOR * np.eye(2), gradient
        )
    return float(weights[0]), float(weights[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", type=Path)
    parser.add_argument("adapter", type=Path, help="the folder of the adapter that planned the rows")
    given = parser.parse_args()
    rows = [json.loads(line) for line in given.rows.read_text().splitlines()]
    rows = [row for row in rows if row["right"] is not None and row.get("probability") and not row["misfits"]]
    slope, bias = fit(
        np.array([row["probability"] for row in rows]), np.array([row["right"] for row in rows])
    )
    file = given.adapter / "calibration.json"
    # The rows' probabilities had passed through the calibration that is there, so the two are composed.
    old = json.loads(file.read_text()) if file.exists() else {"slope": 1, "bias": 0}
    new = {
        "slope": round(slope * old["slope"], 3),
        "bias": round(slope * old["bias"] + bias, 3),
        "rows": len(rows),
    }
    write_atomic(file, json.dumps(new) + "\n")
    print(new)


if __name__ == "__main__":
    main()

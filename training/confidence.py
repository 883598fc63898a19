"""Fit the confidence that is shown to how often the default models' answers are right.

    visprog eval jsonl QUESTIONS.jsonl --half tuning --out RUN
    python -m training.confidence RUN...

Give it runs on several kinds of question. It writes visprog/engine/confidence.json.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from visprog import Engine, load_trace, write_atomic
from visprog.engine.confidence import FILE, Curve, kind_of

from .pattern_search import minimised, surprise

ROLES = ("detector", "matcher", "segmenter", "vqa", "vlm")
FEWEST = 20  # answers of one kind; with fewer, that kind's confidence is left as it is
LEAST_SLOPE, LEAST_DOUBT = 0.2, 0.5  # neither probability may cease to count


class Sample(NamedTuple):
    run: float
    plan: float
    right: bool


def samples(folders: Iterable[Path], engine: Engine) -> dict[str, list[Sample]]:
    """By the kind of answer."""
    found = defaultdict(list)
    for folder in folders:
        for row in map(json.loads, (folder / "results.jsonl").read_text("utf-8").splitlines()):
            if row["status"] == "ok":
                trace = load_trace(folder / row["trace"])
                (last,) = (step for step in trace.steps if step.name == trace.result)
                plan = trace.plan.confidence if trace.plan else 1.0
                kind = kind_of(engine.check(trace.program).type, trace.answer)
                found[kind].append(Sample(last.probability or 0.0, plan, bool(row["correct"])))
    return found


def fit(some: Sequence[Sample]) -> Curve:
    right = np.array([sample.right for sample in some])

    def loss(curve: Curve) -> float:
        if curve.slope < LEAST_SLOPE or curve.doubt < LEAST_DOUBT or not 0 <= curve.luck <= 0.5:
            return math.inf
        return float(surprise(np.array([curve(run, plan) for run, plan, _ in some]), right).sum())

    return minimised(Curve, loss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    engine = Engine()
    by_kind = samples(parser.parse_args().runs, engine)
    fitted = {
        "format": 1,
        "models": {role: engine.models.name(role) for role in ROLES},
        "curves": {kind: asdict(fit(some)) for kind, some in sorted(by_kind.items()) if len(some) >= FEWEST},
        "answers": {kind: len(some) for kind, some in sorted(by_kind.items())},
    }
    write_atomic(FILE, json.dumps(fitted, indent=1) + "\n")
    print(fitted)


if __name__ == "__main__":
    main()

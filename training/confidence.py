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
from pathlib import Path
from typing import NamedTuple

from visprog import Engine, load_trace, write_atomic
from visprog.engine.confidence import FILE, curve_of, evidence_in, kind_of, log_odds
from visprog.values import Type

from . import regression

ROLES = ("detector", "open_detector", "matcher", "vqa")
FEWEST = 20  # answers of one kind; with fewer, that kind's confidence is left as it is
DOUBTS = (0.25, 0.5, 0.75, 1.0, 1.5, 2.0)  # the powers of the plan's probability that are tried


class Answer(NamedTuple):
    run: float
    plan: float
    evidence: dict[str, float]
    right: bool


def answers(folders: Iterable[Path], engine: Engine) -> dict[str, list[Answer]]:
    """By their kind."""
    found = defaultdict(list)
    for folder in folders:
        for row in map(json.loads, (folder / "results.jsonl").read_text("utf-8").splitlines()):
            if row["status"] == "ok":
                trace = load_trace(folder / row["trace"])
                run = trace.by_name[trace.result or ""].probability or 0.0
                plan = trace.plan.confidence if trace.plan else 1.0
                kind = kind_of(engine.check(trace.program).type, trace.answer)
                found[kind].append(Answer(run, plan, evidence_in(trace.steps), bool(row["correct"])))
    return found


def fit(kind: str, some: Sequence[Answer]) -> dict[str, float]:
    """A run's weights, on which a doubtful plan has little say, and then the plan's."""
    samples = []
    for run, plan, evidence, right in some:
        odds = log_odds(max(run, 0.5) if kind == Type.TRUTH else run)
        scaled = {name: value * odds for name, value in evidence.items()} if kind == Type.TRUTH else evidence
        samples.append(regression.Sample({"slope": odds, **scaled}, [right], plan))
    start = dict.fromkeys(some[0].evidence, 0.0) | ({} if kind == Type.TRUTH else {"bias": 0.0})
    weights = regression.fit(samples, start | {"slope": 1.0})

    def surprise(doubt: float) -> float:
        shown = (
            curve_of(kind, weights | {"doubt": doubt}, each.evidence)(each.run, each.plan) for each in some
        )
        chances = (p if each.right else 1 - p for p, each in zip(shown, some, strict=True))
        return -sum(math.log(max(p, 1e-4)) for p in chances)

    return weights | {"doubt": min(DOUBTS, key=surprise)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    engine = Engine()
    by_kind = dict(sorted(answers(parser.parse_args().runs, engine).items()))
    fitted = {
        "format": 2,
        "models": {role: engine.models.name(role) for role in ROLES},
        "weights": {kind: fit(kind, some) for kind, some in by_kind.items() if len(some) >= FEWEST},
        "answers": {kind: len(some) for kind, some in by_kind.items()},
    }
    write_atomic(FILE, json.dumps(fitted, indent=1) + "\n")
    print(fitted)


if __name__ == "__main__":
    main()

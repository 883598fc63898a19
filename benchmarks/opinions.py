"""Puts whole questions to the VQA model and to the VLM, to show at what doubt the second is worth asking.

python benchmarks/opinions.py QUESTIONS.jsonl... [--half 0] [--limit 50]
"""

import argparse
import json
import time
from pathlib import Path

from visprog import Engine, Image, Query, canonical
from visprog_modules.perception.opinions import Answers, mean

LIMITS = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0)


def best(answers: Answers) -> float:
    return max(answers.values(), default=0.0)


def compare(engine: Engine, file: Path, half: int, limit: int) -> None:
    items = [json.loads(line) for line in file.read_text("utf-8").splitlines()][half::2][:limit]
    answers: dict[str, list[Answers]] = {}

    def right(given: list[Answers]) -> str:
        pairs = zip(given, items, strict=True)
        hits = sum(canonical(next(iter(each), "")) == canonical(item["answer"]) for each, item in pairs)
        return f"{hits} right"

    print(f"{file}: {len(items)} questions")
    for role in ("vqa", "vlm"):
        model, started = engine.models.backend(role), time.process_time()
        queries = (Query(Image.open(file.parent / item["images"][0]), item["question"]) for item in items)
        answers[role] = [model.answer([query], 3)[0] for query in queries]
        seconds = (time.process_time() - started) / len(items)
        print(f"  {role} alone: {right(answers[role])}, {seconds:.1f} s of processor time each")
    for least in LIMITS:
        pairs = zip(answers["vqa"], answers["vlm"], strict=True)
        mixed = [first if best(first) >= least else mean(first, other) for first, other in pairs]
        asked = sum(best(first) < least for first in answers["vqa"])
        print(f"  both below a probability of {least}: {right(mixed)}, {asked} put to the VLM")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), default=0, help="0: even positions; 1: odd")
    parser.add_argument("--limit", type=int, default=50)
    arguments, engine = parser.parse_args(), Engine()
    for file in arguments.files:
        compare(engine, file, arguments.half, arguments.limit)


if __name__ == "__main__":
    main()

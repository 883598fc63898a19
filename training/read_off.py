"""Fits the weights by which read_off chooses among a page's words, and writes them beside its code.

python -m training.read_off RECEIPTS/questions.jsonl --photos 3

It learns from the tuning half of those questions, and from the model-labelled ones in read_off.toml.
"""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from visprog import Context, Engine, Image, printed
from visprog.evaluation.datasets import Source, read_items
from visprog.runtime.context import StepContext
from visprog_modules.reading import ask_about
from visprog_modules.text.evidence import WEIGHTS, gather, identity
from visprog_modules.text.page import Page

# Where the fit starts, and what it is pulled back to, since so few questions cannot settle thirty weights.
# These were set by reading the tuning half.
PRIOR = {
    "said": 3.0,
    "sure": 1.5,
    "within": 2.0,
    "around": 3.0,
    "alike": 2.5,
    "kind": 5.0,
    "label": 2.0,
    "exact_label": 2.5,
    "best_label": 1.5,
    "label_above": 3.0,
    "other_label": 0.0,
    "crowded": -2.5,
    "sum": 0.5,
    "difference": 2.5,
    "repeated": 1.0,
    "part": -1.5,
    "unlabelled_sum": 2.5,
    "largest": 1.5,
    "outdone": -2.0,
    "superseded": -5.0,
    "certainty": 1.0,
    "named": 3.0,
    "words": -0.5,
    "fragment": -1.5,
    "sentence": -3.0,
    "heading": 4.0,
    "tall": 0.5,
    "echo": -3.0,
    "company": -5.0,
    "early": 2.0,
    "legal_form": 3.0,
    "over_particulars": 3.0,
    "none": 3.0,
    "unwritten": 7.0,
    "unlabelled": 2.0,
}
_PULL = 1.0
_DRAWN = "drawn"


class Lesson(NamedTuple):
    source: int
    question: str
    evidence: np.ndarray  # candidates x weights
    right: np.ndarray  # for each candidate


def drawn(text: str) -> Image:
    rows, font = text.splitlines(), PIL.ImageFont.load_default(26)
    page = PIL.Image.new("RGB", (680, 40 * len(rows) + 80), "white")
    for n, row in enumerate(rows):
        for cell, x, anchor in zip(row.split("|"), (30, 650), ("la", "ra"), strict=False):
            PIL.ImageDraw.Draw(page).text((x, 40 + 40 * n), cell, "black", font, anchor)
    return Image.open(page, _DRAWN)


def questions(file: Path) -> Iterator[tuple[Image, dict[str, str]]]:
    more = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    asked: dict[Path, dict[str, str]] = {}
    for item in read_items(Source("jsonl", file, half="tuning")):
        asked.setdefault(file.parent / item.images[0], {})[item.question] = item.answer or ""
    for path, answers in asked.items():
        yield Image.open(path), answers | more["photos"].get(path.name, {})
    for page in more["pages"]:
        yield drawn(page["text"]), page["questions"]


def lessons(file: Path, context: Context, photos: int | None) -> Iterator[Lesson]:
    """As in read_off, a question that a label accounts for is put to the page alone, and others to the VLM.

    Where the true answer is no candidate, the right choice is "not among the words".
    """
    for number, (image, answers) in enumerate(questions(file)):
        page = Page(context.ocr.read([image])[0])
        for question, answer in answers.items():
            candidates, evidence = gather(page, question, {})
            if not any(each.get("kind") for each in evidence):
                if photos is not None and number >= photos and image.name != _DRAWN:
                    continue
                candidates, evidence = gather(page, question, ask_about(image, page, question, context))
            truth = identity(printed(answer, page.text))
            right = [bool(p and truth in (identity(p.text), identity(printed(p.text)))) for p in candidates]
            rows = [[own.get(name, 0.0) for name in PRIOR] for own in evidence]
            yield Lesson(number, question, np.array(rows), np.array([*right[:-1], not any(right)]))


def chances(lesson: Lesson, weights: np.ndarray) -> np.ndarray:
    scores = lesson.evidence @ weights
    return np.exp(scores - np.logaddexp.reduce(scores))


def fit(taught: list[Lesson]) -> np.ndarray:
    """The weights under which the right answers are likeliest, by Newton steps."""
    prior = np.array(list(PRIOR.values()))
    weights = prior.copy()
    for _ in range(60):
        slope, curve = _PULL * (weights - prior), _PULL * np.eye(len(prior))
        for lesson in taught:
            p = chances(lesson, weights)
            mean, given = p @ lesson.evidence, p * lesson.right / (p @ lesson.right)
            slope += mean - given @ lesson.evidence
            curve += (lesson.evidence.T * p) @ lesson.evidence - np.outer(mean, mean)
        weights -= 0.5 * np.linalg.solve(curve, slope)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--photos", type=int, help="ask the VLM about only this many photos, to save time")
    arguments = parser.parse_args()
    context: Context = StepContext(Engine().models, None, None)  # type: ignore[assignment]
    taught = list(lessons(arguments.questions, context, arguments.photos))
    right = 0
    for source in dict.fromkeys(lesson.source for lesson in taught):
        others = fit([lesson for lesson in taught if lesson.source != source])
        right += sum(chances(x, others) @ x.right > 0.5 for x in taught if x.source == source)
    print(f"{right} of {len(taught)} are right when their own page is left out of the fit.")
    lines = [f"{name} = {weight:.2f}\n" for name, weight in zip(PRIOR, fit(taught), strict=True)]
    WEIGHTS.write_text(f"# Written by training/read_off.py, from {len(taught)} questions.\n" + "".join(lines))


if __name__ == "__main__":
    main()

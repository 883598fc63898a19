"""No evaluated question, or one a word away from it, may be something that the planner is taught."""

import json
import os
from collections import defaultdict
from pathlib import Path

import pytest

from visprog.planner import read_examples
from visprog.planner.library import FOLLOW_UPS, SHELVES, corpus
from visprog.planner.retrieval import words_of

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("DATA", ROOT.parent / "shared/data"))
SHORTEST = 8  # words; anyone might write a shorter question, such as "How many red cubes are there?"
# Their questions come from templates, so every question of such a form is a word away from one of them.
GENERATED = ("coco/", "clevr/questions/")


def evaluated():
    files = [*DATA.glob("*/*.jsonl"), DATA / "nlvr2/dev.json"]
    for path in files:
        if not path.relative_to(DATA).as_posix().startswith(GENERATED):
            rows = map(json.loads, path.read_text("utf-8").splitlines())
            yield from (row.get("question") or row["sentence"] for row in rows)
    for path in DATA.glob("clevr_humans/questions/*.json"):
        yield from (row["question"] for row in json.loads(path.read_bytes())["questions"])
    gqa = json.loads((DATA / "gqa/testdev_balanced_questions.json").read_bytes())
    yield from (row["question"] for row in gqa.values())


def outlines(question):
    """Its words, whole and with each left out. Two questions a word apart have one of these in common."""
    words = words_of(question.lower().replace("colour", "color"))
    if len(words) < SHORTEST:
        return set()
    return {" ".join(words[:n] + words[n + 1 :]) for n in range(len(words) + 1)}


def near_copies(examples, questions):
    known = defaultdict(set)
    for question in questions:
        for outline in outlines(question):
            known[outline].add(question)
    return [e.origin for e in examples if any(outline in known for outline in outlines(e.question))]


def taught():
    lessons = [e for path in (ROOT / "training/planner").glob("*.txt") for e in read_examples(path)]
    return [*lessons, *(example for shelf in (*SHELVES, FOLLOW_UPS) for example in corpus(shelf))]


def test_a_question_that_differs_by_one_word_is_a_near_copy():
    example = next(e for e in taught() if len(words_of(e.question)) > SHORTEST)
    first, *rest = example.question.split()
    assert near_copies([example], [" ".join([first, "zebra", *rest])]) == [example.origin]
    assert not near_copies([example], [" ".join([first, "zebra", *rest, "again"])])


@pytest.mark.skipif(not (DATA / "gqa").is_dir(), reason="needs the evaluation data; set DATA to its folder")
def test_the_planner_is_taught_no_near_copy_of_an_evaluated_question():
    assert not near_copies(taught(), evaluated())

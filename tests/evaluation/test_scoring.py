"""Ten answers, boxes as answers, counts against a COCO file, and the two halves."""

import json
from dataclasses import replace

import pytest

from scripted import TABLE, ScriptedLLM, picture_file, scripted_engine
from visprog import InputError
from visprog.evaluation import Mode, Source, evaluate, format_summary
from visprog.evaluation.datasets import read_items
from visprog.evaluation.scoring import vqa_credit


@pytest.mark.parametrize(
    ("answer", "agreeing", "credit"),
    [
        ("wii", [], 0),
        ("wii", ["wii"], 0.3),
        ("two", ["2", "2"], 0.6),
        ("On the table.", ["on table"] * 3, 0.9),
        ("t-shirt", ["t shirt"] * 4, 1),
        ("2.5", ["25"] * 4, 0),
        (None, ["none"] * 4, 0),
    ],
)
def test_credit_grows_with_the_people_who_agree(answer, agreeing, credit):
    assert vqa_credit(answer, agreeing + ["other"] * (10 - len(agreeing))) == credit


def test_ten_answers_add_a_figure_beside_exact_match(engine, write_jsonl, tmp_path):
    record = {
        "question": "How many cups are there?",
        "images": ["table.png"],
        "answers": ["3"] * 8 + ["2"] * 2,
    }
    summary = evaluate(engine, write_jsonl([record]), tmp_path / "out", progress=False)
    assert (summary["accuracy"]["value"], summary["vqa_accuracy"]) == (0, 0.6)
    assert "60.0%" in format_summary(summary)


@pytest.mark.parametrize(
    ("program", "box", "correct"),
    [
        ('find("spoon")', [130, 70, 160, 90], True),
        ('find("spoon")', [130, 70, 150, 90], False),
        ('find("spoon")', None, False),
        ('find("dog")', None, True),
        ('find("dog")', [130, 70, 180, 90], False),
        ('ask(image, "What is this?")', None, False),
    ],
)
def test_a_box_needs_half_overlap_and_null_needs_nothing_found(write_jsonl, tmp_path, program, box, correct):
    source = write_jsonl([{"question": "it", "images": ["table.png"], "box": box}])
    engine = scripted_engine(llm=ScriptedLLM({"Find it": program}))
    summary = evaluate(engine, replace(source, question="Find {}"), tmp_path / "out", progress=False)
    assert summary["programs"]["valid"]["value"] == 1
    assert summary["accuracy"]["count"] == correct


@pytest.mark.parametrize(("half", "ids"), [("tuning", "acf"), ("held-out", "bde"), (None, "abcdef")])
def test_a_half_is_every_other_photo_with_all_its_questions(questions, half, ids):
    assert [item.id for item in read_items(replace(questions, half=half))] == list(ids)


@pytest.mark.parametrize(("half", "ids"), [("tuning", "136"), ("held-out", "25")])
def test_halves_keep_groups_whole_and_leave_out_a_pair_with_a_photo_in_each(write_jsonl, half, ids):
    pairs = [("ab", None), ("cd", "x"), ("be", None), ("ed", None), ("fg", "x"), ("hi", None)]
    source = write_jsonl({"question": "Same?", "images": list(two), "group": group} for two, group in pairs)
    assert [item.id for item in read_items(replace(source, half=half))] == list(ids)


@pytest.fixture
def coco(tmp_path):
    """Two cups are labelled and seen; one is labelled and not there; one photo has none."""
    labelled = [TABLE, [("cup", (5, 5, 25, 25))], []]
    for n, things in enumerate([TABLE, [], []]):
        picture_file(tmp_path / "images" / f"{n}.png", things)
    data = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(3)],
        "categories": [{"id": name, "name": name} for name in ("cup", "spoon")],
        "annotations": [
            {"image_id": n, "category_id": kind, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for n, things in enumerate(labelled)
            for kind, (x0, y0, x1, y1) in things
        ],
    }
    (tmp_path / "instances.json").write_text(json.dumps(data))
    return Source("coco", tmp_path / "instances.json", categories=("cup",))


@pytest.mark.parametrize(
    ("question", "program", "expected"),
    [
        ("How many cups are there?", None, {"miscount": 0.3333, "f1": 0.8}),
        (None, 'find("cup")', {"miscount": 0.3333, "f1": 0.8}),
        (None, 'count(find("spoon"))', {"miscount": 0.6667, "f1": 0}),
        (None, 'exists(find("cup"))', {"balanced_accuracy": 0.75}),
    ],
)
def test_counts_are_scored_against_a_coco_file(engine, coco, tmp_path, question, program, expected):
    source, mode = replace(coco, question=question), Mode(program=program)
    summary = evaluate(engine, source, tmp_path / "out", mode, progress=False)
    assert expected.items() <= summary["counting"].items()
    assert "F1" in format_summary(summary)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "Say what to count"),
        ({"question": "How many?", "categories": ("cups",)}, "no box of the category 'cups'"),
        ({"question": "How many?", "half": "test"}, "no half 'test'"),
    ],
)
def test_an_unclear_count_is_refused(engine, coco, tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        evaluate(engine, replace(coco, **change), tmp_path / "out")

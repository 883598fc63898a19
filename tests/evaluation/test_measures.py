import json
import shutil
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from scripted import TABLE, ScriptedLLM, picture_file, scripted_engine
from visprog import Box, Image, InputError
from visprog.evaluation import Measures, Mode, Source, evaluate, format_summary
from visprog.evaluation.annotations import overlap
from visprog.evaluation.erasing import covered, elsewhere

CUPS = {"question": "How many cups are there?", "images": ["table.png"], "answer": "2", "objects": ["cup"]}


def annotations(path, boxes):
    """`boxes` are (class, (x0, y0, x1, y1), whether it is a crowd), all in table.png."""
    names = sorted({name for name, _, _ in boxes})
    data = {
        "images": [{"id": 1, "file_name": "table.png"}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
        "annotations": [
            {"image_id": 1, "category_id": names.index(name), "bbox": [a, b, c - a, d - b], "iscrowd": crowd}
            for name, (a, b, c, d), crowd in boxes
        ],
    }
    path.write_text(json.dumps(data))
    return path


@pytest.mark.parametrize(
    ("boxes", "precision", "recall"),
    [
        ([(*thing, 0) for thing in TABLE], 1, 1),
        ([(*TABLE[0], 0), ("bowl", TABLE[1][1], 0)], 0.5, 1),
        ([(*TABLE[0], 0), ("cup", (85, 20, 115, 50), 0)], 0.5, 0.5),  # an IoU of a third
        ([(*TABLE[0], 0), (*TABLE[0], 0), (*TABLE[1], 0), ("cup", (0, 90, 9, 99), 0)], 1, 0.5),
        ([(*TABLE[0], 0), ("cup", (60, 0, 200, 60), 1)], 1, 1),
    ],
)
def test_grounding_matches_cited_boxes_one_to_one(engine, write_jsonl, tmp_path, boxes, precision, recall):
    measures = Measures(grounding=annotations(tmp_path / "instances.json", boxes))
    figures = evaluate(engine, write_jsonl([CUPS]), tmp_path / "out", measures=measures)["measures"][
        "grounding"
    ]
    assert (figures["precision"]["value"], figures["recall"]["value"]) == (precision, recall)


def test_what_cannot_be_measured_is_refused_before_the_run(engine, questions, clevr, tmp_path):
    (tmp_path / "empty.json").write_text("{}")
    for source, mode, measures, message in [
        (questions, Mode(), Measures(grounding=annotations(tmp_path / "a.json", [])), "name their classes"),
        (questions, Mode(), Measures(grounding=tmp_path / "empty.json"), "Expected a COCO instances file"),
        (questions, Mode(plan_only=True), Measures(faithfulness=1), "no explanations"),
        (Source("clevr", clevr), Mode(oracle="scene"), Measures(faithfulness=1), "ignores the pixels"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate(engine, source, tmp_path / "out", mode, measures=measures)
    assert not (tmp_path / "out").exists()


corners = st.tuples(st.integers(0, 35), st.integers(0, 25), st.integers(1, 40), st.integers(1, 30))


@given(st.lists(corners, min_size=1, max_size=4))
def test_the_control_erases_as_many_pixels_and_none_that_are_cited(sizes):
    boxes = [Box(x, y, x + width, y + height) for x, y, width, height in sizes]
    cited = covered(boxes, Image(np.zeros((30, 40, 3), np.uint8)))
    assume(cited.mean() <= 0.5)
    first, second = (elsewhere(cited, boxes, np.random.default_rng(1)) for _ in range(2))
    assert first.sum() == cited.sum() and not (first & cited).any() and (first == second).all()


def test_faithfulness_is_added_to_a_finished_run_and_then_kept(write_jsonl, plans, tmp_path):
    absent = {"question": "Is there a dog?", "images": ["table.png"], "answer": "no"}  # cites nothing
    source, out = write_jsonl([CUPS, CUPS, CUPS, absent]), tmp_path / "out"
    evaluate(scripted_engine(plans), source, out)
    results, engine = (out / "results.jsonl").read_text(), scripted_engine(plans)
    summary = evaluate(engine, source, out, measures=Measures(faithfulness=2))
    figures = summary["measures"]["faithfulness"]
    assert (figures["items"], figures["cited"]["count"], figures["elsewhere"]["count"]) == (2, 2, 0)
    assert not engine.models.loaded["llm"].calls and (out / "results.jsonl").read_text() == results
    assert "Erasing cited objects" in format_summary(summary)
    engine = scripted_engine(plans)
    assert evaluate(engine, source, out)["measures"] == summary["measures"]
    assert evaluate(engine, source, out, measures=Measures(faithfulness=2))["measures"] == summary["measures"]
    assert not engine.models.loaded["detector"].calls
    assert (
        evaluate(engine, source, out, measures=Measures(faithfulness=9))["measures"]["faithfulness"]["items"]
        == 3
    )


def test_the_hottest_cells_beat_random_ones_only_where_the_model_looks(write_jsonl, tmp_path):
    picture_file(tmp_path / "corner.png", [("dog", (4, 4, 14, 14))])
    items = [
        {"question": "Is there a dog?", "images": ["corner.png"]},
        {"question": "Is there a cat?", "images": ["corner.png"]},  # no, whatever is hidden
    ]
    measures = Measures(heat_maps=2)
    summary = evaluate(
        scripted_engine(), write_jsonl(items), tmp_path / "out", Mode("direct"), measures=measures
    )
    figures = summary["measures"]["heat_maps"]
    assert (figures["hottest_wins"]["count"], figures["hottest_wins"]["total"]) == (1, 2)
    assert figures["hottest_drop"] > figures["random_drop"]
    assert "Hottest cells beat random" in format_summary(summary)


SENTENCES = ["There are two small red cubes.", "The shiny ball is behind the cylinder."]


@pytest.fixture
def without_java(monkeypatch):
    pytest.importorskip("pycocoevalcap", reason="the metrics extra is not installed")
    monkeypatch.setenv("PATH", "")


def test_overlap_is_full_for_the_same_words_and_nil_for_others(without_java):
    same, missing = overlap(SENTENCES, [[text.upper()] for text in SENTENCES])
    assert same == {"BLEU-4": 1, "ROUGE-L": 1, "CIDEr": 10} and "needs Java" in missing
    assert max(overlap(["Nothing.", ""], [[text] for text in SENTENCES])[0].values()) == 0


@pytest.mark.models  # it loads a large paraphrase table
@pytest.mark.skipif(not shutil.which("java"), reason="METEOR needs Java")
def test_meteor_credits_a_near_match():
    pytest.importorskip("pycocoevalcap", reason="the metrics extra is not installed")
    scores, missing = overlap(SENTENCES[:1], [["There are two little red blocks."]])
    assert 0.2 < scores["METEOR"] < 1 and not missing


def test_without_the_extra_the_summary_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap.bleu.bleu", None)
    scores, missing = overlap(SENTENCES, [SENTENCES] * 2)
    assert not scores and 'pip install ".[metrics]"' in missing


def test_clevr_x_records_are_scored_against_their_references(clevr, tmp_path, without_java):
    data = json.loads((clevr / "questions/CLEVR_val_questions.json").read_text())
    references = ["There are two red objects.", "The thing behind the tiny ball is a cylinder."]
    for record, text in zip(data["questions"], references, strict=True):
        record["factual_explanation"] = [text, "Something else."]
    path = clevr / "CLEVR_val_explanations_v0.7.10.json"
    path.write_text(json.dumps(data))
    engine = scripted_engine(llm=ScriptedLLM(), settings={"domain": "clevr"})
    summary = evaluate(engine, Source("clevr", path), tmp_path / "out", Mode(oracle="both"))
    figures = summary["measures"]["references"]
    assert figures["items"] == 2 and figures["scores"]["ROUGE-L"] > 0.5
    assert "BLEU-4" in format_summary(summary) and "METEOR is missing" in format_summary(summary)

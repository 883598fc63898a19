import json

import pytest

from scripted import ScriptedLLM, ScriptedVQA, picture_file, scripted_engine
from visprog import BackendError, InputError, load_trace
from visprog.evaluation import Mode, Source, compare, evaluate, format_comparison, format_summary


def rows(out):
    return {row["id"]: row for row in map(json.loads, (out / "results.jsonl").read_text().splitlines())}


def counts(share):
    return share["count"], share["total"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_run_is_scored_overall_and_by_type(engine, questions, out):
    summary = evaluate(engine, questions, out)
    assert counts(summary["accuracy"]) == (5, 6)
    assert (summary["commonest"]["answer"], counts(summary["commonest"])) == ("yes", (2, 6))
    by_type = {name: counts(figures["accuracy"]) for name, figures in summary["by_type"].items()}
    assert by_type == {"count": (1, 2), "exists": (3, 3), "open": (1, 1)}
    programs = {kind: share["count"] for kind, share in summary["programs"].items()}
    assert programs == {"valid": 5, "first_try": 5, "fallback": 1, "one_step": 1}
    assert summary["ids"] == list("abcdef") and {"llm", "detector", "vqa"} <= summary["models"].keys()
    assert json.loads((out / "summary.json").read_text()) == summary
    assert list(rows(out)) == list("acfbde")  # image by image
    assert json.loads((out / "predictions.jsonl").read_text().split("\n")[1]) == {
        "id": "b",
        "prediction": "0",
    }
    assert "83.3% (5 of 6; 43.6 to 97.0)" in format_summary(summary)


def test_no_gold_field_reaches_a_model(engine, write_jsonl, table_scene, out):
    record = {"question": "What is this?", "images": ["table.png"], "answer": "zebu", "type": "okapi"}
    source = write_jsonl(
        [record | {"program": 'find("quokka")', "scene": table_scene([("tapir", (0, 0, 9, 9))])}]
    )
    evaluate(engine, source, out)
    seen = repr([backend.calls for backend in engine.models.loaded.values()])
    seen += load_trace(out / rows(out)["1"]["trace"]).model_dump_json(exclude={"pictures"})
    assert "What is this?" in seen and not any(word in seen for word in ("zebu", "okapi", "quokka", "tapir"))


def test_low_confidence_is_scored_but_no_answer_is_wrong(write_jsonl, plans, out):
    source = write_jsonl(
        {"question": question, "images": ["table.png"], "answer": answer}
        for question, answer in [("What is this?", "cup"), ("What color is the bus?", "yellow")]
    )
    engine = scripted_engine(llm=ScriptedLLM(plans), settings={"min_confidence": 0.95})
    summary = evaluate(engine, source, out)
    assert [(row["status"], row["correct"]) for row in rows(out).values()] == [
        ("unsure", True),
        ("unsure", False),
    ]
    assert summary["confidence"]["confident_half"] == 1
    assert summary["confidence"]["calibration_error"] == pytest.approx(0.1)


def test_an_interrupted_run_resumes_without_repeating(questions, plans, out):
    with pytest.raises(BackendError):
        evaluate(scripted_engine(plans, plans, BackendError("The server went away.")), questions, out)
    assert list(rows(out)) == ["a", "c"]
    engine = scripted_engine(plans)
    assert counts(evaluate(engine, questions, out)["accuracy"]) == (5, 6)
    assert sum(not prompt.history for prompt in engine.models.loaded["llm"].calls) == 4


def test_a_sample_can_grow_but_not_shrink(engine, questions, out):
    first = evaluate(engine, questions, out, limit=2)["ids"]
    assert set(first) < set(evaluate(engine, questions, out, limit=4)["ids"]) == rows(out).keys()
    with pytest.raises(InputError, match="already holds a larger sample"):
        evaluate(engine, questions, out, limit=2)


def test_a_folder_takes_one_mode_and_one_data_set(engine, questions, out):
    evaluate(engine, questions, out, limit=1)
    with pytest.raises(InputError, match="different mode"):
        evaluate(engine, questions, out, Mode("direct"), limit=1)
    questions.path.write_text(questions.path.read_text().replace('"two"', '"six"'))
    with pytest.raises(InputError, match="different data set"):
        evaluate(engine, questions, out, limit=1)


def test_a_missing_image_is_wrong_until_it_is_there(engine, questions, tmp_path, out, caplog):
    (tmp_path / "table.png").unlink()
    summary = evaluate(engine, questions, out)
    assert (counts(summary["accuracy"]), summary["unusable"]) == ((2, 6), 3)
    assert "1 of 2 images are missing" in caplog.text
    picture_file(tmp_path / "table.png")
    assert counts(evaluate(engine, questions, out)["accuracy"]) == (5, 6)


def test_the_direct_baseline_plans_nothing_and_compares_in_pairs(engine, questions, tmp_path):
    vqa = ScriptedVQA({"Is there a dog?": "no", "Is there any spoon?": "no"})
    baseline = scripted_engine(vqa=vqa)
    summary = evaluate(baseline, questions, tmp_path / "direct", Mode("direct"))
    assert not baseline.models.loaded["llm"].calls and "programs" not in summary
    evaluate(engine, questions, tmp_path / "program")
    comparison = compare(tmp_path / "program", tmp_path / "direct/summary.json")
    difference = comparison["difference"]
    assert (difference["value"], difference["only_first"], difference["only_second"]) == (0.3333, 2, 0)
    assert comparison["by_type"]["count"]["difference"]["value"] == 0
    assert "+33.3 (" in format_comparison(comparison) and "asked directly" in format_comparison(comparison)


def test_runs_on_different_questions_are_not_paired_by_id(engine, questions, write_jsonl, tmp_path):
    other = write_jsonl(
        [{"id": "a", "question": "What is this?", "image": "dog.png", "answer": "dog"}], "b.jsonl"
    )
    evaluate(engine, questions, tmp_path / "one")
    evaluate(engine, other, tmp_path / "two")
    with pytest.raises(InputError, match="no question in common"):
        compare(tmp_path / "one", tmp_path / "two")


def test_votes_take_the_majority(write_jsonl, out):
    source = write_jsonl([{"question": "How many mugs?", "images": ["table.png"], "answer": "2"}])
    engine = scripted_engine('count(find("dog"))', 'count(find("cup"))')
    summary = evaluate(engine, source, out, Mode(votes=3))
    assert (summary["accuracy"]["value"], summary["label"]) == (1, "planned programs, 3 votes")


def test_nlvr2_reports_consistency_and_its_official_predictions(nlvr2, out):
    summary = evaluate(scripted_engine('exists(find("dog", left))'), Source("nlvr2", nlvr2), out)
    assert (counts(summary["accuracy"]), counts(summary["consistency"])) == ((3, 6), (1, 3))
    assert (out / "predictions.csv").read_text().startswith("dev-0-0-0,True\ndev-0-1-0,False\n")


def test_planning_alone_needs_no_images_and_plans_each_sentence_once(nlvr2, tmp_path, out):
    (nlvr2 / "images").rename(tmp_path / "away")
    replies = {
        "Dog 0 is left.": 'exists(find("dog", left))',
        "Dog 1 is left.": 'ask(left, "Is there a dog?")',
    }
    engine, source = scripted_engine(replies), Source("nlvr2", nlvr2)
    with pytest.raises(InputError, match=r"None of the images .* --plan-only"):
        evaluate(engine, source, out)
    summary = evaluate(engine, source, out, Mode(plan_only=True))
    assert [counts(summary["programs"][k]) for k in ("valid", "fallback", "one_step")] == [
        (2, 3),
        (1, 3),
        (1, 3),
    ]
    assert "accuracy" not in summary and not (out / "predictions.csv").exists()
    assert "Valid programs" in format_summary(summary)


def test_a_test_split_gives_predictions_and_no_accuracy(clevr, out):
    summary = evaluate(scripted_engine(), Source("clevr", clevr, "test"), out)
    assert "accuracy" not in summary and "gives no answers" in format_summary(summary)
    assert (out / "predictions.txt").read_text() == "2\n2\n"
    with pytest.raises(InputError, match="no scored answers"):
        compare(out, out)
    with pytest.raises(InputError, match="needs each item's gold program"):
        evaluate(scripted_engine(), Source("clevr", clevr, "test"), out, Mode(oracle="both"))


@pytest.mark.parametrize(
    ("oracle", "right", "plans", "looks"),
    [("both", 2, False, False), ("scene", 1, True, False), ("program", None, False, True)],
)
def test_an_oracle_replaces_its_stage_and_is_labelled_everywhere(clevr, out, oracle, right, plans, looks):
    engine = scripted_engine('count(find("red thing"))', settings={"domain": "clevr"})
    summary = evaluate(engine, Source("clevr", clevr, "val"), out, Mode(oracle=oracle))
    used = {role for role, backend in engine.models.loaded.items() if backend.calls}
    assert ("llm" in used, bool(used - {"llm"})) == (plans, looks)
    assert right in (None, summary["accuracy"]["count"])
    assert "ORACLE" in format_summary(summary) and "ORACLE" in format_comparison(compare(out, out))
    assert all(row["oracle"] == oracle for row in rows(out).values())
    assert [path.name for path in out.glob("*predictions*")] == ["oracle-predictions.txt"]


def test_questions_among_the_users_examples_are_left_out(
    questions, write_jsonl, plans, tmp_path, out, caplog
):
    (tmp_path / "mine.txt").write_text('Question: is there a DOG\nProgram:\nexists(find("dog"))\n')
    engine = scripted_engine(plans, settings={"examples": [tmp_path / "mine.txt"]})
    summary = evaluate(engine, questions, out)
    assert (summary["left_out"], summary["ids"]) == (["c", "d"], list("abef"))
    assert "Left out 2 of 6" in caplog.text and "Left out" in format_summary(summary)
    only = write_jsonl([{"question": "Is there a dog?", "images": ["dog.png"]}], "only.jsonl")
    with pytest.raises(InputError, match="Every question to evaluate is among the examples"):
        evaluate(engine, only, tmp_path / "other")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "clue"}, "Did you mean clues?"),
        ({"oracle": "all"}, "no oracle 'all'"),
        ({"votes": 0}, "--votes must be"),
        ({"other_clues": True}, "control for --method clues"),
        ({"method": "direct", "oracle": "scene"}, "plans none"),
        ({"plan_only": True, "votes": 3}, "runs no program"),
        ({"oracle": "program", "votes": 3}, "samples the planner"),
    ],
)
def test_contradictory_modes_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        Mode(**given)

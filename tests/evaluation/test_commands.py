import json

import pytest
from command_line import visprog

from visprog.planner import read_examples


@pytest.fixture(autouse=True)
def replies(scripted_environment, monkeypatch, plans):
    monkeypatch.setenv("SCRIPTED_REPLIES", json.dumps([plans]))


def test_eval_prints_its_summary_alone_and_compare_reads_two_runs(questions, tmp_path):
    code, out, err = visprog("eval", "jsonl", questions.path, "--out", tmp_path / "a")
    assert (code, "83.3% (5 of 6" in out, "index.html" in err, "item/s" in out) == (0, True, True, False)
    code, out, _ = visprog(
        "eval", "jsonl", tmp_path, "--out", tmp_path / "b", "--direct", "--limit", 4, "--json"
    )
    assert (code, json.loads(out)["mode"]["method"], json.loads(out)["items"]) == (0, "direct", 4)
    code, out, _ = visprog("compare", tmp_path / "a", tmp_path / "b")
    assert code == 0 and "4 paired items" in out and "2 items that only one run has" in out


def test_a_message_does_not_run_into_the_progress_bar(questions, tmp_path):
    _, out, err = visprog("eval", "jsonl", questions.path, "--out", tmp_path / "a", "--limit", 1)
    assert "Loading the llm: scripted" in err.splitlines() and "1 item," in out


def test_the_same_command_again_loads_no_model(questions, tmp_path, monkeypatch):
    command = ("eval", "jsonl", questions.path, "--out", tmp_path / "a", "--no-cache")
    first = visprog(*command)
    monkeypatch.setenv("SCRIPTED_LOADS", str(tmp_path / "loads"))
    assert visprog(*command)[:2] == first[:2] and not (tmp_path / "loads").exists()


def test_an_unreadable_image_is_scored_wrong_and_exits_3(questions, tmp_path):
    (tmp_path / "dog.png").write_text("not a picture")
    code, out, _ = visprog("eval", "jsonl", questions.path, "--out", tmp_path / "a")
    assert code == 3 and "(3 of 6" in out


def test_an_oracle_run_on_clevr_needs_no_other_flag(clevr, tmp_path):
    code, out, _ = visprog("eval", "clevr", clevr, "--oracle", "both", "--out", tmp_path / "a")
    assert code == 0 and "Oracle accuracy" in out and "100.0% (4 of 4" in out


def test_imported_examples_are_read_back(clevr, tmp_path):
    questions = clevr / "questions/CLEVR_train_questions.json"
    assert visprog("import-clevr", questions, "-o", tmp_path / "examples.txt")[:2] == (0, "")
    example = read_examples(tmp_path / "examples.txt")[0]
    assert (example.question, example.program) == (
        "How many red objects are there?",
        'count(find("red object"))',
    )
    assert visprog("import-clevr", questions, "--limit", 1)[1].count("Question:") == 1


def test_bad_input_exits_2_with_the_fix(questions, clevr, tmp_path):
    val, out = clevr / "questions/CLEVR_val_questions.json", ("--out", tmp_path / "a")
    for arguments, message in [
        (("eval", "voc", questions.path, *out), "Choose from: clevr, coco, gqa"),
        (("eval", "jsonl", questions.path, *out, "--direct", "--method", "clues"), "Give one"),
        (("eval", "jsonl", questions.path, *out, "--limit", 0), "--limit"),
        (("eval", "jsonl", questions.path, "--out", tmp_path), "already holds other files"),
        (("compare", tmp_path, tmp_path), "holds no results"),
        (("import-clevr", clevr / "questions/CLEVR_test_questions.json"), "has no programs"),
        (("import-clevr", val, "-o", val), "the questions file itself"),
    ]:
        code, printed, err = visprog(*arguments)
        assert (code, printed) == (2, "") and message in err

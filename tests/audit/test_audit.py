import csv
import io
import json
from pathlib import Path

import pytest
from command_line import visprog

from scripted import TABLE, picture_file, scripted_engine
from visprog import InputError
from visprog.audit import Audit
from visprog.audit.sheet import parse_truth
from visprog.batch import run_batch

IDS = [f"{n:03}" for n in range(100)]
SHEET = Path("out/audit.csv")


def write_rows(answers, **changes):
    """A batch's folder with these answers by id. `changes` gives more fields of rows."""
    Path("out").mkdir(exist_ok=True)
    job = {"format": 1, "kind": "batch", "description": {"input folder": "/photos"}, "kept": {}}
    Path("out/job.json").write_text(json.dumps(job))
    common = {
        "status": "ok",
        "confidence": 1,
        "seconds": 1,
        "error": None,
        "images": [],
        "question": "<b>Cups?",
    }
    rows = (
        common | {"id": name, "answer": answer} | changes.get(name, {}) for name, answer in answers.items()
    )
    Path("out/results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def sheet():
    return list(csv.DictReader(SHEET.read_text("utf-8-sig").splitlines()))


def fill(truth):
    audit = Audit("out")
    SHEET.write_text("id,answer,truth\n" + "".join(f"{d.id},{d.answer},{truth}\n" for d in audit.sample()))
    return audit


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(dict.fromkeys(IDS, "2"))


def test_a_real_batch_is_drawn_checked_and_totalled(scripted_environment):
    for n in range(3):
        picture_file(f"photos/{n}.png")
    Path("p.vp").write_text('{"cups": count(find("cup")), "dogs": count(find("dog"))}')
    assert visprog("batch", "--program", "p.vp", "photos", "--out", "real").code == 0
    assert "--column" in visprog("audit", "real", "--sample", 3).err
    assert visprog("audit", "real", "--sample", 9, "--column", "cups").out == "real/audit.csv\n"
    audit = Audit("real")
    for drawn in audit.sample():
        audit.record(drawn.id, "3")
    assert visprog("audit", "real").out.startswith("9 in all.\nExact, from the truths of 3 of 3 items.")
    assert audit.estimate().model_total == 6


@pytest.mark.parametrize(
    ("program", "column", "answers"),
    [
        ('tally(query("color", x) for x in find("cup") | find("spoon"))', "blue", ["0", "1"]),
        ('find("cup")', None, ["1", "2"]),
    ],
)
def test_a_tally_or_a_set_of_objects_is_totalled_as_the_batch_totals_it(program, column, answers):
    picture_file("photos/table.png")
    picture_file("photos/cup.png", TABLE[:1])
    run_batch(scripted_engine(), ["photos"], "real", program=program, progress=False)
    assert sorted(each.answer for each in Audit("real").draw(2, column=column)) == answers


def test_the_sheet_follows_an_answer_that_the_model_has_changed():
    first = Audit("out").draw(5)[0].id
    fill(3)
    write_rows(dict.fromkeys(IDS, "2") | {first: "4"})
    Audit("out").estimate()
    assert [(row["answer"], row["truth"]) for row in sheet()[:2]] == [("4", "3"), ("2", "3")]


def test_the_total_is_corrected_by_the_samples_errors():
    assert visprog("audit", "out", "--sample", 40).code == 0
    assert [(list(row), row["answer"], row["truth"]) for row in sheet()] == [
        (["id", "answer", "truth"], "2", "")
    ] * 40
    fill(3)
    result = visprog("audit", "out", "--json").json
    assert 285 < result["low"] < result["estimate"] == 300 < result["high"] < 315
    page = Path(result["page"]).read_text("utf-8")
    assert (
        result["sentence"] in page and "&lt;b&gt;Cups?" in page and all(row["id"] in page for row in sheet())
    )


def test_yes_and_no_give_a_share():
    write_rows(dict.fromkeys(IDS, "yes"))
    Audit("out").draw(40)
    result = fill("TRUE").estimate().to_json()
    assert 0.88 < result["share"]["low"] < result["share"]["estimate"] == result["share"]["high"] == 1


def test_a_larger_sample_extends_the_first_and_keeps_what_was_typed():
    first = [drawn.id for drawn in Audit("out").draw(5)]
    assert first != IDS[:5]
    SHEET.write_text("id;truth;Who\n" + "".join(f"{name};4;Ada\n" for name in first))
    assert [drawn.id for drawn in Audit("out").draw(9)][:5] == first
    assert [(row["truth"], row["Who"]) for row in sheet()] == [("4", "Ada")] * 5 + [("", "")] * 4
    assert len(Audit("out").draw(2)) == 9
    with pytest.raises(InputError, match="another --seed"):
        Audit("out").draw(9, seed=1)


@pytest.mark.parametrize(
    ("encoding", "delimiter", "title"),
    [("utf-8-sig", ",", ""), ("cp1252", ";", "sep=;\r\n"), ("utf-16", "\t", "Zählung\r\n\r\n")],
)
def test_the_sheet_reads_the_same_however_it_was_saved(encoding, delimiter, title):
    drawn = Audit("out").draw(10)
    clean, text = fill(3).estimate(), io.StringIO()
    rows = [["3,0", int(each.id), ""] for each in sorted(drawn, key=lambda each: each.id)]
    csv.writer(text, delimiter=delimiter).writerows(
        [["Truth ", "ID", ""], *rows, ["", "", ""], [30, "", "sum"]]
    )
    SHEET.write_bytes((title + text.getvalue()).encode(encoding))
    assert Audit("out").estimate().to_json() == clean.to_json()


def test_truths_are_read_as_people_type_them():
    numbers = {
        "3": 3,
        " three ": 3,
        "2,5": 2.5,
        "1,200": 1200,
        "1\u00a0200": 1200,
        "0,125": 0.125,
        "3?!x": None,
        "nan": None,
    }
    assert {text: parse_truth(text, False) for text in numbers} == numbers
    truths = {"Y": 1, "FALSE": 0, "1.0": 1, "no": 0, "2": None}
    assert {text: parse_truth(text, True) for text in truths} == truths


def test_hand_picked_corrections_and_truths_change_nothing():
    drawn = {each.id for each in Audit("out").draw(10)}
    before, other = fill(3).estimate(), next(name for name in IDS if name not in drawn)
    corrected = {"answer": "3", "corrected": True, "original_answer": "2"}
    write_rows(dict.fromkeys(IDS, "2"), **dict.fromkeys([*drawn, other], corrected))
    SHEET.write_text(SHEET.read_text() + f"{other},2,50\n")
    after = Audit("out").estimate()
    assert (
        after.rounded == before.rounded
        and "by hand: 11" in str(after.notes)
        and "not drawn" in str(after.notes)
    )
    with pytest.raises(InputError, match="not in the sample"):
        Audit("out").record(other, "1")


def test_a_skipped_item_ends_the_sample_that_is_used():
    drawn = Audit("out").draw(10)
    fill(3).record(drawn[6].id, "")
    estimate = Audit("out").estimate()
    assert len(estimate.checked) == 6 and drawn[6].id in estimate.notes[0]


def test_failed_items_are_estimated_and_not_taken_as_zero():
    write_rows(dict.fromkeys(IDS, "2"), **{name: {"status": "error", "answer": None} for name in IDS[:30]})
    Audit("out").draw(40)
    estimate = fill(2).estimate()
    assert (estimate.model_total, estimate.estimate, estimate.unanswered) == (140, 200, 30)


def test_the_sample_follows_a_folder_that_grows_and_a_photo_that_changes():
    write_rows(dict.fromkeys(IDS[:50], "2"), **{name: {"stamps": ["1:1:old"]} for name in IDS})
    first = Audit("out").draw(10)[0].id
    fill(3)
    write_rows(dict.fromkeys(IDS, "2"), **{first: {"stamps": ["1:1:new"]}})
    waiting = {each.id for each in Audit("out").sample() if not each.truth}
    assert first in waiting and waiting - {first} and waiting - {first} <= set(IDS[50:])
    assert "The truth was 3" in sheet()[0]["note"]


def test_a_record_of_format_1_opens():
    Path("out/audit.json").write_bytes(
        (Path(__file__).parent.parent / "fixtures" / "audit-1.json").read_bytes()
    )
    drawn = json.loads(Path("out/audit.json").read_text())["drawn"]
    assert [each.id for each in Audit("out").sample()] == list(drawn) and len(drawn) == 3


@pytest.mark.parametrize(
    ("truth", "cause"), [("", "has no truth yet"), ("lots", "'lots'. Give a number"), ("-3", "0 or more")]
)
def test_a_missing_or_unclear_truth_is_named(truth, cause):
    assert "--sample 40" in visprog("audit", "out").err
    first = Audit("out").draw(5)[0].id
    fill(truth)
    ended = visprog("audit", "out")
    assert ended.code == 2 and cause in ended.err and first in ended.err


@pytest.mark.parametrize(
    ("change", "cause"), [({"answer": "red"}, "'red' have no total"), ({"time": 1.0}, "same objects again")]
)
def test_what_has_no_total_is_refused(change, cause):
    write_rows({"a": "2"}, a=change)
    assert cause in visprog("audit", "out", "--sample", 1).err and not SHEET.exists()


def test_the_total_of_an_interrupted_batch_says_so(monkeypatch):
    def interrupted(*given, **options):
        raise KeyboardInterrupt

    def notes():
        return " ".join(Audit("real").estimate().notes)

    picture_file("photos/a.png")
    count = {"program": 'count(find("cup"))', "out": "real", "inputs": "photos", "engine": scripted_engine()}
    run_batch(**count)
    audit = Audit("real")
    audit.record(audit.draw(1)[0].id, "2")
    assert "not finished" not in notes()
    picture_file("photos/b.png")
    monkeypatch.setattr("visprog.batch.job.run_items", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_batch(**count)
    assert "not finished" in notes()

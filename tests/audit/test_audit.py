import csv
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from command_line import visprog

from scripted import TABLE, picture_file, scripted_engine
from visprog import InputError
from visprog.audit import Audit
from visprog.audit.sheet import readings
from visprog.batch import Folder, Stale, run_batch

IDS = [f"{n:03}" for n in range(100)]
SHEET = Path("out/audit.csv")


def write_rows(answers, **changes):
    """A batch's folder with these answers by id. `changes` gives more fields of rows."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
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
    assert visprog("audit", "real").out.startswith(
        "9 “cups” in all.\nThis adds up the answers to the program, and is exact"
    )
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


def test_a_model_that_learns_from_the_sample_is_not_corrected_twice():
    drawn = {each.id for each in Audit("out").draw(20)}
    fill(3)
    with (folder := Folder("out")).transaction():
        for name in set(IDS) - drawn:
            folder.amend(name, answer="3")
    estimate = Audit("out").estimate()
    assert estimate.estimate == pytest.approx(300) and "changed after the draw: 80" in str(estimate.notes)


def test_high_counts_low_confidence_and_lower_bounds_are_drawn_more_often():
    ids = [f"{n}.jpg" for n in range(1000)]
    changes = [{"answer": "12"}, {"confidence": 0.1}, {"incomplete": True}]
    write_rows(dict.fromkeys(ids, "2"), **{name: changes[n % 3] for n, name in enumerate(ids[:300])})
    drawn = [ids.index(each.id) for each in Audit("out").draw(200)]
    usual = sum(n >= 300 for n in drawn) / 700
    assert all(sum(n < 300 and n % 3 == kind for n in drawn) / 100 > 1.4 * usual for kind in range(3))
    assert list(sheet()[0]) == ["id", "answer", "truth"]


def test_the_total_is_corrected_by_the_samples_errors():
    assert visprog("audit", "out", "--sample", 40).code == 0
    assert [(row["answer"], row["truth"]) for row in sheet()] == [("2", "")] * 40
    fill(3)
    result = visprog("audit", "out", "--json").json
    assert 285 < result["low"] < result["estimate"] == 300 < result["high"] < 340
    assert result["blind_spot"].startswith("Up to 8% of photos may be wrong in ways that the sample missed")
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
    SHEET.rename("earlier.csv")
    assert [each.truth for each in Audit("out").draw(3, seed=1)] == [""] * 3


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
        "3": [3],
        " three ": [3],
        "2,5": [2.5],
        "1,200": [1.2, 1200],
        "1.200,5": [1200.5],
        "1\u00a0200": [1200],
        "0,125": [0.125],
        "3?!x": [],
        "nan": [],
    }
    assert {text: readings(text, False) for text in numbers} == numbers
    truths = {"Y": [1], "FALSE": [0], "1.0": [1], "no": [0], "2": []}
    assert {text: readings(text, True) for text in truths} == truths


@pytest.mark.parametrize(
    ("delimiter", "first", "other", "read"),
    [
        (";", "1.200", "2,5", "1200"),
        (",", '"1,200"', "3", "1200"),
        (";", "1.200", "3", None),
        (";", "1,200", "3", None),
        (",", "1.200", "3", None),
    ],
)
def test_a_mark_that_may_separate_thousands_is_read_by_the_sheets_other_numbers(
    delimiter, first, other, read
):
    a, b = (each.id for each in Audit("out").draw(2))
    SHEET.write_text(f"id|truth\n{a}|{first}\n{b}|{other}\n".replace("|", delimiter))
    if read:
        assert Audit("out").sample()[0].truth == read
    else:
        assert "ambiguous: 1.2 if" in visprog("audit", "out").err and first in SHEET.read_text()


@pytest.mark.parametrize(
    ("names", "retyped"),
    [
        (["2024-01-05", "2024-01-06"], ["05.01.2024", "06.01.2024"]),
        (["20240105120001", "20240105120002"], ["2.02401E+13"] * 2),
        (["1.1", "1.10"], ["1.1"] * 2),
    ],
)
def test_ids_that_a_spreadsheet_retypes_keep_their_truths_or_the_cause_is_named(names, retyped):
    write_rows(dict.fromkeys(names, "2"))
    Audit("out").draw(2)
    exact = {row["id"]: row["exact id"] for row in sheet()}
    rows = [f"{retyped[n]},{n + 4},{exact[name]}\n" for n, name in enumerate(names)]
    SHEET.write_text("id,truth,other\n" + "".join(rows))
    assert "retyped the ids" in visprog("audit", "out").err
    SHEET.write_text("id,truth,exact id\n" + "".join(rows))
    assert {each.id: each.truth for each in Audit("out").sample()} == {names[0]: "4", names[1]: "5"}


def test_two_tabs_neither_overwrite_nor_erase_each_others_truths():
    ids = [each.id for each in Audit("out").draw(8)]
    with ThreadPoolExecutor(4) as tabs:
        list(tabs.map(lambda name: Audit("out").record(name, "3", seen=""), ids))
    for truth in ("4", ""):
        with pytest.raises(Stale, match="meanwhile given as 3"):
            Audit("out").record(ids[0], truth, seen="")
    Audit("out").record(ids[0], "4", seen="3")
    assert [row["truth"] for row in sheet()] == ["4"] + ["3"] * 7


def test_a_spreadsheet_that_was_open_meanwhile_or_is_deleted_loses_no_truth():
    a, b, c = (each.id for each in Audit("out").draw(3))
    for name in (a, b):
        Audit("out").record(name, "3")
    SHEET.write_text(f"id,truth\n{a},\n{b},7\n{c},5\n")
    assert [each.truth for each in Audit("out").sample()] == ["3", "7", "5"]
    assert "The truth was 3" in sheet()[1]["note"]
    SHEET.unlink()
    assert (
        [each.truth for each in Audit("out").sample()] == [row["truth"] for row in sheet()] == ["3", "7", "5"]
    )


def test_hand_picked_corrections_and_truths_change_nothing():
    drawn = {each.id for each in Audit("out").draw(10)}
    before, other = fill(3).estimate(), next(name for name in IDS if name not in drawn)
    corrected = {"answer": "3", "corrected": True, "original_answer": "2"}
    for name in (*drawn, other):
        Folder("out").amend(name, **corrected)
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
    assert (estimate.model_total, estimate.rounded[0], estimate.unanswered) == (140, 200, 30)


def test_a_total_never_outlives_the_photos_that_it_is_of():
    def run():
        run_batch(scripted_engine(), ["photos"], "real", program='count(find("cup"))', progress=False)

    for name in "abc":
        picture_file(f"photos/{name}.png")
    run()
    audit, page = Audit("real"), Path("real/audit.html")
    for each in audit.draw(3):
        audit.record(each.id, "2")
    assert visprog("audit", "real").out.startswith("6 cups in all.") and "is exact" in page.read_text("utf-8")
    picture_file("photos/d.png")
    assert "leaving out 1" in audit.estimate().sentence and "exact" not in audit.estimate().basis
    Path("photos/d.png").unlink()
    picture_file("photos/a.png", TABLE[:1])
    assert "1 changed (a.png)" in visprog("audit", "real").err and not page.exists()
    run()
    assert {each.id: each.truth for each in audit.draw(3)} == {"a.png": "", "b.png": "2", "c.png": "2"}
    assert "The truth was 2 before the photo changed" in audit.sheet_path.read_text("utf-8")
    audit.record("a.png", "1")
    Path("photos/b.png").unlink()
    assert "1 gone (b.png)" in visprog("audit", "real").err
    run()
    assert audit.estimate().sentence == "3 cups in all"
    shutil.rmtree("photos")
    assert "no longer there" in audit.estimate().sentence


def test_an_audit_of_format_1_opens_with_its_truths_and_extends_as_it_would_have():
    shutil.copy(Path(__file__).parents[1] / "fixtures/audit-1.json", "out/audit.json")
    SHEET.write_text("id;answer;truth;who\n79;2;3;Ada\n9;2;4;Ada\n52;2;5;Bo\n")
    truths = [("079", "3"), ("009", "4"), ("052", "5")]
    assert [(each.id, each.truth) for each in Audit("out").sample()] == truths
    assert Audit("out").estimate().estimate == pytest.approx(400)
    assert [each.id for each in Audit("out").draw(5)][3:] == ["042", "043"] and sheet()[2]["who"] == "Bo"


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
    assert cause in Audit("out").refusal() and not Audit("out").started


def test_the_total_of_an_interrupted_batch_says_so(monkeypatch):
    def interrupted(*given, **options):
        raise KeyboardInterrupt

    def notes():
        return Audit("real").estimate().sentence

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

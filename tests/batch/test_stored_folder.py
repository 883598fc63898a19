"""Folders of every format must go on opening. Add a fixture for a new format, and keep these."""

import contextlib
import csv
import json
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from colour_features import ColourFeatures
from faces_of_people import Faces

from scripted import picture_file, scripted_engine
from visprog import Engine, Image, InputError, load_trace
from visprog.audit import Audit
from visprog.batch import Folder, Review, describe_engine, engine_for, run_batch
from visprog.batch.engines import check_same
from visprog.batch.output.tables import write_outputs
from visprog.teaching import last_round, undo_learning

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
TABLE = V1 / "batch-table.png"  # the rows know it as /photos/table.png


@pytest.fixture
def folder(tmp_path):
    return Folder(shutil.copytree(V1 / "batch", tmp_path / "batch"))


def test_it_opens_whole(folder):
    assert (folder.kind, folder.spec.question) == ("batch", "How many cups?")
    count, blur, gone = rows = list(folder.rows())
    assert (count["answer"], count["original_answer"], len(blur["objects"])) == ("3", "2", 2)
    assert "no such file" in gone["error"]
    assert Image.open(folder.path / blur["output"]).width == 48
    assert [folder.trace(row["id"]).status for row in rows] == ["ok", "ok", "error"]
    assert load_trace(folder.path / "originals" / count["trace"]).answer == "2"
    assert sorted(os.listdir(folder.path)) == sorted(os.listdir(V1 / "batch")), "reading changed it"


def test_its_rows_give_all_that_its_spreadsheet_and_coco_file_held(folder):
    write_outputs(folder)
    new, old = (
        list(csv.DictReader((place / "results.csv").read_text("utf-8-sig").splitlines()))
        for place in (folder.path, V1 / "batch")
    )
    assert [{name: row[name] for name in old[0]} for row in new] == old
    new, old = (json.loads((place / "coco.json").read_text()) for place in (folder.path, V1 / "batch"))
    for annotation in new["annotations"]:
        annotation["segmentation"] = []
    assert new == old and folder.summary()["answers"][0]["total"] == 3


def test_a_stored_correction_holds_and_can_be_changed(folder):
    folder.amend("count", images=[str(TABLE)])
    result, _ = Review(folder).open("count", scripted_engine())
    assert result.answer == "3"
    row = Review(folder).save("count", result.rerun({result.trace.result: 4}))
    assert (row["answer"], row["original_answer"]) == ("4", "2")


def test_a_stored_correction_can_be_taken_back(folder):
    row = Review(folder).revert("count")
    assert (row["answer"], len(row["objects"]), row.get("corrected")) == ("2", 2, None)
    assert (
        folder.trace("count").answer == "2" and json.loads(folder.file("job.json").read_text())["format"] == 3
    )


@pytest.mark.parametrize("changed", [False, True])
def test_the_command_resumes_it_where_its_photos_are_now(folder, job, changed):
    shutil.copy(TABLE, "photos/table.png")
    rows = "count,table.png,\nblur,table.png,Blur the cups.\ngone,gone.png,\nnew,3.png,\n"
    command = ("How many cups?", job.write("photos/m.csv", "id,image,question\n" + rows))
    job.replies({})  # it has its plans
    ended = job.run(*command, out=folder.path)
    assert ended.code == 3 and "Resumed with 3" in ended.err, ended.err
    assert (folder.row("count")["answer"], folder.row("new")["answer"]) == ("3", "3")
    folder.amend("count", stamps=None)
    picture_file(Path("photos/table.png"), [], (48, 32)) if changed else os.utime("photos/table.png")
    job.run(*command, out=folder.path)
    assert folder.row("count")["answer"] == ("0" if changed else "3")


def test_format_2_opens_whole(tmp_path):
    folder = Folder(shutil.copytree(V1.with_name("v2") / "batch", tmp_path / "batch"))
    assert [(row["id"], row["value"], row.get("accepted")) for row in folder.rows()][:2] == [
        ("count", 3, None),
        ("both", {"cups": 2, "dog": False}, True),
    ]
    for row in folder.rows():
        assert folder.trace(row["id"]).pictures["image"].data.startswith("data:image/webp")
    assert json.loads((folder.path / "summary.json").read_text())["answers"] == folder.summary()["answers"]
    assert Review(folder).revert("count")["answer"] == folder.trace("count").answer == "2"
    assert os.listdir(tmp_path / "export") == ["batch-table.png"]


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Two jobs of format 2: a count with corrections, learning and an audit, and a blur with an export."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(V1.with_name("v2") / "batch-reviewed", ".", dirs_exist_ok=True)
    shutil.copy(V1.parents[1] / "teaching/format1.concepts", "count/taught/1/concepts.safetensors")
    for file in Path().rglob("*.json*"):
        file.write_bytes(file.read_bytes().replace(b"/FOLDER", tmp_path.as_posix().encode()))


def test_format_2_keeps_its_corrections_its_learning_and_its_truths(released):
    folder = Folder("count")
    assert [(item.answer, item.own_answer) for item in folder.items()][2:] == [
        ("4", "1"),
        ("2", "1"),
        ("3", "3"),
    ]
    assert [(each.id, each.truth) for each in Audit(folder).sample()] == [
        ("0.png", "2"),
        ("1.png", "3"),
        ("4.png", "3"),
    ]
    assert last_round(folder).changes == [("4.png", "1", "3")] and undo_learning(folder) == [
        ("4.png", "3", "1")
    ]
    assert Review(folder).revert("2.png")["answer"] == folder.trace("2.png").answer == "1"


def test_a_review_that_format_2_set_aside_returns_with_its_file(released):
    os.rename("5.png", "photos/5.png")
    engine = scripted_engine(features=ColourFeatures())
    job = json.loads(Path("count/job.json").read_text())
    job["description"] |= {"set of concepts": []}
    Path("count/job.json").write_text(json.dumps(job))
    assert run_batch(engine, [], "count", progress=False).resumed == 6
    assert Folder("count").item("5.png").answer == "9" and Review("count").revert("5.png")["answer"] == "1"


def test_the_export_of_format_2_loses_its_doubtful_photos_and_gains_no_excluded_or_deleted_one(released):
    engine = scripted_engine(faces=Faces())
    with pytest.raises(InputError, match="without private/p"):
        run_batch(engine, ["people"], "blur", progress=False)
    for exclude in (["private"], []):
        assert run_batch(engine, ["people"], "blur", exclude=exclude, progress=False).total == 4
        assert os.listdir("public") == ["one.png"]
    Review("blur").accept("three.png")
    assert (
        Path("public/three.png").read_bytes()
        == Path("blur", Folder("blur").item("three.png").output).read_bytes()
    )


@pytest.mark.parametrize(
    ("kept", "export"), [({"unfinished": True}, None), ({"export": None}, "new"), ({"export": None}, None)]
)
def test_an_edit_of_format_2_asks_for_its_exclusions_even_if_unfinished_or_not_yet_exported(
    released, kept, export
):
    job = json.loads(Path("blur/job.json").read_text())
    Path("blur/job.json").write_text(json.dumps(job | {"kept": job["kept"] | kept}))
    with pytest.raises(InputError, match="without private/p"):
        run_batch(scripted_engine(faces=Faces()), ["people"], "blur", export=export, progress=False)


def test_and_if_its_photos_have_been_copied_since_so_that_all_look_new(released):
    for photo in Path("people").rglob("*.png"):
        os.utime(photo, (4e9, 4e9))
    with pytest.raises(InputError, match="without private/p"):
        run_batch(scripted_engine(faces=Faces()), ["people"], "blur", progress=False)


def test_a_first_resume_that_prunes_knows_the_export_of_format_2_for_its_own(released):
    os.remove("people/one.png")
    run_batch(scripted_engine(faces=Faces()), ["people"], "blur", exclude="private", prune=True)
    assert os.listdir("public") == []


@pytest.mark.parametrize(("given", "difference"), [({}, None), ({"effort": "fast"}, "a different")])
def test_a_job_on_the_default_models_of_format_2_is_still_the_same_job(tmp_path, given, difference):
    shutil.copy(V1.with_name("v2") / "batch-defaults.json", tmp_path / "job.json")
    engine = engine_for(Folder(tmp_path), Engine(**given), given=given)
    with pytest.raises(InputError, match=difference) if difference else contextlib.nullcontext():
        assert "open_detector model" in check_same(Folder(tmp_path), describe_engine(engine), engine)


def test_format_3_opens_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1.with_name("v3") / "batch", tmp_path / "here"))
    with contextlib.closing(sqlite3.connect("blur/job.sqlite")) as database:
        database.executescript(Path("blur/job.sql").read_text().replace("/FOLDER", os.getcwd()))
    assert [(item.edited, item.corrected) for item in Folder("blur").items()] == [(1, False), (2, True)]
    assert Review("blur").revert("2.png")["doubts"] == 1 and os.listdir("public") == ["1.png"]


@pytest.mark.browser
def test_a_new_gallery_shows_its_stored_reports(folder, page):
    write_outputs(folder)
    page.goto((folder.path / "index.html").as_uri())
    page.get_by_title("blur").click()
    assert "Blur the cups." in page.frame_locator("#report iframe").locator("h1").inner_text()


@pytest.mark.parametrize(("change", "cause"), [({"format": 4}, "has format 4"), ({"kept": 1}, "is damaged")])
def test_a_newer_or_damaged_folder_is_refused(folder, change, cause):
    file = folder.path / "job.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        folder.summary()

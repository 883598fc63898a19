"""A folder of format 1 must go on opening. Add a fixture for a new format, and keep this one."""

import json
import shutil
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog import Image, InputError, load_trace
from visprog.batch import Folder, Item, Tally, open_job, record_correction, reopen, run_items
from visprog.batch.output.tables import write_outputs
from visprog.batch.plans import Plans
from visprog.batch.task import ProgramTask

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
TABLE = V1 / "batch-table.png"  # the rows know it as /photos/table.png


@pytest.fixture
def folder(tmp_path):
    return Folder(shutil.copytree(V1 / "batch", tmp_path / "batch"))


def test_it_opens_whole(folder):
    assert (folder.job["kind"], folder.job["description"]["question"]) == ("batch", "How many cups?")
    count, blur, gone = rows = list(folder.rows())
    assert (count["answer"], count["original_answer"], len(blur["objects"])) == ("3", "2", 2)
    assert "no such file" in gone["error"]
    assert Image.open(folder.path / blur["output"]).width == 48
    assert [folder.trace(row["id"]).status for row in rows] == ["ok", "ok", "error"]
    assert load_trace(folder.path / "originals" / count["trace"]).answer == "2"


def test_its_rows_give_the_same_spreadsheet_and_coco_file(folder):
    write_outputs(folder)
    for name in ("results.csv", "coco.json"):
        assert (folder.path / name).read_text("utf-8") == (V1 / "batch" / name).read_text("utf-8")


def test_it_resumes_with_its_stored_plans(folder):
    engine = scripted_engine(AssertionError("planned again"))
    items = [Item("gone", ("/photos/gone.png",)), Item("a", (TABLE,)), Item("b", (TABLE,), "Blur the cups.")]
    with open_job(folder.path, "batch", folder.job["description"]) as opened:
        task = ProgramTask(engine, Plans(engine, opened, "How many cups?", None), 1)
        assert run_items(opened, items, task, progress=False) == Tally(4, 0, 1, resumed=3, fallbacks=0)
    assert folder.row("a")["answer"] == "2" and folder.row("b")["output"]


def test_a_stored_correction_holds_and_can_be_changed(folder):
    folder.rewrite(lambda row: row | {"images": [str(TABLE)]})
    result = reopen(folder, "count", scripted_engine())
    assert result.answer == "3"
    row = record_correction(folder, "count", result.rerun({result.trace.result: 4}))
    assert (row["answer"], row["original_answer"]) == ("4", "2")


@pytest.mark.browser
def test_a_new_gallery_shows_its_stored_reports(folder, page):
    write_outputs(folder)
    page.goto((folder.path / "index.html").as_uri())
    page.get_by_title("blur").click()
    assert "Blur the cups." in page.frame_locator("#report iframe").locator("h1").inner_text()


@pytest.mark.parametrize(("change", "cause"), [({"format": 2}, "has format 2"), ({"kept": 1}, "is damaged")])
def test_a_newer_or_damaged_folder_is_refused(folder, change, cause):
    file = folder.path / "job.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=cause), open_job(folder.path, "batch", {}):
        pytest.fail("it opened")

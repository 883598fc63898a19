import json
import os
from pathlib import Path

import pytest

from scripted import ScriptedDetector, ScriptedOpenDetector, ScriptedVQA, picture_file
from visprog.batch import Folder
from visprog.batch.store.item import file_stem


@pytest.fixture
def site(serve, batch):
    return serve(folders=[batch.parent])


def edit_spec(batch, **fields):
    """The job is then no longer the one that was run on this machine."""
    Folder(batch).set_spec(Folder(batch).spec.model_copy(update={"token": "another", **fields}))


def test_items_come_least_confident_first(site, batch):
    assert site.get("batches") == [str(batch)]
    items = site.get("batches/items", folder="out")["items"]
    assert [item["id"] for item in items] == ["3.png", "2.png", "1.png", "broken.png"]
    assert site.get("batches/items", folder="out", offset=1, limit=2)["items"] == items[1:3]
    listing = site.get("batches/items", folder="out", answer="2")
    assert (listing["listed"], listing["total"], listing["answer"][0]) == (
        1,
        4,
        "6 cups in 3 photos, a mean of 2.",
    )
    assert listing["learnable"] and listing["auditable"] and listing["finished"] and not listing["edit"]
    assert (batch / listing["items"][0]["thumbnail"]).is_file()


def test_a_correction_is_saved_to_the_folder_and_holds_when_the_item_is_opened_again(site, batch):
    run = site.post("batches/open", folder="out", id="3.png")
    assert "nothing to save" in site.post(f"runs/{run['id']}/save", 400)["error"]
    cups = run["steps"][0]
    fixed = site.post(
        f"runs/{run['id']}/rerun", overrides={cups["name"]: {"remove": [cups["output"][0]["id"]]}}
    )
    assert site.post(f"runs/{fixed['id']}/save")["corrected"]
    row = Folder(batch).row("3.png")
    assert (row["answer"], row["original_answer"]) == ("2", "3")
    assert len(json.loads((batch / "coco.json").read_text())["annotations"]) == 1 + 2 + 2
    listing = site.get("batches/items", folder="out")
    assert (listing["corrected"], listing["items"][-1]["id"]) == (1, "3.png")
    assert site.post("batches/open", folder="out", id="3.png")["answer"] == "2"


def test_a_save_over_anothers_change_gets_409_and_a_failed_run_is_not_saved(site, batch):
    def corrected(run, **change):
        return site.post(f"runs/{run['id']}/rerun", **change)

    mine, theirs = (site.post("batches/open", folder="out", id="3.png") for _ in range(2))
    count = mine["steps"][1]["name"]
    failing = corrected(mine, program='count(find("cup")) / 0')
    assert "failed" in site.post(f"runs/{failing['id']}/save", 400)["error"]
    for value in (5, 6):  # one's own second save is not stale
        mine = corrected(mine, overrides={count: value})
        assert "Save a correction" in site.post(f"runs/{mine['id']}/accept", 400)["error"]
        site.post(f"runs/{mine['id']}/save")
    theirs = corrected(theirs, overrides={count: 9}, trace=True)
    resumed = site.post(
        "batches/open", folder="out", id="3.png", stored=theirs["trace"], version=theirs["version"]
    )
    for run, action in [(theirs, "save"), (theirs, "accept"), (theirs, "revert"), (resumed, "save")]:
        assert "someone else" in site.post(f"runs/{run['id']}/{action}", 409)["error"]
    assert Folder(batch).row("3.png")["answer"] == "6"
    assert site.post(f"runs/{mine['id']}/revert")["answer"] == "3"
    assert site.post(f"runs/{mine['id']}/unrevert")["answer"] == "6"


def test_an_evaluation_is_not_offered_and_cannot_be_changed(site, batch):
    edit_spec(batch, kind="eval")
    assert site.get("batches") == [] and not site.get("batches/items", folder="out")["editable"]
    run = site.post("batches/open", folder="out", id="3.png")
    assert "evaluation" in site.post(f"runs/{run['id']}/accept", 400)["error"]


def test_someone_elses_job_exports_nothing_outside_the_folders(site, batch):
    edit_spec(batch, export="../../published")
    run = site.post("batches/open", folder="out", id="3.png")
    assert "--folder" in site.post(f"runs/{run['id']}/accept", 403)["error"]
    assert not Folder(batch).row("3.png").get("accepted")


def test_it_says_when_the_servers_models_answer_otherwise(serve, batch):
    blind = {
        "detector": ScriptedDetector(score=0.0),
        "open_detector": ScriptedOpenDetector(logit=-9),
        "vqa": ScriptedVQA({"Is there a cup in the picture?": "no"}),
    }
    site = serve(folders=[batch.parent], backends=blind)
    run = site.post("batches/open", folder="out", id="3.png")
    assert any("The batch's answer was 3" in note for note in run["notes"])


def test_what_is_not_an_item_is_refused(site):
    assert "holds no results" in site.get("batches/items", 400, folder="photos")["error"]
    assert "no item" in site.post("batches/open", 400, folder="out", id="../../x")["error"]
    assert "broken.png" in site.post("batches/open", 400, folder="out", id="broken.png")["error"]
    assert "not an item" in site.post(f"runs/{site.ask()['id']}/save", 400)["error"]


def test_the_folder_must_be_given_but_not_its_own_photos(serve, batch):
    serve(folders=[batch.parent / "photos"]).get("batches/items", 403, folder=str(batch))
    site = serve(folders=[batch])
    assert site.post("batches/open", folder=str(batch), id="1.png")["answer"] == "1"
    edit_spec(batch)
    assert site.post("batches/open", folder=str(batch), id="1.png")["answer"] == "1"


@pytest.mark.parametrize("relative", [False, True])
def test_someone_elses_item_cannot_name_another_file_outside(site, batch, tmp_path, relative):
    private = picture_file(tmp_path / "private.png")
    edit_spec(batch)
    known = f"{private.stat().st_size}:{private.stat().st_mtime_ns}:guess"
    Folder(batch).amend("1.png", images=["../../private.png" if relative else str(private)], stamps=[known])
    site.post("batches/open", 403, folder="out", id="1.png")
    Folder(batch).amend("2.png", place="../..")
    assert "damaged" in site.post("batches/open", 400, folder="out", id="2.png")["error"]


@pytest.mark.parametrize("name", ["results.jsonl", "traces", "job.sqlite"])
def test_a_link_cannot_lead_out_of_the_folder(site, batch, tmp_path, name):
    (batch / name).symlink_to((batch / name).rename(tmp_path / name))
    site.get("batches/items", 403, folder="out")
    site.post("batches/open", 403, folder="out", id="1.png")


def test_saving_writes_through_no_link(site, batch, tmp_path):
    run = site.post("batches/open", folder="out", id="1.png")
    fixed = site.post(f"runs/{run['id']}/rerun", program='count(find("dog"))')
    (tmp_path / "elsewhere").mkdir()
    (batch / "history").symlink_to(tmp_path / "elsewhere")
    site.post(f"runs/{fixed['id']}/save", 403)
    assert not list((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("name", ["gallery/items", "gallery/items/{}.js", "traces/{}.json"])
def test_nor_through_one_among_an_items_own_files(site, batch, tmp_path, name):
    run = site.post("batches/open", folder="out", id="1.png")
    fixed = site.post(f"runs/{run['id']}/rerun", program='count(find("dog"))')
    link = batch / name.format(file_stem("1.png"))
    link.symlink_to(link.rename(tmp_path / link.name))
    site.post(f"runs/{fixed['id']}/save", 403)
    assert Folder(batch).row("1.png")["answer"] == "1" and not (batch / "history").exists()


def test_what_was_learned_is_not_read_through_a_link(site, batch, tmp_path):
    Folder(batch).write({"taught/1/concepts.safetensors": b""})
    (batch / "taught/1").symlink_to((batch / "taught/1").rename(tmp_path / "elsewhere"))
    site.post("batches/open", 403, folder="out", id="1.png")


def test_a_save_lists_no_folder_that_grows_with_the_batch(site, batch, monkeypatch):
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path).name) or scandir(path))
    run = site.post("batches/open", folder="out", id="1.png")
    fixed = site.post(f"runs/{run['id']}/rerun", program='count(find("dog"))')
    assert site.post(f"runs/{fixed['id']}/save")["corrected"]
    assert "out" in listed and not {"traces", "items", "thumbnails"} & {*listed}

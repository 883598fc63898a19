"""A folder of inputs changes between runs."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog.batch import Folder, Review, outdated


def correct(item_id, count):
    review = Review("out")
    result, _ = review.open(item_id, scripted_engine())
    review.save(item_id, result.rerun({result.trace.result: count}))


def test_a_changed_file_runs_again_and_a_touched_one_does_not(job):
    job.count("photos")
    job.photo("photos/1.png", 5)
    os.utime("photos/2.png", (0, 0))
    ended = job.count("photos")
    assert "Changed, so run again: 1.png." in ended.err and "Resumed with 2" in ended.err
    assert job.answers() == {"1.png": "5", "2.png": "2", "3.png": "3"}


def test_results_outlive_their_inputs_outside_the_totals_until_they_are_pruned(job):
    blur = partial(job.program, 'blur(find("cup"))', "photos", "--export", "public")
    job.write("photos/broken.png", "")
    assert blur().code == 3
    kept = job.contents("public") | job.contents("out/images")
    for name in os.listdir("photos"):
        os.remove(f"photos/{name}")
    assert blur().out.startswith("0 items")
    job.photo("photos/new.png", 4)
    ended = blur()
    assert ended.code == 0 and "4 objects edited in 1 photo." in ended.out and "3 results" in ended.out
    assert [row["gone"] for row in job.sheet()] == ["yes", "yes", "yes", ""]
    assert kept.items() <= (job.contents("public") | job.contents("out/images")).items()
    blur("--prune")
    assert os.listdir("public") == ["new.png"]
    for path, content in job.contents("out").items():
        assert not any(name in path.name or name.encode() in content for name in ("3-png", "broken"))


@pytest.mark.parametrize("run_between", [True, False])
def test_another_photo_under_the_name_of_one_that_is_gone_costs_no_edit(job, run_between):
    blur = partial(job.program, 'blur(find("cup"))', "photos", "--export", "public")
    blur()
    first = Path("public/1.png").read_bytes()
    os.remove("photos/1.png")
    if run_between:
        blur()
    job.photo("photos/1.png", 5)
    blur()
    assert Path("public/1.png").read_bytes() == first != Path("public/1-2.png").read_bytes()
    blur("--prune")
    assert sorted(os.listdir("public")) == ["1-2.png", "2.png", "3.png"] and not job.contents("out/history")


def test_what_is_taken_out_of_the_manifest_is_gone(job):
    job.count(job.write("m.csv", "image\nphotos/1.png\nphotos/2.png\n"))
    job.count(job.write("m.csv", "image\nphotos/2.png\n"))
    assert [item.id for item in Folder("out").items()] == ["photos/2.png"]


def test_what_a_resume_would_do_is_known_beforehand(job):
    job.count("photos")
    job.photo("photos/1.png", 5), job.photo("photos/4.png", 4), os.remove("photos/2.png")
    changes = outdated(Folder("out"))
    assert (changes.changed, changes.gone, changes.new) == (["1.png"], ["2.png"], ["4.png"])


def test_files_that_are_named_one_command_at_a_time_add_up(job):
    for name in ("1.png", "2.png", "1.png"):
        job.count(f"photos/{name}")
    assert job.answers() == {"1.png": "1", "2.png": "2"}


def test_a_manifests_rows_outlast_an_absent_drive(job):
    job.count(job.write("m.csv", "image\nphotos/1.png\n"))
    os.rename("photos", "away")
    assert job.count(job.write("m.csv", "image\nphotos/1.png\nphotos/2.png\n")).code == 3
    os.rename("away", "photos")
    assert "Resumed with 1" in job.count("m.csv").err
    assert job.answers() == {"photos/1.png": "1", "photos/2.png": "2"}


def test_a_moved_input_folder_resumes_with_its_corrections(job):
    job.count("photos")
    correct("2.png", 7)
    shutil.copytree("photos", "elsewhere", copy_function=shutil.copy)
    shutil.rmtree("photos")
    job.photo("elsewhere/4.png", 4)
    ended = job.count("elsewhere")
    assert "has moved" in ended.err and "Resumed with 3" in ended.err
    assert job.answers() == {"1.png": "1", "2.png": "7", "3.png": "3", "4.png": "4"}
    assert all(os.path.isfile(row["images"][0]) for row in job.rows())
    assert job.json("coco.json")["images"][0]["file_name"] == "1.png"


def test_a_correction_is_set_aside_aloud_and_returns_with_its_file(job):
    job.count("photos")
    correct("2.png", 7)
    job.photo("photos/2.png", 5)
    assert "review of 2.png no longer applies" in job.count("photos", "--quiet").err
    assert job.answers()["2.png"] == "5"
    job.photo("photos/2.png", 2)
    assert "2.png is back" in job.count("photos").err
    assert (job.answers()["2.png"], Folder("out").trace("2.png").answer) == ("7", "7")
    assert Review("out").revert("2.png")["answer"] == "2"

"""A folder of inputs changes between runs."""

import os
import shutil
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog.batch import Folder, Review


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


def test_a_removed_file_leaves_every_output_and_the_exit_code(job):
    job.write("photos/broken.png", "")
    assert job.program('blur(find("cup"))', "photos").code == 3
    for name in ("broken.png", "3.png"):
        os.remove(f"photos/{name}")
    ended = job.program('blur(find("cup"))', "photos")
    assert ended.code == 0 and ended.out.startswith("2 items")
    for path, content in job.contents("out").items():
        assert not any(name in path.name or name.encode() in content for name in ("3-png", "broken"))


def test_what_is_excluded_or_taken_out_of_the_manifest_leaves(job):
    job.count("photos")
    job.count("photos", "--exclude", "2.*")
    assert job.answers().keys() == {"1.png", "3.png"}
    job.count(job.write("m.csv", "image\nphotos/1.png\nphotos/2.png\n"), out="listed")
    job.count(job.write("m.csv", "image\nphotos/2.png\n"), out="listed")
    assert job.answers("listed") == {"photos/2.png": "2"}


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


@pytest.mark.parametrize("changed", [True, False], ids=["changed", "removed"])
def test_a_correction_is_set_aside_aloud_and_returns_with_its_file(job, changed):
    job.count("photos")
    correct("2.png", 7)
    job.photo("photos/2.png", 5) if changed else os.remove("photos/2.png")
    assert "review of 2.png no longer applies" in job.count("photos", "--quiet").err
    assert job.answers().get("2.png") == ("5" if changed else None)
    job.photo("photos/2.png", 2)
    assert "2.png is back" in job.count("photos").err
    assert (job.answers()["2.png"], Folder("out").trace("2.png").answer) == ("7", "7")
    assert Review("out").revert("2.png")["answer"] == "2"
    assert not list(Path("out/set-aside").iterdir())

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ALL = {"1.png": "1", "2.png": "2", "3.png": "3"}
QUESTION = "How many cups are there?"


def test_a_question_is_planned_once_and_run_over_a_folder(job):
    ended = job.run(QUESTION, "photos")
    answer = "6 cups in 3 photos, a mean of 2.\nThe most, 3, in 3.png.\nThe fewest, 1, in 1.png.\n"
    assert (ended.code, ended.out) == (0, f"3 items: 3 ok, 0 unsure, 0 failed\n{answer}out/index.html\n")
    assert job.answers() == ALL
    assert job.loads.count("llm") == job.loads.count("detector") == 1
    assert Path("out/program.txt").read_text() == 'count(find("cup"))\n'
    assert {"id", "status", "answer", "confidence", "seconds", "error"} <= job.rows()[0].keys()


def test_a_program_needs_no_planner(job):
    assert job.count("photos").code == 0
    assert job.answers() == ALL
    assert "llm" not in job.loads


def test_the_progress_bar_gives_the_time_left_unless_quiet(job):
    assert "<00:00" in job.count("photos").err.partition("3/3")[2]
    assert job.count("photos", "--quiet", out="quiet").err == ""


@pytest.mark.parametrize(
    ("inputs", "ids"),
    [
        (["photos"], "1.png 2.png 3.png deep/4.PNG"),
        (["photos/"], "1.png 2.png 3.png deep/4.PNG"),
        (["photos/*.png"], "1.png 2.png 3.png"),
        (["photos/[12].png"], "1.png 2.png"),
        (["photos/**/4.*"], "deep/4.PNG"),
        (["photos/**.png"], "1.png 2.png 3.png"),
        (["photos/**"], "1.png 2.png 3.png deep/4.PNG"),
        (["other [2020]/*.png"], "1.png"),
        (["photos/3.png", "photos/1.png"], "3.png 1.png"),
        (["photos/2.png", "photos", "./photos/*.png"], "2.png 1.png 3.png deep/4.PNG"),
        (["photos/1.png", "other [2020]"], "photos/1.png other_[2020]/1.png"),
    ],
)
def test_folders_globs_and_files_give_each_image_once(job, inputs, ids):
    shutil.copy(job.photo("other [2020]/1.png", 1), job.write("photos/deep/4.PNG", ""))
    job.write("photos/._1.png", "a Mac's resource fork")
    job.write("photos/notes.txt", "not an image")
    os.symlink("..", "photos/deep/loop")
    assert job.count(*inputs).code == 0
    assert [name.replace(" ", "_") for name in job.answers()] == ids.split()


def test_names_that_differ_only_in_odd_characters_stay_apart(job):
    names = ["a b.png", "a-b.png", "A b.png", "кот.png", "猫.png", "x" * 200 + ".png", "two\nlines.png"]
    for cups, name in enumerate(names):
        job.photo(f"odd/{name}", cups)
    for byte in b"\xe8\xe9":  # as an old archive spells è and é
        shutil.copy("photos/1.png", b"odd/caf%c.png" % byte)
    assert job.count("odd").code == job.count("odd").code == 0
    legacy = {"caf\\udce8.png": "1", "caf\\udce9.png": "1"}
    assert job.answers() == {name: str(cups) for cups, name in enumerate(names)} | legacy
    assert len({path.name.lower() for path in Path("out/traces").iterdir()}) == 9


def test_the_results_of_this_and_other_runs_are_not_inputs(job):
    for out in ("photos/first", "photos/second", "photos/second"):
        assert job.program('blur(find("cup"))', "photos", "photos/**/*.png", out=out).code == 0
        assert job.answers(out).keys() == ALL.keys()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([QUESTION], "Give the images"),
        (["photos"], "Give a question"),
        ([QUESTION, "photos", "--program", "count.vp"], "not both"),
        ([QUESTION, "fotos"], "no file or folder fotos"),
        (["fotos", "--program", "count.vp"], "no file or folder fotos"),
        (["My fotos", "--program", "count.vp"], "no file or folder My fotos"),
        (["lisst.csv"], "lisst.csv"),
        (["How", "many", "cups", "photos"], "put the question in quotes"),
        ([QUESTION, "photos/*.jpg"], "Nothing matches photos/*.jpg"),
        ([QUESTION, "empty"], "Found no images in empty"),
        (["photos", "--program", "wrong.vp"], "Did you mean count"),
        (["photos", "--program", "pair.vp"], "columns left and right"),
        ([QUESTION, "photos", "--workers", "2"], "Add --engine ray"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_written(job, arguments, cause):
    os.mkdir("empty")
    job.write("wrong.vp", 'cuont(find("cup"))')
    job.write("pair.vp", 'count(find("cup", left))')
    ended = job.run(*arguments)
    assert (ended.code, ended.out) == (2, "")
    assert cause in ended.err
    assert not os.path.exists("out") and not job.loads


@pytest.mark.parametrize("out", ["photos", ".", "link", "mine", "count.vp"])
def test_a_folder_with_the_users_files_is_not_taken_for_output(job, out):
    os.symlink("photos", "link")
    job.write("mine/index.html", "my page")
    before = job.contents(".")
    assert job.program('blur(find("cup"))', "photos", out=out).code == 2
    os.remove("program.vp")
    assert job.contents(".") == before


def test_a_bad_file_is_a_row_with_an_error_and_the_rest_go_on(job):
    job.write("photos/0 empty.jpg", "")
    job.write("photos/2 cut.png", Path("photos/2.png").read_bytes()[:80])
    job.write("photos/2 page.jpg", "<html>Not found</html>")
    os.symlink("gone.png", "photos/4 link.png")
    ended = job.count("photos")
    assert (ended.code, ended.out.split("\n")[0]) == (3, "7 items: 3 ok, 0 unsure, 4 failed")
    assert "4 failed. The first, 0 empty.jpg" in ended.err
    failed = [row for row in job.rows() if row["status"] == "error"]
    assert all(row["id"] in row["error"] for row in failed)
    assert job.answers() == ALL | {row["id"]: None for row in failed}
    assert job.count("photos").code == 3


def test_a_module_that_raises_fails_only_its_item(job, monkeypatch):
    monkeypatch.setenv("MISHAP", "raise 2.png")
    assert job.program('count(find("cup", mishap(image)))', "photos").code == 3
    assert job.answers() == ALL | {"2.png": None}
    assert "ZeroDivisionError" in job.rows()[1]["error"]


def test_an_unsure_item_is_not_a_failure(job):
    ended = job.program('query("color", find("dog"))', "photos")
    assert (ended.code, ended.out.split("\n")[0]) == (0, "3 items: 0 ok, 3 unsure, 0 failed")


def test_what_a_module_prints_is_not_part_of_the_result(job, monkeypatch):
    monkeypatch.setenv("MISHAP", "print 2.png")
    ended = job.program('count(find("cup", mishap(image)))', "photos")
    assert "chatter" in ended.err and "chatter" not in ended.out


def test_a_question_that_is_not_about_an_image_is_refused_once(job):
    job.replies({"Who are you?": "decline()"})
    ended = job.run("Who are you?", "photos")
    assert ended.code == 2 and "not a question about the image" in ended.err


def test_a_question_with_a_point_in_its_last_word_is_no_path(job):
    question = "Count the cups taller than 7.5cm"
    assert job.run(question, "photos").code == 0 and job.rows()[0]["question"] == question


def test_a_dash_does_not_wait_on_a_terminal(job):
    keyboard, terminal = os.openpty()
    with open(keyboard), open(terminal) as stdin:
        command = [sys.executable, "-m", "visprog", "batch", "--program", "count.vp", "-", "--out", "out"]
        ended = subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2 and "Pipe one in" in ended.stderr

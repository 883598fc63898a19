import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import visprog, visprog_process

from visprog.batch import Folder

RISKY = 'count(find("cup", mishap(image)))'


@pytest.mark.parametrize(("action", "code"), [("kill", -signal.SIGKILL), ("interrupt", 130)])
def test_a_stopped_run_resumes_with_no_row_lost_or_doubled(job, action, code):
    expected = job.photos(9)
    process = job.start("--program", job.write("program.vp", RISKY), "photos", MISHAP=f"{action} 6.png")
    process.communicate(timeout=120)
    before = job.rows()
    assert (process.returncode, len(before)) == (code, 5)
    ended = job.program(RISKY, "photos")
    assert ended.code == 0 and "Resumed with 5 already done" in ended.err
    assert job.answers() == expected
    assert job.rows()[:5] == before
    assert {name: Folder("out").trace(name).answer for name in expected} == expected


@pytest.mark.parametrize("cut", [1, 2, 100])
def test_what_a_kill_left_half_written_is_cleared_away(job, cut):
    job.count("photos")
    os.truncate("out/results.jsonl", os.path.getsize("out/results.jsonl") - cut)
    part = job.write("out/traces/.0123456789ab.part.json", "{")
    assert len(list(Folder("out").rows())) == 3
    assert job.count("photos").code == 0
    assert job.answers() == job.photos(3)
    assert not os.path.exists(part)


@pytest.mark.parametrize("room", [2_000, 100_000])
def test_after_a_full_disk_the_same_command_resumes(job, room):
    """The system's limit on a file's size cuts a write short as a full disk does."""
    expected = {f"{n:01000}": str(n % 3 + 1) for n in range(50)}
    job.write("m.csv", "id,image\n" + "".join(f"{name},photos/{n}.png\n" for name, n in expected.items()))
    ended = visprog_process(
        *("batch", "--program", "count.vp", "m.csv", "--out", "out"),
        python=["-B"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert ended.code == 1 and "Traceback" not in ended.err
    assert "Error: Cannot write " in ended.err and "the disk is full" in ended.err
    assert job.count("m.csv").code == 0
    assert job.answers() == expected
    assert not list(Path("out").rglob("*.part*"))


def test_a_second_run_on_the_folder_is_refused_until_the_first_is_gone(job):
    first = job.start("--program", job.write("program.vp", RISKY), "photos", MISHAP="wait 2.png")
    assert "waiting\n" in first.stderr  # which reads lines until that one comes
    second = job.program(RISKY, "photos")
    assert second.code == 2 and "Another run is writing to out" in second.err
    assert job.answers() == {"1.png": "1"}
    first.kill()
    first.wait()
    assert job.program(RISKY, "photos").code == 0
    assert job.answers() == job.photos(3)


@pytest.mark.parametrize(
    ("arguments", "difference"),
    [
        (["--program", "spoons.vp", "photos"], "program"),
        (["How many cups are there?", "photos"], "question"),
        (["--program", "count.vp", "others"], "input folder"),
        (["--program", "count.vp", "photos", "--model", "detector=scripted:larger"], "detector model"),
        (["--program", "count.vp", "photos", "--min-confidence", "0.5"], "minimum confidence"),
    ],
)
def test_resuming_another_job_is_refused(job, arguments, difference):
    job.count("photos")
    job.write("spoons.vp", 'count(find("spoon"))')
    job.photo("others/1.png", 5)
    before = job.contents("out")
    ended = job.run(*arguments)
    assert ended.code == 2 and f"it was run with a different {difference}." in ended.err
    assert job.contents("out") == before


def test_an_id_cannot_pass_to_another_image(job):
    job.count(job.write("m.csv", "id,image\na,photos/1.png\n"))
    ended = job.count(job.write("m.csv", "id,image\na,photos/2.png\n"))
    assert ended.code == 2 and "the id a had another image" in ended.err


def test_a_programs_layout_and_the_batch_size_may_change(job):
    job.count("photos")
    ended = job.program("# Cups\ncount( find('cup') )\n", "./photos/", "--batch-size", 2)
    assert ended.code == 0 and "Resumed with 3" in ended.err


def test_new_images_run_with_the_stored_plan(job):
    job.run("How many cups?", "photos", "--no-cache")
    job.replies({"How many cups?": 'count(find("dog"))'})
    expected = job.photos(5)
    assert job.run("How many cups?", "photos", "--no-cache").code == 0
    assert job.answers() == expected
    assert job.loads.count("llm") == 1


def test_failed_items_run_again_only_when_asked(job, monkeypatch):
    monkeypatch.setenv("MISHAP", "raise 2.png")
    job.program(RISKY, "photos")
    assert job.program(RISKY, "photos").code == 3
    assert job.program(RISKY, "photos", "--retry-failed").code == 0
    assert job.answers() == job.photos(3)


def test_a_resume_leaves_an_edited_program_file_alone(job):
    job.run("How many cups?", "photos")
    job.write("out/program.txt", 'count(find("spoon"))')
    expected = job.photos(4)
    ended = job.run("How many cups?", "photos", "--quiet")
    assert "out/program.txt was edited" in ended.err and job.answers() == expected
    assert Path("out/program.txt").read_text() == 'count(find("spoon"))'
    assert "spoon" not in Path("out/index.html").read_text()


def test_a_job_that_finished_no_item_gives_way_to_another(job):
    ended = job.count("photos", "--model", "detector=broken")
    assert ended.code == 1 and "The detector could not load" in ended.err
    assert "The detector could not load" in job.run().err
    assert job.count("photos").code == 0
    assert job.answers() == job.photos(3)


def test_the_outputs_are_made_again_from_the_record_and_a_damaged_record_is_named(job):
    job.count("photos")
    job.write("out/results.jsonl", "{\n")
    os.truncate(Path("out", Folder("out").item("2.png").trace), 0)  # as a power cut can
    assert "Resumed with 2" in job.count("photos").err and job.answers() == job.photos(3)
    job.write("out/job.sqlite", "not a database")
    ended = job.count("photos")
    assert ended.code == 2 and "job.sqlite is damaged" in ended.err


def test_an_evaluation_does_not_go_on_once_the_code_has_changed(job, monkeypatch):
    lines = [
        {"id": n, "question": "How many cups?", "images": [f"photos/{n}.png"], "answer": n} for n in "12"
    ]
    command = ("eval", "jsonl", job.write("q.jsonl", "\n".join(map(json.dumps, lines))), "--out", "out")
    assert visprog(*command, "--limit", 1).code == 0
    monkeypatch.setattr("visprog.evaluation.run.package_digest", lambda _: "newer")
    assert visprog(*command, "--limit", 1).code == 0  # it only writes the summary again
    assert "code has changed" in visprog(*command).err and len(job.rows()) == 1


def test_a_writer_that_dies_halfway_through_a_commit_changes_nothing(job):
    job.count("photos")
    before = Path("out/job.sqlite").read_bytes()
    statements = "PRAGMA cache_size = 1; BEGIN; UPDATE items SET value = zeroblob(100000)"
    script = f"(c := sqlite3.connect('out/job.sqlite')).executescript({statements!r}); os._exit(1)"
    subprocess.run([sys.executable, "-S", "-c", f"import os, sqlite3; {script}"], check=False)
    assert Path("out/job.sqlite").read_bytes() != before
    assert [item.answer for item in Folder("out").items()] == ["1", "2", "3"]


def test_a_record_that_stays_locked_is_named_and_not_written(job, monkeypatch):
    job.count("photos")
    monkeypatch.setattr("visprog.batch.store.database._WAIT_SECONDS", 0)
    with Folder("out").transaction():
        ended = job.count("photos")
    assert ended.code == 1 and "Cannot lock out/job.sqlite" in ended.err

import os
import subprocess
import sys
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog import Correction, InputError, load_trace
from visprog.batch import Folder, Review, Spec, Stale, review, run_batch

SHOW = Folder.show


@pytest.fixture
def batch(job):
    job.count("photos")
    return Review("out")


def without_a_cup(batch, item_id="3.png", **settings):
    result, version = batch.open(item_id, scripted_engine(settings=settings))
    step = result.steps[0]
    return result.rerun({step["name"]: Correction(remove=[step["output"][0]["id"]])}), version


def test_an_item_is_accepted_in_every_output_and_goes_last(job, batch):
    first = batch.rows()[0]
    batch.accept(first["id"], first["version"])
    assert batch.rows()[-1]["id"] == first["id"] and job.json("summary.json")["accepted"] == 1
    assert [row["id"] for row in job.sheet() if row["accepted"] == "yes"] == [first["id"]]
    assert '"accepted": true' in Path("out/index.html").read_text()


def test_a_correction_is_taken_back_to_the_byte(job, batch):
    before = job.contents("out")
    for _ in range(2):
        batch.save("3.png", *without_a_cup(batch))
    row = job.sheet()[2]
    assert (row["answer"], row["original_answer"], row["program_changed"]) == ("1", "3", "")
    assert (job.rows()[2]["original_value"], job.json("summary.json")["answers"][0]["total"]) == (3, 4)
    batch.revert("3.png")
    after = job.contents("out")
    differing = {path.name for path in before if before[path] != after[path]}
    assert differing == {"results.jsonl", "job.sqlite"}  # which say that it was taken back
    with pytest.raises(InputError, match="no correction"):
        batch.revert("3.png")


def test_taking_back_can_be_undone(job, batch):
    batch.save("3.png", *without_a_cup(batch))
    assert batch.revert("3.png")["taken_back"] and job.answers()["3.png"] == "3"
    assert batch.unrevert("3.png")["corrected"] and job.answers()["3.png"] == "2"
    assert load_trace(Path("out", job.rows()[2]["trace"])).answer == "2"
    with pytest.raises(InputError, match="No correction"):
        batch.unrevert("3.png")


def test_saving_a_run_whose_corrections_were_undone_takes_them_back(batch):
    batch.save("3.png", *without_a_cup(batch))
    result, version = batch.open("3.png", scripted_engine())
    row = batch.save("3.png", result.undo(), version)
    assert (row["answer"], row.get("corrected")) == ("3", None)


def test_the_second_of_two_people_is_refused(job, batch):
    first, second = without_a_cup(batch), without_a_cup(Review("out"))
    saved = batch.save("3.png", *first)
    for change in (lambda: batch.save("3.png", *second), lambda: batch.accept("3.png", second[1])):
        with pytest.raises(Stale, match="someone else"):
            change()
    assert job.rows()[2]["reviewed"] == saved["reviewed"]
    assert batch.accept("3.png", saved["version"])["accepted"]


def test_a_count_set_by_hand_keeps_its_boxes(job, batch):
    for count in (7, 8):
        result, _ = batch.open("3.png", scripted_engine())
        row = batch.save("3.png", result.rerun({result.trace.result: count}))
        assert (row["value"], row["set_by_hand"], len(job.json("coco.json")["annotations"])) == (
            count,
            True,
            6,
        )


def test_a_changed_program_is_marked_and_a_failing_one_refused(job, batch):
    result, _ = batch.open("3.png", scripted_engine())
    with pytest.raises(InputError, match="This run failed"):
        batch.save("3.png", result.rerun(program='1 / count(find("dog"))'))
    batch.save("3.png", result.rerun(program='count(find("dog"))'))
    assert [(row["answer"], row["program_changed"]) for row in job.sheet()] == [
        ("1", ""),
        ("2", ""),
        ("0", "yes"),
    ]


@pytest.mark.parametrize(("of_batch", "of_engine", "status"), [(1, 0, "unsure"), (0, 1, "ok")])
def test_the_batchs_minimum_confidence_holds_on_a_save(job, of_batch, of_engine, status):
    job.count("photos", "--min-confidence", of_batch)
    batch = Review("out")
    result, _ = batch.open("3.png", scripted_engine(settings={"min_confidence": of_engine}))
    assert batch.save("3.png", result.rerun(program='count(find("cup")) + 1'))["status"] == status


def test_a_photo_that_changed_takes_no_correction(job, batch):
    fixed = without_a_cup(batch)
    job.photo("photos/3.png", 5)
    with pytest.raises(InputError, match="has changed since the batch ran"):
        batch.save("3.png", *fixed)


def test_a_failed_item_or_an_evaluation_cannot_be_accepted(job):
    job.count(job.write("photos/broken.png", ""))
    with pytest.raises(InputError, match="no answer to accept"):
        Review("out").accept("broken.png")
    Folder("scores").set_spec(Spec(kind="eval"))
    with pytest.raises(InputError, match="is an evaluation"):
        Review("scores")


@pytest.fixture
def large(job, batch, monkeypatch):
    """A folder whose outputs are not written at once."""
    monkeypatch.setattr(review, "_AT_ONCE", 1)
    monkeypatch.setattr(review, "_PAUSE_SECONDS", 3600)
    yield batch
    batch.flush()


def test_in_a_large_folder_a_save_reads_no_other_item(job, large, monkeypatch):
    before, fixed = Path("out/results.jsonl").read_bytes(), without_a_cup(large)
    with monkeypatch.context() as patch:
        patch.delattr(Folder, "items")
        large.save("3.png", *fixed)
    assert Path("out/results.jsonl").read_bytes() == before
    assert [item.answer for item in Folder("out").items()] == ["1", "2", "2"]
    large.flush()
    assert job.answers()["3.png"] == job.sheet()[2]["answer"] == "2"


def test_a_resume_shows_a_change_that_the_outputs_lacked(job, large):
    large.save("3.png", *without_a_cup(large))
    job.count("photos/1.png")
    assert job.answers()["3.png"] == "2"


def test_a_process_that_ends_writes_a_large_folders_outputs_first(job, batch):
    script = "import visprog.batch.review as r; r._AT_ONCE = 1; r.Review('out').accept('2.png')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert job.sheet()[1]["accepted"] == "yes"


def test_a_power_cut_loses_no_committed_review(job, batch, monkeypatch):
    """Here the cut empties every file that was written and not synced."""
    synced, fsync, before = set(), os.fsync, job.contents("out")
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino) or fsync(file))
    monkeypatch.setattr(Folder, "show", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        batch.save("3.png", *without_a_cup(batch))
    for path, content in job.contents("out").items():
        if content != before.get(path) and path.stat().st_ino not in synced and path.name != "job.sqlite":
            path.write_bytes(b"")
    with Folder("out").transaction() as database:
        assert database.execute("PRAGMA synchronous").fetchone() == (3,)
    assert Folder("out").trace("3.png").answer == "2"
    monkeypatch.setattr(Folder, "show", SHOW)
    assert (
        Review("out").revert("3.png")["answer"]
        == load_trace(Path("out", job.rows()[2]["trace"])).answer
        == "3"
    )


def test_an_item_can_be_reviewed_while_the_batch_runs(job):
    def accept(done, total):
        Review("out").accept(f"{done}.png")
        return done == 2

    tally = run_batch(scripted_engine(), ["photos"], "out", program='count(find("cup"))', on_item=accept)
    assert (
        tally.stopped
        and not Folder("out").finished
        and "has not finished" in job.json("summary.json")["warnings"][0]
    )
    assert not run_batch(scripted_engine(), [], "out").stopped and Folder("out").finished
    assert [row["accepted"] for row in job.sheet()] == ["yes", "yes", ""]

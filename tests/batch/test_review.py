import subprocess
import sys
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog import Correction, InputError
from visprog.batch import Folder, Review, Stale, open_job, version_of
from visprog.batch.output import folder, writer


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
    batch.accept(first["id"], version_of(first))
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
    assert [path.name for path in before if before[path] != after[path]] == ["results.jsonl"]
    with pytest.raises(InputError, match="no correction"):
        batch.revert("3.png")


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
    assert job.rows()[2] == saved
    assert batch.accept("3.png", version_of(saved))["accepted"]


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
    with open_job("scores", "eval", {}), pytest.raises(InputError, match="is an evaluation"):
        Review("scores")


@pytest.fixture
def large(job, batch, monkeypatch):
    row = job.rows()[0]
    with open("out/results.jsonl", "ab") as lines:
        lines.writelines(folder.row_line(row | {"id": f"copy {n}"}) for n in range(1000))
    monkeypatch.setattr(writer, "_PAUSE_SECONDS", 3600)
    yield batch
    writer.writer_of(batch.folder).cancel()


def test_in_a_large_folder_a_save_touches_no_other_row(job, large, monkeypatch):
    before, parsed, parse = Path("out/results.jsonl").read_bytes(), set(), folder.parse_row
    with monkeypatch.context() as patch:
        patch.setattr(folder, "parse_row", lambda line, where: parsed.add(line[:13]) or parse(line, where))
        large.save("3.png", *without_a_cup(large))
    assert parsed == {b'{"id": "3.png'} and Path("out/results.jsonl").read_bytes() == before
    assert [row["answer"] for row in Folder("out").rows()][:3] == ["1", "2", "2"]
    large.flush()
    assert job.answers()["3.png"] == job.sheet()[2]["answer"] == "2" and not job.contents("out/changes")


def test_a_change_made_while_the_rows_are_rewritten_is_kept(large):
    large.accept("1.png")

    def meanwhile(row):
        if row["id"] == "3.png":
            large.accept("1.png", accepted=False)
            large.accept("2.png")
        return row

    large.folder.rewrite(meanwhile)
    assert [row["id"] for row in Folder("out").rows() if row.get("accepted")] == ["2.png"]


def test_a_resume_keeps_a_change_that_was_not_folded_in(job, large):
    large.save("3.png", *without_a_cup(large))
    job.count("photos/1.png")
    assert job.answers()["3.png"] == "2"


def test_a_process_that_ends_writes_a_large_folders_outputs_first(job, large):
    script = "from visprog.batch import Review; Review('out').accept('2.png')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert job.sheet()[1]["accepted"] == "yes"

"""One item never stops the job, and what does stop it loses nothing."""

import json
import os
import signal
import threading

import pytest

from scripted import ScriptedDetector, ScriptedVQA, scripted_engine
from visprog import BackendError, Image, VisprogError, module
from visprog.batch import run_batch
from visprog.batch.task import ProgramTask
from visprog.errors import Declined

RISKY = 'count(find("cup", mishap(image)))'


def finish(job, *arguments, **variables):
    process = job.start("--program", job.write("program.vp", RISKY), *arguments, **variables)
    _, err = process.communicate(timeout=300)
    return process.returncode, err


def test_an_image_that_crashes_the_process_is_named_failed_and_passed(job):
    code, err = finish(job, "photos", "--retry-failed", MISHAP="crash 2.png", ALWAYS="1")
    assert code == 3 and "2.png crashed the process (Abort" in err and "Traceback" not in err
    assert job.answers() == {"1.png": "1", "2.png": None, "3.png": "3"}
    assert job.program(RISKY, "photos").code == 3
    assert job.program(RISKY, "photos", "--retry-failed").code == 0


def test_so_is_one_that_hangs_it_in_native_code(job):
    code, err = finish(job, "photos", MISHAP="hang 2.png", ALWAYS="1", VISPROG_STEP_TIMEOUT="1")
    assert code == 3 and "2.png hung the process" in err
    assert job.answers() == {"1.png": "1", "2.png": None, "3.png": "3"}


def test_one_that_has_the_process_killed_is_passed_on_the_resume(job):
    first, err = finish(job, "photos", MISHAP="kill 2.png", ALWAYS="1")
    assert first == -signal.SIGKILL and "2.png" in err
    assert finish(job, "photos", MISHAP="kill 2.png", ALWAYS="1")[0] == 3
    assert job.answers() == {"1.png": "1", "2.png": None, "3.png": "3"}


def test_when_every_item_crashes_the_run_stops(job):
    job.photos(7)
    job.count("photos/1.png")
    failed = {f"{n}.png": "crashed the process" for n in range(2, 8)}
    job.write("out/.visprog.running", json.dumps({"failed": failed}))
    ended = job.count("photos")
    assert ended.code == 1 and "5 items in a row crashed" in ended.err and len(job.rows()) == 6


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_stop_still_writes_the_outputs(job, number):
    inherited = signal.signal(number, signal.SIG_DFL)  # under nohup, the batch would rightly ignore a hang-up
    process = job.start("--program", job.write("program.vp", RISKY), "photos", MISHAP="wait 2.png")
    signal.signal(number, inherited)
    assert "waiting\n" in process.stderr
    process.send_signal(number)
    assert process.wait(120) == 128 + number
    assert [row["id"] for row in job.sheet()] == ["1.png"] and os.path.exists("out/index.html")


def test_a_missing_extra_fails_its_own_question_until_it_is_installed(job, monkeypatch):
    job.photos(7)
    job.replies({"How many cups?": 'count(find("cup"))', "Count the cups.": RISKY})
    rows = [f"{n},photos/{n}.png,{'How many cups?' if n == 7 else 'Count the cups.'}\n" for n in range(1, 8)]
    manifest = job.write("m.csv", "id,image,question\n" + "".join(rows))
    with monkeypatch.context() as patch:
        patch.setenv("MISHAP", "extra *")
        patch.setenv("ALWAYS", "1")
        ended = job.run(manifest)
        assert ended.code == 3 and 'pip install ".[ocr]"' in ended.err and job.answers()["7"] == "7"
        assert job.program(RISKY, "photos", out="all").code == 1  # no item could ever succeed
    assert job.run(manifest).code == 0


def test_a_drive_that_drops_out_stops_the_run_and_fails_no_item(job):
    expected = job.photos(9)

    @module(cache=False)
    def unplug(image: Image) -> Image:
        if image.name == "2.png":
            os.rename("photos", "away")
            os.mkdir("photos")
        return image

    engine, program = scripted_engine(modules=[unplug]), 'count(find("cup", unplug(image)))'
    with pytest.raises(VisprogError, match="photos is gone"):
        run_batch(engine, ["photos"], "out", program=program, batch_size=1)
    assert {row["status"] for row in job.rows()} == {"ok"}
    os.replace("away", "photos")
    run_batch(engine, ["photos"], "out", program=program)
    assert job.answers() == expected


def test_an_unexpected_fault_on_one_item_fails_that_item(job, monkeypatch):
    solve = ProgramTask.solve
    monkeypatch.setattr(
        ProgramTask, "solve", lambda t, item, i: 1 / 0 if item.id == "2.png" else solve(t, item, i)
    )
    assert job.count("photos").code == 3
    assert "ZeroDivisionError" in job.rows()[1]["error"] and job.answers()["3.png"] == "3"


def test_in_python_a_model_that_is_stuck_fails_its_item_and_stops_the_run(job):
    released = threading.Event()

    class Detector(ScriptedDetector):
        def detect(self, images, phrases=()):
            if images[0].name == "2.png":
                released.wait(60)
            return super().detect(images, phrases)

    engine = scripted_engine(settings={"step_timeout": 2}, detector=Detector())
    try:
        with pytest.raises(BackendError, match=r"stuck on 2\.png"):
            run_batch(engine, ["photos"], "out", program='count(find("cup"))', batch_size=1)
    finally:
        released.set()
    assert job.answers() == {"1.png": "1", "2.png": None}


def test_photos_that_an_endpoint_declines_fail_alone(job):
    class Prudish(ScriptedVQA):
        def answer(self, queries, *rest):
            if any(query.image.name != "7.png" for query in queries):
                raise Declined("The endpoint declined it.")
            return super().answer(queries, *rest)

    job.photos(7)
    engine = scripted_engine(vqa=Prudish({"Is it lit?": "yes"}))
    for _ in range(2):
        tally = run_batch(engine, ["photos"], "out", program='ask(image, "Is it lit?")', progress=False)
        assert (tally.failed, tally.ok) == (6, 1) and "declined" in job.rows()[0]["error"]

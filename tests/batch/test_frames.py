"""A batch over video: its rows, their reuse, and its spans."""

import os

import pytest

from scripted import ScriptedDetector, picture, scripted_engine
from visprog.batch import Review, run_batch

pytest.importorskip("av")
from camera_files import video_file

BUS = [("bus", (16, 16, 80, 80))]


@pytest.fixture
def clip(job):
    """A bus stands in view at 2, 3 and 4 seconds."""
    video_file("clips/road.mp4", [picture(BUS if 2 <= n <= 4 else [], (128, 96)) for n in range(7)], rate=1)


def test_still_frames_share_an_answer_and_the_summary_gives_the_span(job, clip):
    detector = ScriptedDetector()
    engine = scripted_engine(settings={"cache": False}, detector=detector)
    run_batch(engine, ["clips"], "out", program='exists(find("bus"))', batch_size=2)
    rows = job.rows()
    assert [(row["time"], row["value"]) for row in rows] == [(n, 2 <= n <= 4) for n in range(7)]
    assert [row["time"] for row in rows if "reused" not in row] == [0, 2, 5]
    assert len({image.name for image in detector.calls}) == 3
    assert rows[4]["reused"] == rows[2]["id"] and "barely differs from the one at 0:02" in rows[4]["notes"][0]
    assert job.json("summary.json")["text"] == ["road.mp4: a bus from 0:02 to 0:04."]
    assert [image["time"] for image in job.json("coco.json")["images"]] == list(range(7))


def test_a_damaged_clip_fails_alone_and_another_rate_replaces_the_frames(job, clip):
    job.write("clips/broken.mp4", "not a video")
    assert job.count("clips").out.startswith("8 items: 7 ok, 0 unsure, 1 failed")
    job.count("clips", "--fps", 0.5)
    assert [row["time"] for row in job.rows() if row["status"] == "ok"] == [0, 2, 4, 6]


def test_every_frame_gets_its_own_edit(job, clip):
    job.program('blur(find("bus"))', "clips", "--export", "public")
    assert not any("reused" in row for row in job.rows())
    assert sorted(os.listdir("public")) == [f"road-000{n}.000s.jpg" for n in range(7)]


def test_one_frame_is_corrected_alone(job, clip):
    job.program('exists(find("bus"))', "clips")
    review, frame = Review("out"), job.rows()[3]["id"]
    result, version = review.open(frame, scripted_engine())
    assert "reused" not in review.save(frame, result.rerun({result.trace.result: False}), version)
    assert job.json("summary.json")["text"] == ["road.mp4: a bus at 0:02 and at 0:04."]

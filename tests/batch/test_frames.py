"""A batch over video: its rows, their reuse, and its spans."""

import os

import pytest

from scripted import ScriptedDetector, blobs, picture, scripted_engine
from visprog import Image
from visprog.batch import Review, run_batch

pytest.importorskip("av")
from camera_files import video_file
from clips import clip_file, frames_of, walker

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
    images = job.json("coco.json")["images"]
    assert [(image["video"], image["time"]) for image in images] == [("road.mp4", n) for n in range(7)]
    assert [len(blobs(Image.open(image["file_name"]))) > 0 for image in images] == [
        row["value"] for row in rows
    ]


def test_a_damaged_clip_fails_alone_and_the_rate_is_the_jobs(job, clip):
    job.write("clips/broken.mp4", "not a video")
    for rate in (["--fps", 0.5], []):
        assert job.count("clips", *rate).out.startswith("5 items: 4 ok, 0 unsure, 1 failed")
    assert "a different --fps" in job.count("clips", "--fps", 1).err
    assert [row["time"] for row in job.rows() if row["status"] == "ok"] == [0, 2, 4, 6]


def test_every_frame_gets_its_own_edit(job, clip):
    job.program('blur(find("bus"))', "clips", "--export", "public", "--per", "frame")
    assert not any("reused" in row for row in job.rows())
    assert sorted(os.listdir("public")) == [f"road-000{n}.000s.jpg" for n in range(7)]


def test_one_frame_is_corrected_alone(job, clip):
    job.program('exists(find("bus"))', "clips")
    review, frame = Review("out"), job.rows()[3]["id"]
    result, version = review.open(frame, scripted_engine())
    assert "reused" not in review.save(frame, result.rerun({result.trace.result: False}), version)
    assert job.json("summary.json")["text"] == ["road.mp4: a bus at 0:02 and at 0:04."]


def test_a_correction_reaches_the_frames_that_share_the_answer_and_so_does_taking_it_back(job, clip):
    job.program('exists(find("bus"))', "clips")
    review, frame = Review("out"), job.rows()[2]["id"]
    result, _ = review.open(frame, scripted_engine())
    review.save(frame, result.rerun({result.trace.result: False}))
    assert job.json("summary.json")["text"] == ["road.mp4: no bus in all 7 frames."]
    review.revert(frame)
    assert job.json("summary.json")["text"] == ["road.mp4: a bus from 0:02 to 0:04."]


def test_an_edit_gives_a_clip_and_a_count_can_be_of_the_whole_video(job):
    clip_file("walks/a.mkv", walker("cup", (10, 20), (120, 20), range(20)), frames=20)
    assert job.program('erase(find("cup"))', "walks", "--export", "public").out.startswith("1 item: 1 ok")
    frames = frames_of("public/a.mkv")
    assert len(frames) == 20 and not any(
        kind == "cup" for _, pixels in frames for kind, _ in blobs(Image(pixels))
    )
    assert job.run("--per", "video").code == 0 and "a different --per" in job.run("--per", "frame").err
    assert "1 cup in 1 file" in job.count("walks", "--per", "video", out="whole").out
    assert job.rows("whole")[0]["objects"][0]["spans"]

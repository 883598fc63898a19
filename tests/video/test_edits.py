"""An edit of a video is a video."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from camera_files import video_file
from clips import RATE, clip_file, frames_of, walker
from command_line import visprog

from scripted import PALETTE, ScriptedDetector, blobs, picture, scripted_engine
from visprog import Correction, Engine, Image, InputError, Object, Objects, Unsure, Video, module

COPY = 'tag(find("cat"))'


def showing(path, kind):
    """The numbers of the frames in which some of a thing's colour is left."""
    near = (np.abs(pixels.astype(int) - PALETTE[kind]).max(-1) < 25 for _, pixels in frames_of(path))
    return [n for n, pixels in enumerate(near) if pixels.sum() > 4]


class Blinking(ScriptedDetector):
    """Misses whatever has its left edge in one of the given ranges."""

    def __init__(self, *ranges):
        super().__init__()
        self.ranges = ranges

    def detect(self, images, phrases=()):
        results = super().detect(images, phrases)
        for found in results:
            found.scores[[any(x in each for each in self.ranges) for x in found.xyxy[:, 0]]] = 0
        return results


def test_a_cover_spans_the_gaps_in_a_track_and_outlasts_it(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("person", (10, 40), (166, 40), range(40)))
    engine = scripted_engine(detector=Blinking(range(24), range(70, 110), range(152, 200)))
    engine.run('black_out(find("person"))', path).image.save(tmp_path / "out.mp4")
    assert len(frames_of(tmp_path / "out.mp4")) == 40 and showing(tmp_path / "out.mp4", "person") == []


def test_what_shows_for_one_frame_is_hidden(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("person", (50, 40), (50, 40), [13]), frames=20)
    scripted_engine().run('black_out(find("person"))', path).image.save(tmp_path / "out.mp4")
    assert showing(path, "person") == [13] and showing(tmp_path / "out.mp4", "person") == []


def test_the_one_who_is_spared_is_the_same_throughout(tmp_path):
    growing = {n: ("dog", (120, 30, 130 + 2 * n, 40 + 2 * n)) for n in range(20)}
    path = clip_file(tmp_path / "a.mkv", growing, walker("person", (10, 40), (30, 40), range(20)), frames=20)
    program = 'BOTH = find("person") | find("dog")\nblack_out(BOTH - largest(BOTH))'
    scripted_engine().run(program, path).image.save(tmp_path / "out.mp4")
    assert (showing(tmp_path / "out.mp4", "person"), showing(tmp_path / "out.mp4", "dog")) == (
        [],
        [*range(20)],
    )


def test_one_who_appears_near_where_the_spared_one_vanished_is_hidden(tmp_path):
    first, second = (
        walker("person", (10, 40), (90, 40), range(20)),
        walker("person", (80, 50), (10, 50), range(40, 60)),
    )
    path = clip_file(tmp_path / "a.mkv", first | second, frames=60)
    program = 'ALL = find("person")\nblack_out(ALL - crossing(ALL, "gate", "right"))'
    scripted_engine().run(program, path, zones={"gate": (0.3, 0, 0.3, 1)}).image.save(tmp_path / "out.mp4")
    assert showing(tmp_path / "out.mp4", "person") == [*range(20)]


def test_a_doubtful_one_that_passes_the_spared_one_is_reported(tmp_path):
    @module
    def pets(image: Image) -> Objects:
        boxes = [mask.box for kind, mask in blobs(image) if kind == "dog"]
        return Objects.from_boxes(image, [box.scaled(1.8) for box in boxes], "dog", [0.3] * len(boxes))

    sitting = walker("person", (150, 40), (150, 40), range(20))
    path = clip_file(tmp_path / "a.mkv", sitting, walker("dog", (20, 40), (129, 40), range(20)), frames=20)
    result = scripted_engine(modules=[pets]).run('black_out(pets(image) - find("person"))', path)
    assert "spared" in result.trace.doubts[0].reason


def heads_run(path, program, found=lambda box: False, crowded=lambda box: False):
    """With a finder that gives the people whom `found` accepts, and a doubtful place for each other one."""

    @module
    def heads(image: Image) -> Objects:
        boxes = [mask.box for _, mask in blobs(image)]
        items = (
            Object(image, box) if found(box) else Object(image, box, "head", 0.04, False, doubt="No head.")
            for box in boxes
        )
        return Objects(image, tuple(items), incomplete=any(map(crowded, boxes)))

    return scripted_engine(modules=[heads]).run(program, path)


def test_two_doubtful_places_in_one_frame_are_two_doubts(tmp_path):
    people = (walker("person", (x, 40), (x + 10, 40), range(10)) for x in (20, 140))
    result = heads_run(clip_file(tmp_path / "a.mkv", *people, frames=10), "black_out(heads(image))")
    first, second = (doubt.object.id for doubt in result.trace.doubts)
    covered = result.rerun({result.trace.steps[0].name: Correction(keep=[first])})
    assert [doubt.object.id for doubt in covered.trace.doubts] == [second]


def test_an_edit_in_doubt_is_unsure_until_it_is_accepted(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("person", (20, 40), (30, 40), range(10)), frames=10)
    result = heads_run(path, "black_out(heads(image))")
    assert (result.status, result.error, len(result.drafts)) == ("unsure", result.doubt, 1)
    for name in ("image", "images", "value"):
        with pytest.raises(Unsure, match="accept"):
            getattr(result, name)
    accepted = result.accept()
    assert (accepted.status, accepted.error, accepted.images) == ("ok", None, result.drafts)
    assert result.doubt in accepted.notes and result.status == accepted.rerun().status == "unsure"


def test_one_that_is_lost_stays_a_doubt_after_its_cover_ends(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("person", (20, 40), (59, 40), range(40)))
    result = heads_run(path, "black_out(heads(image))", found=lambda box: box.x0 < 30)
    assert ["to 0:04" in doubt.reason for doubt in result.trace.doubts] == [True]


def test_a_few_crowded_frames_are_a_doubt_with_their_seconds(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("person", (20, 40), (98, 40), range(40)))
    result = heads_run(path, "black_out(heads(image))", lambda box: True, lambda box: 60 <= box.x0 < 64)
    assert result.trace.doubts and "From 0:01.5 to 0:02.6 there may be more" in " ".join(result.notes)


def test_a_drawn_box_is_covered_throughout(tmp_path):
    path = clip_file(tmp_path / "a.mkv", walker("bus", (50, 40), (50, 40), range(5)), frames=5)
    result = scripted_engine().run('black_out(find("person"))', path)
    result = result.rerun({result.trace.steps[0].name: Correction(add=[(48, 38, 72, 72)])})
    result.image.save(tmp_path / "out.mp4")
    assert showing(tmp_path / "out.mp4", "bus") == [] and not any(
        t.crops for t in result.trace.tracks.values()
    )


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_a_clip_keeps_uneven_timing_its_colours_and_its_orientation(tmp_path, suffix):
    stamps, stored = [0, 1, 2, 30, 31, 55], picture([("cup", (0, 0, 60, 40))])
    path = video_file(tmp_path / "a.mov", [stored] * 6, RATE, rotation=90, stamps=stamps, tuning={"bf": "0"})
    scripted_engine().run(COPY, path).image.save(tmp_path / f"out{suffix}")
    out = Video.open(tmp_path / f"out{suffix}")
    assert out.times.tolist() == [stamp / RATE for stamp in stamps]
    assert out.duration == pytest.approx(Video.open(path).duration, abs=0.01)
    assert (
        out.array.shape == (200, 120, 3) and np.abs(out.array[180, 20] - np.array(PALETTE["cup"])).max() < 8
    )


def talking(path, codec, sound_codec):
    """Two seconds, with a tone in the second one, and a place and a make in the metadata."""
    with av.open(str(path), "w") as out:
        out.metadata.update(location="+48.8577+002.2950/", make="Acme", title="Acme")
        stream = out.add_stream(codec, 25, width=64, height=48)
        sound = out.add_stream(sound_codec, 48_000, layout="mono")
        samples = (np.sin(np.arange(96_000) / 9) * (np.arange(96_000) >= 48_000) / 2).astype(np.float32)
        for n, part in enumerate(np.split(samples, 50)):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture([], (64, 48)), format="rgb24")))
            tone = av.AudioFrame.from_ndarray(part[None], "fltp", "mono")
            tone.rate, tone.pts, tone.time_base = 48_000, 1920 * n, Fraction(1, 48_000)
            out.mux(sound.encode(tone))
        out.mux([*stream.encode(), *sound.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "sound", "parts"),
    [("a.mov", "libx264", "aac", 1), ("a.avi", "mpeg4", "pcm_s16le", 1), ("a.mts", "libx264", "ac3", 2)],
)
def test_a_clip_keeps_its_sound_in_step_and_loses_its_metadata(tmp_path, name, codec, sound, parts):
    path = talking(tmp_path / name, codec, sound)
    path.write_bytes(path.read_bytes() * parts)
    scripted_engine().run(COPY, path).image.save(tmp_path / "out.mp4")
    with av.open(str(tmp_path / "out.mp4")) as out:
        loud = [frame.time for frame in out.decode(audio=0) if np.abs(frame.to_ndarray()).mean() > 0.1]
    starts = [time for time, before in zip(loud, [-1, *loud], strict=False) if time - before > 0.5]
    assert starts == pytest.approx([1, 3][:parts], abs=0.06)
    assert len(frames_of(tmp_path / "out.mp4")) == 50 * parts
    assert not any(text in (tmp_path / "out.mp4").read_bytes() for text in (b"Acme", b"48.8577"))


def test_a_video_is_not_saved_as_a_photo(tmp_path):
    result = scripted_engine().run(COPY, clip_file(tmp_path / "a.mkv", frames=2))
    with pytest.raises(InputError, match=r"Use \.mp4"):
        result.image.save(tmp_path / "out.png")


@pytest.fixture
def here(scripted_environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip_file(tmp_path / "a.mkv", walker("person", (10, 40), (105, 40), range(10, 30)))
    return tmp_path


def test_the_command_writes_a_line_of_tracks_for_every_frame(here):
    (here / "p.vp").write_text('count(crossing(find("person"), "gate"))')
    ended = visprog("run", "p.vp", "a.mkv", "--zone", "gate=0.3,0,0.3,1", "--tracks", "t.txt", "--json")
    assert json.loads(ended.out)["objects"][0]["spans"] == [[0.9, 2.9]]
    rows = [line.split(",")[:6] for line in (here / "t.txt").read_text().split()]
    assert [int(row[0]) for row in rows] == [*range(10, 30)]
    assert rows[2] == ["12", "1", "15.0", "40.0", "20.0", "30.0"]


def test_a_hiding_edit_with_a_doubt_is_unsure_names_the_seconds_and_is_saved_only_on_request(
    here, monkeypatch
):
    monkeypatch.setenv("VISPROG_FACES", "scripted")
    clip_file(here / "a.mkv", walker("person", (10, 40), (105, 40), range(10, 30), (30, 60)))
    (here / "p.vp").write_text("blur(faces())")
    ended = visprog("run", "p.vp", "a.mkv", "-o", "out.mp4")
    assert ended.out == "unsure\n" and not (here / "out.mp4").exists()
    assert "no face. Look at 0:00.5 to 0:03.1" in ended.err
    assert "no face" in visprog("run", "p.vp", "a.mkv", "-o", "out.mp4", "--anyway").err
    assert len(frames_of(here / "out.mp4")) == 40


def test_a_stopped_search_resumes_where_it_was(here):
    path = clip_file(here / "long.mkv", walker("person", (0, 40), (180, 40), range(120)), frames=120)
    engine, seen = Engine(), []

    def stop_late(role, method, arguments):
        seen.append(method)
        if seen.count("detect") > 52:
            raise KeyboardInterrupt

    engine.models.on_call = stop_late
    with pytest.raises(KeyboardInterrupt):
        engine.run('count(find("person"))', path)
    seen.clear()
    assert engine.run('count(find("person"))', path).answer == "1"
    assert 0 < seen.count("detect") <= 11


@pytest.mark.models
def test_no_face_is_found_in_a_clip_that_the_default_models_blurred(tmp_path):
    photo = Image.open(Path(__file__).parents[2] / "examples" / "photos" / "astronaut.jpg").thumbnail(512)
    frames = [np.asarray(photo.crop((60 + 6 * n, 0, 316 + 6 * n, 256))) for n in range(6)]
    engine, path = Engine(), video_file(tmp_path / "a.mp4", frames, RATE)
    assert engine.run("count(faces())", path).answer == "1"
    engine.run("blur(faces())", path).image.save(tmp_path / "out.mp4")
    counts = [engine.run("count(faces())", pixels).answer for _, pixels in frames_of(tmp_path / "out.mp4")]
    assert counts == ["0"] * 6

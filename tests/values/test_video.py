import contextlib
from pathlib import Path

import av
import numpy as np
import pytest
from camera_files import video_file

from visprog import InputError, Video
from visprog.values.loading.video import Clip
from visprog.values.tracks import clock

RAMP = [np.full((32, 48, 3), 5 * n, np.uint8) for n in range(50)]


def number(clip, time):
    return round(clip.frame(time).mean() / 5)


B_FRAMES = {"libx264": {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1"}, "": {"bf": "2"}}
CONTAINERS = [
    *(f"{suffix} libx264" for suffix in ("mp4", "mov", "mkv", "mts", "mpg", "avi", "flv", "h264")),
    *(f"{suffix} mpeg2video" for suffix in ("mpg", "vob", "ts", "avi")),
    *(f"{suffix} mpeg4" for suffix in ("avi", "mp4", "asf")),
]
PLAIN = ["webm libvpx", "wmv wmv2", "flv flv", "mpeg mpeg1video", "y4m rawvideo", "rm rv10"]


@pytest.mark.parametrize(
    ("kind", "reordered"), [*((kind, False) for kind in CONTAINERS + PLAIN), *((k, True) for k in CONTAINERS)]
)
def test_each_time_gives_the_frame_then_on_screen_in_any_order(tmp_path, kind, reordered):
    suffix, codec = kind.split()
    tuning = B_FRAMES.get(codec, B_FRAMES[""]) if reordered else {"bf": "0"}
    path = video_file(tmp_path / f"a.{suffix}", RAMP, 25, codec, tuning=tuning)
    with contextlib.closing(Clip(str(path))) as clip:
        assert clip.times(1000) == [n / 25 for n in range(50)]
        order = [*range(50), 0, 49, 7, 8, 31, 15, 15, 39, 23, 1]
        assert [number(clip, n / 25 + 0.02) for n in order] == order
        assert clip.notes == []


@pytest.mark.parametrize("restart", [0, 9000])
@pytest.mark.parametrize(("suffix", "codec"), [("mts", "libx264"), ("mpg", "mpeg2video")])
def test_joined_recordings_are_read_end_to_end(tmp_path, suffix, codec, restart):
    first = video_file(tmp_path / f"a.{suffix}", RAMP[:25], 25, codec)
    second = video_file(tmp_path / f"b.{suffix}", RAMP[25:], 25, codec, stamps=range(restart, restart + 25))
    first.write_bytes(first.read_bytes() + second.read_bytes())
    clip = Clip(str(first))
    assert [number(clip, time) for time in [*clip.times(5), 1.6, 0.4]] == [*range(0, 50, 5), 40, 10]
    assert "2 recordings" in clip.notes[0]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_recording_that_stores_only_changes_is_sampled_as_asked(tmp_path, suffix):
    stamps = [0, 300, 630, 720, 1200, 1800]
    clip = Clip(str(video_file(tmp_path / f"a.{suffix}", RAMP[:6], 30, stamps=stamps, tuning={"bf": "0"})))
    assert [time for time in clip.times(2) if number(clip, time) == 2] == [21, 21.5, 22, 22.5, 23, 23.5]


@pytest.mark.parametrize(("suffix", "codec"), [("avi", "libx264"), ("avi", "mpeg4"), ("asf", "mpeg4")])
def test_b_frames_keep_their_times_where_a_recorder_dropped_frames(tmp_path, suffix, codec):
    kept = [n for n in range(36) if n % 10 < 6]
    tuning = B_FRAMES.get(codec, B_FRAMES[""])
    path = video_file(
        tmp_path / f"a.{suffix}", [RAMP[n] for n in kept], 25, codec, stamps=kept, tuning=tuning
    )
    clip = Clip(str(path))
    assert [number(clip, n / 25) for n in kept] == kept


def test_xvid_that_packs_two_frames_in_one_packet_is_read_in_any_order():
    clip = Clip(str(Path(__file__).parents[1] / "fixtures" / "xvid-packed.avi"))  # the start of RAMP
    order = [*range(16), *range(15, -1, -1)]
    assert [number(clip, n / 25) for n in order] == order


@pytest.mark.parametrize(
    ("primaries", "curve", "stored"),
    [  # one orange at 203 nits of white, as zimg converts it
        ("bt2020", "arib-std-b67", (149, 99, 63)),
        ("bt2020", "smpte2084", (123, 98, 75)),
        ("smpte432", "bt709", (187, 106, 70)),
    ],
)
def test_hdr_and_wide_gamut_colours_are_not_washed_out(tmp_path, primaries, curve, stored):
    tags = {"x264-params": f"colorprim={primaries}:transfer={curve}"}
    video = Video.open(video_file(tmp_path / "a.mov", [np.full((32, 48, 3), stored, np.uint8)], tuning=tags))
    video.save(tmp_path / "out.mp4")
    for shown in (video, Video.open(tmp_path / "out.mp4")):
        np.testing.assert_allclose(shown.array[9, 9].astype(int), (200, 100, 60), atol=8)


def test_the_main_track_is_read_and_not_a_preview_before_it(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        streams = [container.add_stream("libx264", 2, width=side, height=side) for side in (16, 64)]
        for stream in streams:
            for pixels in RAMP[:4]:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            container.mux(stream.encode())
    clip = Clip(str(tmp_path / "a.mp4"))
    assert clip.frame(0).shape == (64, 64, 3)
    assert clip.notes == ["Of its 2 video tracks, only the largest was read."]


def test_a_title_in_a_legacy_encoding_is_no_obstacle(tmp_path):
    path = video_file(tmp_path / "a.mkv", RAMP[:2])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert number(Clip(str(path)), 0.5) == 1


@pytest.mark.parametrize(("fps", "times"), [(0.1, [0]), (0.8, [0, 1.25]), (30, [0, 0.5, 1, 1.5])])
def test_sampling_never_outruns_the_clip(tmp_path, fps, times):
    assert Clip(str(video_file(tmp_path / "a.mp4", RAMP[:4]))).times(fps) == times


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_a_turned_clip_is_upright(tmp_path, rotation, mirrored):
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:16, :16] = 255
    path = video_file(tmp_path / "a.mov", [stored], rotation=rotation, mirrored=mirrored)
    expected = np.rot90(stored, rotation // 90)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(Clip(str(path)).frame(0) > 127, expected > 127)


def test_a_cut_clip_gives_the_frames_that_it_has_and_no_others(tmp_path):
    path = video_file(tmp_path / "a.mp4", RAMP, movflags="faststart")
    path.write_bytes(path.read_bytes()[:-500])
    clip = Clip(str(path))
    with pytest.raises(InputError, match=r"a\.mp4 at 0:24: .*truncated"):
        clip.frame(24)
    assert number(clip, 1) == 2
    assert "cut short" in clip.notes[0]


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile good.mp4\n"])
def test_what_is_no_video_is_refused(tmp_path, content):
    video_file(tmp_path / "good.mp4", RAMP[:2])
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read the video .*a\.mp4"):
        Clip(str(tmp_path / "a.mp4"))


def test_times_read_as_in_a_player():
    times = (0, 6.5, 10, 59.9999, 3723)
    assert list(map(clock, times)) == ["0:00", "0:06.5", "0:10", "1:00", "1:02:03"]

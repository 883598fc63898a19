import contextlib

import numpy as np
import pytest
from camera_files import video_file

from visprog import InputError
from visprog.values.loading.video import Clip, clock

RAMP = [np.full((32, 48, 3), 5 * n, np.uint8) for n in range(50)]


def number(clip, time):
    return round(clip.frame(time, []).mean() / 5)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.mts", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.webm", "libvpx"),
    ],
)
def test_each_time_gives_the_frame_then_on_screen_in_any_order(tmp_path, name, codec):
    with contextlib.closing(Clip(str(video_file(tmp_path / name, RAMP, codec=codec)))) as clip:
        assert clip.times(1) == list(range(25))
        times = [0, 1, 1.2, 1.5, 24, 3, 17, 0]
        assert [number(clip, time) for time in times] == [int(2 * time) for time in times]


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
    np.testing.assert_array_equal(Clip(str(path)).frame(0, []) > 127, expected > 127)


def test_a_cut_clip_gives_the_frames_that_it_has_and_no_others(tmp_path):
    path = video_file(tmp_path / "a.mp4", RAMP, movflags="faststart")
    path.write_bytes(path.read_bytes()[:-500])
    clip = Clip(str(path))
    with pytest.raises(InputError, match=r"a\.mp4 at 0:24: .*truncated"):
        clip.frame(24, [])
    assert number(clip, 1) == 2


@pytest.mark.parametrize("content", [b"", b"not a video", b"ffconcat version 1.0\nfile good.mp4\n"])
def test_what_is_no_video_is_refused(tmp_path, content):
    video_file(tmp_path / "good.mp4", RAMP[:2])
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read the video .*a\.mp4"):
        Clip(str(tmp_path / "a.mp4"))


def test_times_read_as_in_a_player():
    times = (0, 6.5, 10, 59.9999, 3723)
    assert list(map(clock, times)) == ["0:00", "0:06.5", "0:10", "1:00", "1:02:03"]

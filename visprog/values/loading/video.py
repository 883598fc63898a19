"""Frames of a video, decoded by FFmpeg through PyAV and turned upright."""

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import PIL.Image

from ...errors import InputError, describe_os_error
from ..tracks import clock
from .conversion import colour_table
from .frame_times import BROADCAST, RAW, Timeline, decoded, packets_of, place_of, read_timeline
from .unreadable import DAMAGED, Unreadable, check_size

_SUFFIXES = """
mp4 m4v mov qt f4v 3gp 3g2 mkv webm avi divx mts m2ts m2t ts mpg mpeg mpe vob vro mod tod wmv asf wtv flv
ogv ogm rm rmvb mxf dv dav y4m m1v m2v mjpeg mjpg h264 264 h265 265 hevc
"""
VIDEO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())
# A playlist under a video's name would have FFmpeg open whatever files and addresses it lists.
_FORMATS = ("mov", "matroska", "avi", "asf", "wtv", "flv", "ogg", "rm", "mxf", "dv", "dhav", "yuv4mpegpipe")
_OPTIONS = {"format_whitelist": ",".join((*_FORMATS, *BROADCAST, *RAW)), "protocol_whitelist": "file"}
_ROUNDING = 0.002  # seconds; times are kept in milliseconds, here and in some containers


def open_container(path: str) -> tuple[Any, Any]:
    """The file and its main picture: not a cover, a preview or a depth map, which are smaller or shorter."""
    import av

    if os.path.exists(path) and not os.path.isfile(path):
        raise Unreadable("it is a folder, a pipe or a device. Name a video file.")
    opener: Any = functools.partial(av.open, os.path.abspath(path), options=_OPTIONS)
    try:
        container = opener()
    except UnicodeDecodeError:  # before PyAV 19, a title in a legacy encoding
        container = opener(metadata_errors="replace")
    container.flags &= ~av.container.Flags.gen_pts.value  # a guessed time would pass for the file's own
    streams = _pictures(container)
    readable = [stream for stream in streams if stream.codec_context is not None]
    if not readable:
        container.close()
        raise Unreadable(
            "FFmpeg has no decoder for it. Convert it to H.264."
            if streams
            else "it holds no moving picture. Give a video or an image."
        )
    default = av.stream.Disposition.default
    stream = max(readable, key=lambda s: (s.frames != 1, math.prod(_size(s)), bool(s.disposition & default)))
    check_size(*(side or 1 for side in _size(stream)))
    return container, stream


def _size(stream: Any) -> tuple[int, int]:
    return stream.codec_context.width, stream.codec_context.height


def _pictures(container: Any) -> list[Any]:
    import av

    cover = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & cover]


@functools.lru_cache(4)
def _timeline(path: str, *stamp: int) -> Timeline:
    """`stamp` changes when the file does."""
    return read_timeline(functools.partial(open_container, path))


class Clip:
    """An open video. Frames may be read in any order, and are quickest from first to last."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._container: Any = None
        self._frames: Iterator[Any] | None = None
        self._latest: tuple[int, Any] = (-1, None)  # the frame last decoded, and its number
        self._wanted = 0  # the one last asked for
        with self._faults():
            self._open()
            status = os.stat(path)
            self.timeline = _timeline(
                os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ino
            )
        self.notes = list(self.timeline.notes)  # what was not read, or not as it stood
        self._size, self._aspect = _size(self._stream), self._stream.sample_aspect_ratio
        if (others := len(_pictures(self._container)) - 1) > 0:
            self.notes.append(f"Of its {others + 1} video tracks, only the largest was read.")

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._container = self._frames = None

    def times(self, fps: float) -> list[float]:
        """When to sample, in seconds: `fps` times a second, or each frame if a steady clip has fewer."""
        rate = min(fps, self.timeline.rate or fps, 1000)
        return [
            round(n / rate, 3) for n in range(max(1, math.ceil((self.timeline.promised - _ROUNDING) * rate)))
        ]

    def number_at(self, time: float) -> int:
        """Which frame a player shows at `time`, from 0."""
        return max(int(np.searchsorted(self.timeline.times, time + _ROUNDING, "right")) - 1, 0)

    def frame(self, time: float, notes: object = None) -> np.ndarray:
        """The RGB pixels that a player shows at `time`."""
        if time >= self.timeline.end + _ROUNDING:
            raise InputError(f"Cannot read the video {self.path} at {clock(time)}: {DAMAGED}")
        return self.pixels(self.number_at(time))

    def pixels(self, number: int) -> np.ndarray:
        when = f" at {clock(self.timeline.times[number])}"
        with self._faults(when):
            frame = self._decode(number)
            if frame is not None and not frame.is_corrupt:
                return self._upright(frame)
        raise InputError(f"Cannot read the video {self.path}{when}: {DAMAGED}")

    def _open(self) -> None:
        self.close()
        self._container, self._stream = open_container(self.path)

    def _decode(self, number: int) -> Any:
        """None if the decoder gives no such frame."""
        keys = self.timeline.keys
        key = int(keys[np.searchsorted(keys, number, "right") - 1]) if len(keys) and keys[0] <= number else 0
        if self._frames is None or number < self._wanted or key > self._latest[0] + 1:
            packets = self._packets_from(int(self.timeline.packets[key]) if key else 0)
            self._frames, self._latest = decoded(self._stream, packets), (key - 1, None)
        self._wanted = number
        while self._latest[0] < number and (frame := next(self._frames, None)) is not None:
            self._latest = int(self.timeline.frames[frame.pts]), frame
        return self._latest[1] if self._latest[0] == number else None

    def _packets_from(self, first: int) -> Iterator[tuple[int, Any]]:
        """Seeking is inexact, so it only saves time: the packet is told by its place, or else by counting."""
        import av

        places = self.timeline.places
        earlier = places[: first + 1][places[: first + 1, 0] >= 0]
        if first and self._container and len(earlier) and not np.isnan(stamp := earlier[-1, 2]):
            with contextlib.suppress(av.FFmpegError):
                self._container.seek(int(stamp - 1 / self._stream.time_base), stream=self._stream)
                packets = packets_of(self._container, self._stream)
                for packet in itertools.islice(packets, 50):
                    place = place_of(packet)
                    same = np.flatnonzero((places[:, :2] == place[:2]).all(1))
                    if place[0] >= 0 and len(same) == 1 and same[0] <= first:
                        numbered = enumerate(itertools.chain([packet], packets), int(same[0]))
                        return itertools.islice(numbered, first - int(same[0]), len(places) - int(same[0]))
        self._open()
        return itertools.islice(enumerate(packets_of(self._container, self._stream)), first, len(places))

    def _upright(self, frame: Any) -> np.ndarray:
        """In ordinary colours, and at the size that the file starts with, though that may change."""
        width, height = self._size if all(self._size) else (frame.width, frame.height)
        width = round(width * (self._aspect or 1))  # pixels need not be square
        check_size(width, height)
        pixels = frame.to_ndarray(format="rgb24", width=width, height=height)
        if table := colour_table(frame.color_primaries, frame.color_trc):
            pixels = np.asarray(PIL.Image.fromarray(pixels).filter(table))
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
            # The stored pixel (x, y) is shown at (a x + c y, b x + d y).
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            if abs(b) > abs(a):
                pixels, a, d = pixels.swapaxes(0, 1), c, b
            pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return np.array(pixels, order="C")

    @contextlib.contextmanager
    def _faults(self, when: str = "") -> Iterator[None]:
        import av

        try:
            yield
        except (Unreadable, av.FFmpegError, OSError, ValueError) as error:
            self._frames = None  # the next frame is sought afresh, past the damage
            cause = str(error) if isinstance(error, Unreadable) else DAMAGED
            if isinstance(error, FileNotFoundError | PermissionError):
                cause = f"{describe_os_error(error)}. Check the path."
            raise InputError(f"Cannot read the video {self.path}{when}: {cause}") from error

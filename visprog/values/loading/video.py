"""Frames of a video, decoded by FFmpeg through PyAV and turned upright."""

import contextlib
import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import InputError, describe_os_error
from .refusals import DAMAGED, Unreadable, check_size

VIDEO_SUFFIXES = frozenset(
    {
        ".mp4",
        ".m4v",
        ".mov",
        ".3gp",
        ".mkv",
        ".webm",
        ".avi",
        ".mts",
        ".m2ts",
        ".mpg",
        ".mpeg",
        ".wmv",
        ".flv",
    }
)
# A playlist under a video's name would have FFmpeg open whatever files and addresses it lists.
_OPTIONS = {
    "format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,flv,h264,hevc",
    "protocol_whitelist": "file",
}
_ROUNDING = 0.002  # seconds; times are kept in milliseconds, here and in some containers
_SEEK_BEYOND = 5.0  # seconds; a nearer frame is reached sooner by decoding on
_LAST_FRAME_STAYS = 0.5  # seconds past its own duration, since a header's length is not exact
_MAX_SECONDS = 7 * 24 * 3600
_HDR_CURVES = (16, 18)  # ITU-T H.273: PQ and HLG


def clock(seconds: float) -> str:
    """A time as a player shows it: 0:06, 0:06.5, 1:02:03."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    rest = f"{milliseconds / 1000:06.3f}".rstrip("0").rstrip(".")
    return f"{minutes // 60}:{minutes % 60:02}:{rest}" if minutes >= 60 else f"{minutes}:{rest}"


class Clip:
    """An open video. Frames may be read in any order, and are quickest from first to last."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._container: Any = None
        self._frames: Iterator[Any] | None = None
        self._shown: Any = None  # the frame on screen at the time last asked for
        self._next: Any = None
        with self._faults():
            self._open()

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._container = self._frames = None

    def times(self, fps: float) -> list[float]:
        """When to sample, in seconds: `fps` times a second, and never more often than the clip has frames."""
        with self._faults():
            duration = self._duration()
            if not 0 <= duration <= _MAX_SECONDS:
                raise Unreadable(DAMAGED)
            rate = min(fps, float(self._stream.average_rate or self._stream.guessed_rate or fps), 1000)
        return [round(n / rate, 3) for n in range(max(1, math.ceil((duration - _ROUNDING) * rate)))]

    def frame(self, time: float, notes: list[str]) -> np.ndarray:
        """The RGB pixels that a player shows at `time`."""
        with self._faults(f" at {clock(time)}"):
            if self._frames is None or not -_ROUNDING <= time - self._time(self._shown) <= _SEEK_BEYOND:
                self._seek(time)
            assert self._frames
            while self._next is not None and self._time(self._next) <= time + _ROUNDING:
                self._shown, self._next = self._next, next(self._frames, None)
            frame = self._shown
            stays = float((frame.duration or 0) * self._stream.time_base) + _LAST_FRAME_STAYS
            if frame.is_corrupt or (self._next is None and time > self._time(frame) + stays):
                raise Unreadable(DAMAGED)
            if frame.color_trc in _HDR_CURVES:
                notes.append("The video's HDR colour space was not applied, so colours may be off.")
            return self._upright(frame)

    def _open(self) -> None:
        import av

        self.close()
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise Unreadable("it is a folder, a pipe or a device. Name a video file.")
        self._container = av.open(os.path.abspath(self.path), options=_OPTIONS, metadata_errors="replace")
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in self._container.streams.video if not stream.disposition & cover]
        if not streams:
            raise Unreadable("it holds no moving picture. Give a video or an image.")
        self._stream = streams[0]
        if self._stream.codec_context is None:
            raise Unreadable("FFmpeg has no decoder for it. Convert it to H.264.")
        check_size(self._stream.width or 1, self._stream.height or 1)

    def _duration(self) -> float:
        stream = self._stream
        if stream.duration:
            return float(stream.duration * stream.time_base)
        # WebM and Matroska give no length for the picture alone, and a browser's recording gives none at all.
        self._frames = None
        stamps = ((each.pts, each.duration or 0) for each in self._container.demux(stream))
        end = max((pts + duration for pts, duration in stamps if pts is not None), default=None)
        if end is None:
            raise Unreadable("its frames have no times. Convert it to MP4.")
        return float((end - (stream.start_time or 0)) * stream.time_base)

    def _time(self, frame: Any) -> float:
        if frame.pts is None:
            raise Unreadable("its frames have no times. Convert it to MP4.")
        return float((frame.pts - (self._stream.start_time or 0)) * self._stream.time_base)

    def _seek(self, time: float) -> None:
        """A container with no index can land after the time asked for, so each try starts further back."""
        for start in (time, time - 2 * _SEEK_BEYOND, 0):
            if start > 0 and self._container:
                offset = int(start / self._stream.time_base) + (self._stream.start_time or 0)
                self._container.seek(offset, stream=self._stream)
            else:
                self._open()
            self._frames = self._container.decode(self._stream)
            self._shown = self._next = next(self._frames, None)
            if self._shown is not None and (start <= 0 or self._time(self._shown) <= time + _ROUNDING):
                return
        raise Unreadable(DAMAGED)

    def _upright(self, frame: Any) -> np.ndarray:
        width = round(frame.width * (self._stream.sample_aspect_ratio or 1))  # pixels need not be square
        check_size(width, frame.height)
        pixels = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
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

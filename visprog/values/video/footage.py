"""The video value."""

import functools
import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..geometry import BoxLike
from ..image import Image, undecoded
from ..loading.loader import ImageSource, storable
from ..loading.video import VIDEO_SUFFIXES, Clip
from ..tracks import Span, clock, spans_text, united, within
from .encoding import CODECS, write_clip

log = logging.getLogger("visprog")

FrameSource = Callable[[int], Image]  # by the frame's number, from 0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Video(Image):
    """A video, or a crop or an edit of one. As an image, it is one of its frames: the poster.

    Frames are made when they are asked for, so a value's size does not grow with the video's length.
    """

    clip: Clip
    frames: FrameSource
    identity: str  # names the file's content, and all that was done to it
    time: float  # of the poster
    spans: tuple[Span, ...]  # a crop that follows an object exists only while that is in view

    @classmethod
    def open(cls, source: ImageSource | Image, name: str | None = None) -> "Video":
        if isinstance(source, Video):
            return source
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"A video is read from a file. Give its path, not {type(source).__name__}.")
        clip = Clip(os.path.expanduser(source))
        name = storable(name or os.path.basename(clip.path))
        with open(clip.path, "rb") as file:
            identity = hashlib.file_digest(file, "sha256").hexdigest()[:32]
        times, lock = clip.timeline.times, threading.Lock()
        try:
            time, pixels = (middle := float(times[len(times) // 2])), clip.frame(middle)
        except InputError:
            time, pixels = 0.0, clip.frame(0.0)
        size = pixels.shape[1], pixels.shape[0]

        def decode(number: int) -> Image:
            with lock:
                return Image(clip.pixels(number))

        def frame(number: int) -> Image:
            digest = hashlib.sha256(f"{identity} {number}".encode()).hexdigest()[:32]
            title = f"{name} at {clock(times[number])}"
            return undecoded(functools.partial(decode, number), size, digest, name=title)

        frames, whole = functools.lru_cache(2)(frame), ((0.0, clip.timeline.end),)
        notes = tuple(clip.notes)
        return cls(pixels, name, notes, clip=clip, frames=frames, identity=identity, time=time, spans=whole)

    @property
    def digest(self) -> str:
        return self.identity

    @property
    def duration(self) -> float:
        return self.clip.timeline.end

    @property
    def times(self) -> np.ndarray:
        """When each frame of the file is shown."""
        return self.clip.timeline.times

    @property
    def numbers(self) -> list[int]:
        """The frames that it has."""
        shown = [n for n, time in enumerate(self.times) if within(self.spans, time)]
        return shown or [self.clip.number_at(self.time)]

    @property
    def suffix(self) -> str:
        """The type of file to save it as: its own, if that can be written."""
        own = Path(self.clip.path).suffix
        return own if own.lower() in CODECS else ".mp4"

    def at(self, time: float) -> Image:
        """The frame that a player shows then."""
        return self.frames(self.clip.number_at(time))

    def derived(self, frames: FrameSource, how: str, time: float, spans: tuple[Span, ...]) -> "Video":
        """Another video on the same clock. `how` names all that its frames depend on."""
        frames = functools.lru_cache(2)(frames)
        poster = frames(self.clip.number_at(time))
        return replace(
            self,
            array=poster.array,
            alpha=poster.alpha,
            offset=poster.offset,
            _original=self.original,
            frames=frames,
            identity=hashlib.sha256(f"{self.identity} {how}".encode()).hexdigest()[:32],
            time=time,
            spans=spans,
        )

    def as_input(self, slot: str) -> Image:
        if self.original is not self:
            raise InputError("An edited video cannot be an input as it is. Save it, and give that file.")
        return self

    def crop(self, box: BoxLike) -> Image:
        return self.at(self.time).crop(box)

    def edited(self, array: np.ndarray, alpha: np.ndarray | None = None) -> Image:
        return self.at(self.time).edited(array, alpha)

    def save(self, path: str | Path) -> None:
        """Write every frame, with its timing and the sound, and with no metadata."""
        write_clip(Path(path), self.clip, self._shown(), (self.width, self.height), self.spans)

    def _shown(self) -> Iterator[tuple[int, np.ndarray]]:
        lost = []
        for number in progress(self.numbers, "Writing"):
            if self.is_readable(number):
                yield number, self.frames(number).array
            else:
                lost.append(number)
        if lost:
            log.warning("%s: %s", self.name, self.damage(lost))

    def is_readable(self, number: int) -> bool:
        """False of a damaged frame."""
        root = self.original
        assert isinstance(root, Video)
        try:
            return bool(root.frames(number).array.size)
        except InputError:
            return False

    def damage(self, numbers: Sequence[int]) -> str:
        """A sentence about frames that could not be read."""
        ends = np.append(self.times[1:], self.duration)
        spans = united(((self.times[n], ends[n]) for n in numbers), 0.5)
        return f"The video is damaged from {spans_text(spans)}, and those frames were left out."

    def __repr__(self) -> str:
        return f"<Video {self.name} {self.width}x{self.height}, {clock(round(self.duration, 1))}>"


def is_video(source: object) -> bool:
    """Whether an input is a video, or the path of one."""
    if isinstance(source, str | os.PathLike):
        return os.path.splitext(source)[1].lower() in VIDEO_SUFFIXES
    return isinstance(source, Video)


def progress(numbers: Sequence[int], doing: str) -> Iterable[int]:
    """The frames' numbers, with a bar once the work has taken a while. In a log file it is drawn seldom."""
    if not log.isEnabledFor(logging.INFO):
        return numbers
    from tqdm import tqdm

    wait = 1 if sys.stderr.isatty() else 30
    return tqdm(numbers, doing, unit=" frames", leave=False, delay=wait, mininterval=wait, maxinterval=wait)

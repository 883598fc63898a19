"""When each frame of a video is shown.

Containers lie about that in several ways, so their times are read once, mended, and not asked for again.
Packets are numbered in the file's order, and a decoded frame is known by its packet's number.
"""

import contextlib
import itertools
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..tracks import clock
from .unreadable import DAMAGED, Unreadable

_TRIAL = 48  # packets that are decoded to learn whether the file's own times can be believed
BROADCAST = ("mpegts", "mpeg")  # their parts can be joined end to end, each with its own clock
RAW = ("h264", "hevc", "mpegvideo", "m4v", "mjpeg", "jpeg_pipe")  # frames alone, with no times
_JUMP = 10.0  # seconds; in those, a longer gap is the start of another part
_SLACK = 0.5  # seconds by which a header's length may be out
_MAX_SECONDS = 7 * 24 * 3600

Opener = Callable[[], tuple[Any, Any]]  # gives a fresh container and its main stream


@dataclass(frozen=True, eq=False)
class Timeline:
    times: np.ndarray  # of each frame, in order, in seconds from the first
    packets: np.ndarray  # each frame's packet
    keys: np.ndarray  # the frames from which decoding can start
    places: np.ndarray  # each packet's position in the file, size and own time; for finding it again
    end: float  # when the last frame ends
    promised: float  # the length that the header gives, if the file was cut short; else `end`
    shifts: tuple[float, ...]  # for each part of the file, what turns its own times into these
    notes: tuple[str, ...]

    @cached_property
    def frames(self) -> np.ndarray:
        """Each packet's frame; -1 where it gives none."""
        frames = np.full(len(self.places), -1)
        frames[self.packets] = np.arange(len(self.packets))
        return frames

    @property
    def rate(self) -> float | None:
        """Frames a second; None if that varies."""
        gaps = np.diff(self.times, append=self.end)
        usual = np.abs(gaps - np.median(gaps)) < 0.4 * np.median(gaps)
        return float(1 / gaps[usual].mean()) if usual.mean() >= 0.9 else None


def packets_of(container: Any, stream: Any) -> Iterator[Any]:
    """Up to the end of the file, or to damage that the demuxer cannot get past."""
    import av

    with contextlib.suppress(av.FFmpegError, IndexError):  # IndexError: a stream that began in mid-file
        yield from (packet for packet in container.demux(stream) if packet.size)


def decoded(stream: Any, packets: Iterable[tuple[int, Any]]) -> Iterator[Any]:
    """Frames in the order shown, each with its packet's number as its `pts`. Damage only loses frames."""
    import av

    for number, packet in itertools.chain(packets, [(0, None)]):
        if packet is not None:
            packet.pts = packet.dts = number
        with contextlib.suppress(av.FFmpegError):
            yield from (frame for frame in stream.codec_context.decode(packet) if frame.pts is not None)


def place_of(packet: Any) -> tuple[float, float, float]:
    stamp = packet.pts if packet.dts is None else packet.dts
    return -1 if packet.pos is None else packet.pos, packet.size, np.nan if stamp is None else stamp


def read_timeline(opener: Opener) -> Timeline:
    container, stream = opener()
    with container:
        rows = array("d")
        for packet in packets_of(container, stream):
            pts = np.nan if packet.pts is None else packet.pts
            rows.extend((*place_of(packet), pts, packet.duration or 0, packet.is_keyframe, packet.is_discard))
        kind, unit = container.format.name, float(stream.time_base)
        usual = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        declared, size = _declared_length(container, stream), container.size
        delay = stream.codec_context.reorder_depth
    table = np.reshape(rows, (-1, 7))
    stamps, pts, lengths = table[:, 2:5].T * unit
    trial = list(_shown_order(opener, _TRIAL + int(table[:, 5].argmax()))) if len(table) else []
    if kind in RAW:
        stamps = np.arange(len(table)) * usual
    ordered, shifts = _one_clock(stamps, usual, kind in BROADCAST)
    if kind != "avi" and kind not in RAW and _believable(pts + shifts, trial):
        times = np.where(table[:, 6] > 0, np.nan, pts + shifts)
        packets = np.flatnonzero(times >= times[trial[0]])
        packets = packets[np.argsort(times[packets], kind="stable")]
        times = times[packets]
    else:
        # Only the decoder knows the order. With B-frames it gives each frame out some packets late.
        shown = _shown_order(opener, None)
        packets = np.array(list(shown), int)
        table[packets, 5] *= list(shown.values())  # DivX's empty packets pass for key frames
        times, even = np.sort(ordered[packets]), np.arange(len(packets)) * usual
        times = np.append(times, times[-1:, None] + np.arange(1, delay + 1) * usual)[delay:]
        if kind in BROADCAST and np.all(np.abs(times - times[:1] - even) < 2.5 * usual):
            times = even + times[:1]  # where frames share one stamp, it can be read as a neighbour's
    if not len(packets) or not times[-1] - times[0] <= _MAX_SECONDS:
        raise Unreadable(DAMAGED)
    start = times[0]
    last = np.median(np.diff(times)) if len(times) > 1 else usual
    own = lengths[packets[-1]]
    end = float(times[-1] - start + (own if own > 0.6 * last or last > 1 else last) or usual)
    parts = np.flatnonzero(np.diff(shifts, prepend=np.nan))
    cut_short = end + _SLACK < declared <= _MAX_SECONDS
    notes = [f"It is {len(parts)} recordings joined, which were read end to end."] * (len(parts) > 1)
    if cut_short:
        notes.append(
            f"The file is cut short: it ends at {clock(round(end, 1))} of {clock(round(declared, 1))}."
        )
    if kind in BROADCAST and (unread := 1 - table[:, 0].max() / size) > max(0.1, 8 / len(table), 1e5 / size):
        notes.append(f"The last {unread:.0%} of the file holds no more of this picture, and was not read.")
    if (lost := int(packets.min())) > 2 and not table[:lost, 6].any():
        notes.append(f"It starts in mid-stream, and its first {lost} frames cannot be decoded.")
    return Timeline(
        times=np.round(times - start, 6),
        packets=packets,
        keys=np.flatnonzero(table[packets, 5]),
        places=table[:, :3].copy(),
        end=round(end, 6),
        promised=declared if cut_short else round(end, 6),
        shifts=tuple((shifts[parts] - start).tolist()),
        notes=tuple(notes),
    )


def _declared_length(container: Any, stream: Any) -> float:
    """Only of containers that store it; for the rest FFmpeg guesses."""
    kind = container.format.name.split(",")[0]
    if kind == "avi":
        return float(stream.frames * stream.time_base)
    if kind == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / 1e6 - (container.start_time or 0) / 1e6
    if kind == "matroska":
        with contextlib.suppress(KeyError, ValueError):
            hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
            return 3600 * hours + 60 * minutes + seconds - float((stream.start_time or 0) * stream.time_base)
    return float((stream.duration or 0) * stream.time_base) if kind == "mov" else 0.0


def _shown_order(opener: Opener, most: int | None) -> dict[int, bool]:
    """The packets that give a frame, in the order shown, and whether that is a key frame."""
    container, stream = opener()
    with container:
        packets = itertools.islice(enumerate(packets_of(container, stream)), most)
        return {frame.pts: frame.key_frame for frame in decoded(stream, packets)}


def _believable(pts: np.ndarray, trial: list[int]) -> bool:
    """Whether every packet has a time, and is one frame, and the times put frames in the decoder's order."""
    if not trial or np.isnan(pts).any():
        return False
    whole_frames = len(trial) > 0.7 * (max(trial) - min(trial))  # an interlaced frame can be two packets
    return whole_frames and bool((np.diff(pts[trial]) > 0).all())


def _one_clock(stamps: np.ndarray, usual: float, broadcast: bool) -> tuple[np.ndarray, np.ndarray]:
    """The packets' times with none missing and no restart, and what was added to each to that end."""
    numbers, known = np.arange(len(stamps)), np.flatnonzero(~np.isnan(stamps))
    if len(known) < 2:
        return numbers * usual, np.zeros(len(stamps))
    steps, apart = np.diff(stamps[known]), np.diff(known)
    typical = max(float(np.median(steps / apart)), 0.0) or usual
    # Other containers may give only the times of showing, which B-frames put a little out of order.
    restarts = steps < (-2.5 * usual if broadcast else -max(1.0, 20 * typical))
    jumps = broadcast & (typical < 0.5) & (steps > _JUMP)
    shifts = np.zeros(len(stamps))
    shifts[known[1:]] = np.where(restarts | jumps, apart * typical - steps, 0.0)
    shifts = shifts.cumsum()
    mended = np.interp(numbers, known, (stamps + shifts)[known])
    return mended + (numbers - numbers.clip(known[0], known[-1])) * typical, shifts

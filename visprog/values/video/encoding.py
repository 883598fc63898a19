"""Writing a clip: new frames at the source's times, with the source's sound and none of its metadata."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps

from ...errors import InputError, VisprogError
from ...storage import atomic_path
from ..loading.video import Clip, open_container
from ..tracks import Span

_H264 = ("libx264", {"crf": "18", "preset": "veryfast", "bf": "0"}, "aac")  # B-frames upset uneven timing
CODECS = {  # by suffix: the picture's codec and its options, and the sound's if that cannot be copied
    ".mp4": _H264,
    ".m4v": _H264,
    ".mov": _H264,
    ".mkv": _H264,
    ".webm": ("libvpx-vp9", {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6"}, "libopus"),
}
_PLAYS_EVERYWHERE = {"aac": ("aac", "mp3"), "libopus": ("opus", "vorbis")}
_TICK = Fraction(1, 90_000)
_BT709, _UNSTATED, _LIMITED = 1, 2, 1  # ITU-T H.273
_SAMPLE_RATE = 48_000


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in CODECS:
        raise InputError(f"Cannot write a video of type '{path.suffix}'. Use {', '.join(CODECS)}.")


def write_clip(
    path: Path,
    source: Clip,
    frames: Iterable[tuple[int, np.ndarray]],
    size: tuple[int, int],
    spans: tuple[Span, ...],
) -> None:
    """`frames` are upright pixels, each with its number in `source`. The clip starts with the first span."""
    import av

    check_suffix(path)
    codec, options, sound_codec = CODECS[path.suffix.lower()]
    timeline, start, end = source.timeline, spans[0][0], spans[-1][1]
    ticks = np.round((np.append(timeline.times, timeline.end) - start).clip(0) / float(_TICK)).astype(int)
    muxing = {"movflags": "faststart"} if path.suffix.lower() in (".mp4", ".m4v", ".mov") else {}
    original, stream = open_container(source.path)
    # Where the source does not state its colours, players guess. Left unstated, the same guess holds.
    given = stream.codec_context
    colours = (
        _UNSTATED if {given.colorspace, given.color_primaries, given.color_trc} == {_UNSTATED} else _BT709
    )
    with original, atomic_path(path.resolve()) as temporary:
        try:
            with av.open(str(temporary), "w", options=muxing) as out:
                rate = Fraction(timeline.rate or 30).limit_denominator(1001)
                picture: Any = out.add_stream(codec, rate, options=options)
                coder = picture.codec_context
                coder.width, coder.height = (side + side % 2 for side in size)  # as yuv420p demands
                coder.pix_fmt, coder.time_base, picture.time_base = "yuv420p", _TICK, _TICK
                coder.colorspace = coder.color_primaries = coder.color_trc = colours
                coder.color_range = _LIMITED
                sound = _Sound(
                    original, out, source, sound_codec, (start, end if end < timeline.end else np.inf)
                )
                lengths: dict[int, int] = {}
                for number, pixels in itertools.chain(frames, [(-1, None)]):
                    frame = None if pixels is None else _frame(pixels, size, colours)
                    if frame is not None:
                        frame.pts, frame.time_base = int(ticks[number]), _TICK
                        lengths[frame.pts] = int(ticks[number + 1] - ticks[number])
                    for packet in picture.encode(frame):
                        packet.duration = lengths.pop(packet.pts, 0)
                        sound.write_until(float(packet.pts * _TICK))
                        out.mux(packet)
                sound.write_until(np.inf)
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            raise VisprogError(
                f"Cannot write {path}: {error.strerror}. Try another type, such as .mkv."
            ) from error


def _frame(pixels: np.ndarray, size: tuple[int, int], colours: int) -> Any:
    import av

    if pixels.shape[1::-1] != size:  # a crop that follows an object changes its size
        pixels = np.asarray(PIL.ImageOps.pad(PIL.Image.fromarray(pixels), size))
    if size[0] % 2 or size[1] % 2:
        pixels = np.pad(pixels, ((0, size[1] % 2), (0, size[0] % 2), (0, 0)), "edge")
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
    matrix = "ITU709" if colours == _BT709 else "ITU601"  # the one that FFmpeg decoded with
    return frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG")


class _Sound:
    """Every sound track, on the picture's clock. One is copied if players will take it, or else encoded."""

    def __init__(self, original: Any, out: Any, source: Clip, codec: str, span: Span) -> None:
        self.out, self.span, self.shifts = out, span, source.timeline.shifts
        self.streams: dict[int, Any] = {}
        self.resamplers: dict[int, Any] = {}
        self.ends: dict[int, float] = {}  # of what each has been given
        tracks = [
            track for track in original.streams.audio if track.codec_context and track.codec_context.rate
        ]
        for track in tracks:
            framed = track.codec_context.extradata or track.codec_context.codec.canonical_name == "mp3"
            if framed and track.codec_context.codec.canonical_name in _PLAYS_EVERYWHERE[codec]:
                self.streams[track.index] = out.add_stream_from_template(track, opaque=True)
            else:
                layout = "mono" if track.codec_context.channels == 1 else "stereo"
                self.streams[track.index] = out.add_stream(codec, _SAMPLE_RATE, layout=layout)
                self.resamplers[track.index] = None
        self.packets = self._timed(original, tracks)
        self.next = next(self.packets, None)

    def _timed(self, original: Any, tracks: list[Any]) -> Iterator[tuple[float, Any]]:
        import av

        last: dict[int, float] = {}
        with contextlib.suppress(av.FFmpegError, IndexError):
            for packet in original.demux(tracks) if tracks else ():
                index = packet.stream.index
                if packet.size and packet.pts is not None:
                    # Of a joined file's parts, it is in the one that puts it nearest to the sound before it.
                    own = float(packet.pts * packet.time_base)
                    last[index] = min(
                        (own + s for s in self.shifts), key=lambda t: abs(t - last.get(index, 0))
                    )
                if packet.size:
                    yield last.get(index, 0.0) - self.span[0], packet

    def write_until(self, time: float) -> None:
        while self.next and self.next[0] <= time:
            (at, packet), self.next = self.next, next(self.packets, None)
            if -0.1 < at < self.span[1] - self.span[0]:
                (self._encode if packet.stream.index in self.resamplers else self._copy)(at, packet)
        for index in self.resamplers if time == np.inf else ():
            self.out.mux(self.streams[index].encode(None))

    def _copy(self, time: float, packet: Any) -> None:
        index, stamp = packet.stream.index, round(time / packet.time_base)
        if stamp > self.ends.get(index, -np.inf):
            self.ends[index] = packet.pts = packet.dts = stamp
            packet.stream = self.streams[index]
            self.out.mux(packet)

    def _encode(self, time: float, packet: Any) -> None:
        import av

        index = packet.stream.index
        stream, layout = self.streams[index], self.streams[index].codec_context.layout
        with contextlib.suppress(av.InvalidDataError):
            for frame in packet.decode():
                kind = frame.format.name, frame.layout.name, frame.rate
                if not self.resamplers[index] or self.resamplers[index][0] != kind:
                    self.resamplers[index] = kind, av.AudioResampler("fltp", layout, _SAMPLE_RATE)
                frame.pts = None
                late = round(time * _SAMPLE_RATE - self.ends.get(index, 0))
                if late < -_SAMPLE_RATE // 20 and packet.pts is not None:
                    return
                parts = [part.to_ndarray() for part in self.resamplers[index][1].resample(frame)]
                silence = np.zeros((layout.nb_channels, late * (late > _SAMPLE_RATE // 50)), np.float32)
                for samples in (each for each in (silence, *parts) if each.size):
                    sound = av.AudioFrame.from_ndarray(samples, "fltp", layout.name)
                    sound.rate, sound.pts = _SAMPLE_RATE, int(self.ends.get(index, 0))
                    self.ends[index] = sound.pts + sound.samples
                    self.out.mux(stream.encode(sound))
                time += frame.samples / frame.rate

"""Text from the PP-OCR networks that RapidOCR's package holds: one finds lines, and one reads each.

The page is first turned so that its text runs level. Lines are found at the size that they need, in
overlapping pieces, and each is then read from the picture's own pixels.
"""

import importlib.util
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from visprog import BackendConfig, BackendError, Box, Image, InputError, Reading

from ..loading.devices import thread_count
from ..loading.options import Number, read_options
from .pixels import resized, scaled_size

_STRIDE = 32
_OVERLAP = 96  # pixels that a piece sees beyond the part that it answers for
_LEAST_VIEW = 480  # a smaller picture is enlarged, up to twice
_LEAST_ZOOM = 0.5  # a large photo is looked at this closely even if nothing small has shown
_MOST_PIXELS = 40e6
_SMALL, _LARGE = 15, 40  # heights of a line in a view: it wants a closer look; it needs none
_INK, _LINE = 0.3, 0.5  # the finder's probability for a pixel, and on average for a line
_MARGIN = 1.6  # the finder marks a line's core, which it was trained to shrink by this ratio
_LEVEL = math.radians(3)
_OBLONG = 1.5  # a box this much longer than high shows which way its text runs
_HEIGHT, _LONGEST = 48, 4000  # of a line as the reader takes it
_CLEAR, _LEGIBLE = 0.9, 0.65
_SPACE = 0.08  # the reader is slow to see a space in tight print, so less than even odds will do
_SPARSE = 0.5  # letters for each of a line's heights along it; print has about two

Corners = np.ndarray
"""4 x 2, clockwise from the top of a line's first letter."""


class RapidReader:
    def __init__(self, config: BackendConfig) -> None:
        if config.model:
            raise InputError(f"RapidOCR has its models built in, so it cannot load {config.model}.")
        self._size = int(read_options(config, "ocr", size=Number(1600, 64, 8192))["size"])
        self._finder, self._reader = _session("det"), _session("rec")
        self._alphabet = [
            "",
            *self._reader.get_modelmeta().custom_metadata_map["character"].splitlines(),
            " ",
        ]

    def read(self, images: Sequence[Image]) -> list[list[Reading]]:
        return [self._read(image) for image in images]

    def _read(self, image: Image) -> list[Reading]:
        sides = sorted((image.width, image.height))
        zoom = min(max(_LEAST_VIEW / sides[1], 1), 2, self._size / min(sides[1], sides[0] * 5 / 3))
        zoom = min(zoom, math.sqrt(_MOST_PIXELS / image.box.area))
        boxes = self._find(image, zoom, 0.0)
        angle = self._direction(image, boxes)
        if abs(angle) > _LEVEL:
            boxes = self._find(image, zoom, angle)
        closest = min(2.0, math.sqrt(_MOST_PIXELS / image.box.area))
        while zoom < closest and (zoom < _LEAST_ZOOM or _are_small(boxes, zoom)):
            large = [box for box in boxes if min(_sides(box)) * zoom >= _LARGE]
            zoom = min(zoom * 2, closest, math.inf if _are_small(boxes, zoom) else _LEAST_ZOOM * 1.2)
            closer = self._find(image, zoom, angle)
            boxes = _united(large, closer, boxes)
            if not large and abs(found := self._direction(image, boxes)) > _LEVEL >= abs(angle):
                angle, boxes = found, self._find(image, zoom, found)
        lines = [line for box in boxes for line in self._line(image, _along(box, angle))]
        return sorted(lines, key=lambda line: _place(line, angle))

    def _direction(self, image: Image, boxes: list[Corners]) -> float:
        """The angle at which most of the text runs, clockwise from level."""
        long = [box for box in (_lengthwise(box) for box in boxes) if _ratio(box) >= _OBLONG]
        if not long:
            return 0.0
        angles, lengths = np.array([_angle(box) for box in long]), np.array([_sides(box)[0] for box in long])
        alike = np.abs(np.sin(angles[:, None] - angles)) < 0.15
        most = alike[(alike @ lengths).argmax()]
        angle = float(np.angle((lengths[most] ** 2 * np.exp(2j * angles[most])).sum()) / 2)
        longest = [_along(long[n], angle) for n in np.argsort(-lengths * most)[: most.sum()]]
        for samples in (longest[:4], longest[:16]):  # more, if those are in a script that the reader lacks
            forward = [self._spelled(image, box) for box in samples]
            if np.mean([line.score for line in forward]) >= 0.97 and abs(angle) < math.pi / 4:
                return angle
            backward = [self._spelled(image, np.roll(box, 2, 0)) for box in samples]
            clearest = max(np.mean([line.score for line in lines]) for lines in (forward, backward))
            if clearest >= _CLEAR or len(samples) == len(longest):
                break
        preference = 1.1 if abs(angle) < math.pi / 4 else 1.0
        return angle + math.pi * (sum(map(_worth, backward)) > preference * sum(map(_worth, forward)))

    def _find(self, image: Image, zoom: float, angle: float) -> list[Corners]:
        """The lines, in the picture's pixels, as they show in a view that is scaled and turned."""
        view = np.asarray(resized(image, *scaled_size(image, zoom)))
        size = np.array(view.shape[1::-1])
        cos, sin = (math.cos(angle), math.sin(angle)) if abs(angle) > _LEVEL else (1.0, 0.0)
        turn = np.array([[cos, sin], [-sin, cos]])
        turned = np.ceil((np.abs(turn) @ size + _STRIDE) / _STRIDE).astype(int) * _STRIDE
        shift = (turned / 2 - turn @ size / 2).round()
        paper = np.median(np.concatenate([view[0], view[-1], view[:, 0], view[:, -1]]), 0).tolist()
        ink = np.zeros(turned[::-1], np.float32)
        for (left, x0, x1, right), (top, y0, y1, bottom) in itertools.product(*map(self._pieces, turned)):
            matrix = np.column_stack([turn, shift - (left, top)])
            piece = cv2.warpAffine(view, matrix, (right - left, bottom - top), borderValue=paper)
            if np.ptp(piece):
                ink[y0:y1, x0:x1] = _run(self._finder, piece)[0, y0 - top : y1 - top, x0 - left : x1 - left]
        return [(box - shift) @ turn * (image.width, image.height) / size for box in _boxes(ink)]

    def _pieces(self, length: int) -> list[tuple[int, int, int, int]]:
        """Where each piece starts, the part that it answers for, and where it ends."""
        count = math.ceil((length - 2 * _STRIDE) / self._size) or 1
        cuts = [round(length * n / count / _STRIDE) * _STRIDE for n in range(count + 1)]
        return [(max(a - _OVERLAP, 0), a, b, min(b + _OVERLAP, length)) for a, b in itertools.pairwise(cuts)]

    def _line(self, image: Image, box: Corners) -> list[Reading]:
        """What it says. Writing that cannot be made out, as in a script that it lacks, has no text."""
        line = self._spelled(image, box)
        turns = (1, 3) if _ratio(box) < 1 / _OBLONG else (2,) if _ratio(box) > _OBLONG else ()
        if line.score < _CLEAR or (len(turns) == 2 and len(line.text) < 2):  # it may run another way
            others = (self._spelled(image, np.roll(box, turn, 0)) for turn in turns)
            clear = [other for other in others if other.score >= _CLEAR and len(other.text) > 1]
            line = max([line, *clear], key=_worth)
        blank, length = Reading("", line.box, 0.0, line.corners), _ratio(_lengthwise(box))
        if line.score < _LEGIBLE:
            return [blank] if length > _OBLONG else []
        if len(line.text) < _SPARSE * length - 1:  # the reader passes over letters that it does not know
            return [blank, line] if line.score >= _CLEAR and any(map(str.isalnum, line.text)) else [blank]
        return [line]

    def _spelled(self, image: Image, box: Corners) -> Reading:
        width = int(np.clip(_HEIGHT * _ratio(box), 16, _LONGEST))
        steps = _run(self._reader, _straightened(image, box, width))
        best, chances = steps.argmax(1), steps.max(1)
        starts = np.flatnonzero((best != 0) & (best != np.append(0, best[:-1])))
        for a, b in itertools.pairwise(starts):
            gap = a + steps[a:b, -1].argmax()  # the alphabet ends with the space
            is_in_word = (self._alphabet[best[a]] + self._alphabet[best[b]]).isalpha()
            if is_in_word and not best[gap] and steps[gap, -1] > _SPACE:
                best[gap], starts = len(self._alphabet) - 1, np.sort([*starts, gap])
        letters = [self._alphabet[best[n]] for n in starts]
        written = [n for n, letter in enumerate(letters) if letter.strip()]
        kept = slice(written[0], written[-1] + 1) if written else slice(0)
        text, at = "".join(letters[kept]), starts[kept]
        # A letter that lasts two steps is as sure as the surer.
        following = np.minimum(at + 1, len(best) - 1)
        sure = np.maximum(chances[at], np.where(best[following] == best[at], chances[following], 0))
        middles = (at + 0.5) / len(best)
        edges = [0.0, *((middles[1:] + middles[:-1]) / 2).round(4).tolist(), 1.0]
        return Reading(
            text,
            Box(*box.min(0).tolist(), *box.max(0).tolist()) & (0, 0, image.width, image.height),
            float(sure.mean()) if text else 0.0,
            tuple(box.round(1).ravel().tolist()),
            tuple(edges),
            tuple(sure.astype(float).round(3).tolist()),
        )


def _session(task: str) -> onnxruntime.InferenceSession:
    spec = importlib.util.find_spec("rapidocr")
    files = sorted(Path(spec.origin).parent.glob(f"models/*_{task}_*.onnx")) if spec and spec.origin else []
    if not files:
        raise BackendError("The text reader's models are missing. Run: pip install --upgrade rapidocr")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count() or 0, 3
    options.enable_cpu_mem_arena = False  # every input has another size, so an arena would only grow
    return onnxruntime.InferenceSession(files[-1], options, providers=["CPUExecutionProvider"])


def _run(session: onnxruntime.InferenceSession, pixels: np.ndarray) -> np.ndarray:
    batch = pixels[None, ..., ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1
    return session.run(None, {session.get_inputs()[0].name: batch})[0][0]


def _boxes(ink: np.ndarray) -> list[Corners]:
    marked = cv2.dilate((ink > _INK).astype(np.uint8), np.ones((2, 2), np.uint8))
    boxes = []
    for outline in cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        centre, (width, height), degrees = cv2.minAreaRect(outline)
        x, y, across, down = cv2.boundingRect(outline)
        inside = cv2.fillPoly(np.zeros((down, across), np.uint8), [outline - (x, y)], 1) > 0
        if min(width, height) >= 3 and ink[y : y + down, x : x + across][inside].mean() >= _LINE:
            margin = _MARGIN * width * height / (width + height)
            boxes.append(cv2.boxPoints((centre, (width + margin, height + margin), degrees)).astype(float))
    return boxes


def _straightened(image: Image, box: Corners, width: int) -> np.ndarray:
    x0, y0, x1, y1 = Box(*box.min(0), *box.max(0)).padded(2, 2).pixels()
    x0, y0 = min(max(x0, 0), image.width - 1), min(max(y0, 0), image.height - 1)
    part = image.array[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
    length, height = (max(round(side), 1) for side in _sides(box))
    level = np.array([(0, 0), (length, 0), (length, height)], np.float32)
    matrix = cv2.getAffineTransform((box[:3] - (x0, y0)).astype(np.float32), level)
    line = cv2.warpAffine(
        part, matrix, (length, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return cv2.resize(
        line, (width, _HEIGHT), interpolation=cv2.INTER_AREA if height > _HEIGHT else cv2.INTER_LINEAR
    )


def _united(large: list[Corners], closer: list[Corners], farther: list[Corners]) -> list[Corners]:
    """Large lines as the far view had them, the rest from the close one, and any that it alone saw."""

    def outside(boxes: list[Corners], others: list[Corners]) -> list[Corners]:
        return [box for box in boxes if not any(_overlap(box, other) for other in others)]

    return [*(found := [*large, *outside(closer, large)]), *outside(farther, found)]


def _overlap(a: Corners, b: Corners) -> bool:
    if (a.min(0) > b.max(0)).any() or (b.min(0) > a.max(0)).any():
        return False
    shared, _ = cv2.intersectConvexConvex(a.astype(np.float32), b.astype(np.float32))
    return shared > 0.4 * min(math.prod(_sides(a)), math.prod(_sides(b)))


def _are_small(boxes: list[Corners], zoom: float) -> bool:
    return bool(boxes) and np.quantile([min(_sides(box)) for box in boxes], 0.25) * zoom < _SMALL


def _sides(box: Corners) -> tuple[float, float]:
    return math.dist(box[0], box[1]), math.dist(box[1], box[2])


def _ratio(box: Corners) -> float:
    length, height = _sides(box)
    return length / height


def _angle(box: Corners) -> float:
    return math.atan2(*(box[1] - box[0])[::-1])


def _lengthwise(box: Corners) -> Corners:
    return box if _ratio(box) >= 1 else np.roll(box, 1, 0)


def _along(box: Corners, angle: float) -> Corners:
    """The same box, starting at the corner from which it runs most nearly at `angle`."""
    return max((np.roll(box, n, 0) for n in range(4)), key=lambda turned: math.cos(_angle(turned) - angle))


def _place(line: Reading, angle: float) -> float:
    x, y = line.box.center
    return y * math.cos(angle) - x * math.sin(angle)


def _worth(line: Reading) -> float:
    return sum(certainty**4 for certainty in line.certainties)

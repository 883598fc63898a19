"""How one frame differs from an earlier one: not at all, by the camera's own motion, or by a cut."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ..geometry import Box

_NOISE = 14  # levels of 255, after smoothing over 3 pixels
_EDGE_NOISE = 0.2  # of the contrast nearby, since compression is least steady at edges
_SMALL = 320  # pixels across, for following the background
_LEAST_POINTS = 16
_BACKGROUND = 0.35  # of the picture: the background is spread over this much, and an object is not
_LEAST_SHIFT = 0.25  # small pixels
_UNRELATED = 0.5  # the correlation of two frames, below which they show different scenes

Shift = tuple[float, float, float]  # of the picture's centre, x and y, and the logarithm of its growth
STEADY: Shift = (0.0, 0.0, 0.0)


class Glance:
    """A frame, made ready for comparing."""

    def __init__(self, pixels: np.ndarray) -> None:
        import cv2

        self._smooth = cv2.blur(pixels, (3, 3))

    def same_as(self, earlier: "Glance", slack: int = 0) -> bool:
        """Whether nothing changed but noise. The largest difference counts, so a speck that moves is seen.

        With `slack`, things may also have swayed by less than that many pixels.
        """
        import cv2

        if self._smooth.shape != earlier._smooth.shape:
            return False
        changed = cv2.absdiff(self._smooth, earlier._smooth) > earlier._tolerance
        if slack > 1:
            return not cv2.erode(changed.any(-1).astype(np.uint8), np.ones((slack, slack), np.uint8)).any()
        return not changed.any()

    def shift_from(self, earlier: "Glance", objects: Iterable[Box] = ()) -> Shift | None:
        """How the background moved, away from the `objects` of the earlier frame. None at a cut."""
        import cv2

        before, now = earlier._small, self._small
        if before.shape != now.shape:
            return STEADY
        (height, width), zoom = now.shape, now.shape[1] / self._smooth.shape[1]
        free = np.full(now.shape, 255, np.uint8)
        for box in objects:
            x0, y0, x1, y1 = (max(edge, 0) for edge in Box(*np.multiply(box, zoom)).padded(3, 3).pixels())
            free[y0:y1, x0:x1] = 0
        points = cv2.goodFeaturesToTrack(before, 200, 0.01, 8, mask=free)
        if points is not None and len(points) >= _LEAST_POINTS:
            moved, found, _ = cv2.calcOpticalFlowPyrLK(before, now, points, points.copy(), maxLevel=4)
            matrix, fits = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=1.0)
            agreed = points[(fits & found).ravel() > 0, 0] if matrix is not None else points[:0, 0]
            enough = len(agreed) >= max(_LEAST_POINTS, len(points) / 3)
            if enough and (np.ptp(agreed, axis=0) / (width, height)).prod() >= _BACKGROUND:
                x, y = matrix @ (width / 2, height / 2, 1) - (width / 2, height / 2)
                growth = math.log(max(math.hypot(*matrix[0, :2]), 1e-3))
                moves = math.hypot(x, y, growth * width / 2) >= _LEAST_SHIFT
                return (float(x / zoom), float(y / zoom), growth) if moves else STEADY
        return None if _unrelated(before, now) else STEADY

    @cached_property
    def _tolerance(self) -> np.ndarray:
        import cv2

        contrast = cv2.morphologyEx(self._smooth, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        return cv2.convertScaleAbs(contrast, alpha=_EDGE_NOISE, beta=_NOISE)

    @cached_property
    def _small(self) -> np.ndarray:
        import cv2

        height, width = self._smooth.shape[:2]
        zoom = min(_SMALL / max(width, height), 1.0)
        size = max(round(width * zoom), 1), max(round(height * zoom), 1)
        return cv2.resize(cv2.cvtColor(self._smooth, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def _unrelated(before: np.ndarray, now: np.ndarray) -> bool:
    """Most of the picture changed, and not as a change of exposure would change it."""
    a, b = (each[::4, ::4].astype(float).ravel() for each in (before, now))
    exposure = (np.median(b) + 1) / (np.median(a) + 1)
    changed = min((np.abs(a * gain - b) > _NOISE).mean() for gain in (1, exposure))
    a, b = a - a.mean(), b - b.mean()
    return bool(changed > 0.6 and a @ b <= _UNRELATED * math.sqrt((a @ a) * (b @ b)))

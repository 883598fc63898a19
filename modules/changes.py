"""Where two takes of one scene differ."""

import numpy as np

from visprog import Box, Image

_SIDE = 320  # pixels along the longer side at which the pictures are compared
_NOTICEABLE = 32  # of 255 in any channel
_MOST_CHANGED = 0.3  # of the picture; with more they are not of one scene
_SMALLEST = 0.0005  # of the picture
_LEAST_MATCHES = 12


def changed_parts(first: Image, second: Image) -> list[tuple[Box, Box]] | None:
    """Each change as a box in either picture, largest first. None if they are not of one scene.

    The second may be a little shifted, turned, scaled or differently exposed.
    """
    import cv2

    a, b = (np.asarray(image.thumbnail(_SIDE)) for image in (first, second))
    height, width = a.shape[:2]
    maps = [np.diag([b.shape[1] / width, b.shape[0] / height, 1.0])[:2], *_fitted_maps(a, b)]
    changed, to_second = min(((_changed(a, b, each), each) for each in maps), key=lambda pair: pair[0].sum())
    if changed.mean() > _MOST_CHANGED:
        return None
    _, _, parts, _ = cv2.connectedComponentsWithStats(cv2.dilate(changed, np.ones((5, 5), np.uint8)))
    found = []
    for x, y, across, down, area in sorted(parts[1:].tolist(), key=lambda part: -part[4]):
        if area >= _SMALLEST * changed.size:
            corners = np.array([[x, y, 1], [x + across, y + down, 1]])
            found.append((_box(corners[:, :2], a, first), _box(corners @ to_second.T, b, second)))
    return found


def _fitted_maps(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
    """The map from `a` to `b` on which their corners agree, if there is one."""
    import cv2

    if min(*a.shape[:2], *b.shape[:2]) < 64:  # too small to have corners
        return []
    (here, looks), (there, other_looks) = (cv2.ORB.create().detectAndCompute(each, None) for each in (a, b))
    if min(len(here), len(there)) < _LEAST_MATCHES:
        return []
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(looks, other_looks)
    if len(pairs) < _LEAST_MATCHES:
        return []
    fitted, agreeing = cv2.estimateAffinePartial2D(
        np.array([here[pair.queryIdx].pt for pair in pairs]),
        np.array([there[pair.trainIdx].pt for pair in pairs]),
    )
    return [fitted] if fitted is not None and agreeing.sum() >= max(_LEAST_MATCHES, len(pairs) / 4) else []


def _changed(a: np.ndarray, b: np.ndarray, to_b: np.ndarray) -> np.ndarray:
    """1 for each pixel of `a` that both show and that differs."""
    import cv2

    def moved(pixels: np.ndarray) -> np.ndarray:
        return cv2.warpAffine(pixels, to_b, a.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    in_both = cv2.erode(moved(np.full(b.shape[:2], 255, np.uint8)), np.ones((7, 7), np.uint8)) == 255
    if in_both.mean() < 0.5:
        return np.ones(a.shape[:2], np.uint8)
    before, after = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), 1.5) for each in (a, moved(b)))
    exposure = np.median((before[in_both] + 1) / (after[in_both] + 1), axis=0).clip(2 / 3, 1.5)
    return ((np.abs(before - after * exposure).max(2) > _NOTICEABLE) & in_both).astype(np.uint8)


def _box(corners: np.ndarray, thumbnail: np.ndarray, image: Image) -> Box:
    points = corners * (image.width / thumbnail.shape[1], image.height / thumbnail.shape[0])
    return Box(*points.min(0).tolist(), *points.max(0).tolist()).shifted(*image.offset) & image.box

"""A trace's masks as polygons, which are smaller than bitmaps and stay sharp."""

import base64
import io

import numpy as np
import PIL.Image

from ..trace.schema import MaskRecord

_LARGEST = 2048  # a trace's own masks are far smaller, so a larger one is damaged
_TOLERANCE = 0.7  # in the bitmap's pixels


def outline(mask: MaskRecord) -> str | None:
    """SVG path data; None for a mask that is empty or cannot be read."""
    rings = polygons(bitmap_of(mask), mask, holes=True)
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring) + "Z" for ring in rings) or None


def bitmap_of(mask: MaskRecord) -> np.ndarray:
    """Empty for a mask that cannot be read."""
    try:
        with PIL.Image.open(io.BytesIO(base64.b64decode(mask.png)), formats=["PNG"]) as picture:
            if max(picture.size) <= _LARGEST:
                return np.asarray(picture.convert("L")) > 127
    except Exception:  # Pillow reports damage with errors of many types
        pass
    return np.zeros((1, 1), bool)


def polygons(bitmap: np.ndarray, mask: MaskRecord, holes: bool) -> list[np.ndarray]:
    """The points of each edge of the mask's bitmap, in the picture's coordinates."""
    import cv2  # slow to import, and many runs have no mask

    corner, size = np.array(mask.box[:2]), np.subtract(mask.box[2:], mask.box[:2])
    # Contours pass through the centres of the edge pixels, so the last centre is put on the box's edge.
    scale = size / np.maximum(np.array(bitmap.shape[::-1]) - 1, 1)
    mode = cv2.RETR_LIST if holes else cv2.RETR_EXTERNAL
    contours, _ = cv2.findContours(bitmap.astype(np.uint8), mode, cv2.CHAIN_APPROX_SIMPLE)
    rings = (cv2.approxPolyDP(contour, _TOLERANCE, True)[:, 0] for contour in contours)
    return [corner + ring * scale for ring in rings if len(ring) > 2]

"""A face detector for the scripted pictures, which leaves a hiding edit in doubt about all but one person."""

import numpy as np

from scripted import blobs
from visprog import Backend, Detections

PEOPLE = [("person", (10 + 50 * n, 10, 40 + 50 * n, 100)) for n in range(3)]


class Faces:
    """Only the leftmost person has one, unless the `threshold` is low."""

    def __init__(self, threshold=0.9):
        self.most = 1 if threshold > 0.5 else len(PEOPLE)

    def faces(self, images):
        people = [sorted(mask.box for kind, mask in blobs(image) if kind == "person") for image in images]
        boxes = [[(x0, y0, x1, y0 + 20) for x0, y0, x1, _ in each[: self.most]] for each in people]
        return [Detections(np.reshape(each, (-1, 4)), np.ones((len(each), 1)), ("face",)) for each in boxes]


leftmost = Backend("faces", "leftmost", lambda config: Faces(**config.options), model="leftmost")

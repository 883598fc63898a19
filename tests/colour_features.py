"""A features back end for the scripted pictures, and labelled archives of them. It is also a plug-in."""

import json

import cv2
import numpy as np

from scripted import PALETTE, ScriptedOpenDetector, picture_file
from visprog import Backend

SIZE = (160, 120)


class ColourFeatures:
    """A cell's features are how much of each of its quarters has each colour."""

    model = "colours"

    def patches(self, images, cells):
        grids = []
        for image in images:
            rows, columns = (max(round(cells * n / max(image.array.shape)), 1) for n in image.array.shape[:2])
            masks = [np.abs(image.array.astype(int) - colour).max(-1) < 40 for colour in PALETTE.values()]
            fine = [
                cv2.resize(np.float32(m), (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
                for m in masks
            ]
            grids.append(
                np.dstack(fine).reshape(rows, 2, columns, -1).swapaxes(1, 2).reshape(rows, columns, -1)
            )
        return grids


class Blobs(ScriptedOpenDetector):
    model = "blobs"


class Lookless:
    """An open-vocabulary detector that needs the phrase first."""

    def look(self, images, whole=False):
        return [None] * len(images)


blobs = Backend("open_detector", "blobs", lambda _: Blobs(), model="blobs")
lookless = Backend("open_detector", "lookless", lambda _: Lookless())
colours = Backend("features", "colours", lambda _: ColourFeatures(), model="colours")


def scatter(kinds, seed):
    """Each kind at a place of its own."""
    rng, things = np.random.default_rng(seed), []
    for kind, place in zip(kinds, rng.permutation(12), strict=False):
        x, y = place % 4 * 40 + rng.integers(2, 16), place // 4 * 40 + rng.integers(2, 16)
        things.append((kind, tuple(map(int, (x, y, x + rng.integers(15, 21), y + rng.integers(15, 21))))))
    return things


def coco_file(folder, scenes, name=lambda kind, photo, n: kind):
    """Writes the photos and their labels. A thing that `name` gives no name gets no box."""
    annotations = []
    for photo, things in enumerate(scenes):
        picture_file(folder / "images" / f"{photo}.png", things, SIZE)
        for n, (kind, (x0, y0, x1, y1)) in enumerate(things):
            if label := name(kind, photo, n):
                annotations.append(
                    {"image_id": photo, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0]}
                )
    data = {
        "images": [
            {"id": n, "file_name": f"{n}.png", "width": SIZE[0], "height": SIZE[1]}
            for n in range(len(scenes))
        ],
        "categories": [
            {"id": each, "name": each} for each in sorted({a["category_id"] for a in annotations})
        ],
        "annotations": annotations,
    }
    (folder / "instances.json").write_text(json.dumps(data))
    return folder / "instances.json"

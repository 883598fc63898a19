"""The segmenter's own logic, on a scripted SAM whose masks are the patches of one colour."""

import numpy as np
import pytest

from visprog import BackendConfig, Box, Image
from visprog_modules.backends.vision.segmenter import SamSegmenter


class ColourSam:
    max_size = 1024

    def __init__(self):
        self.encodings = self.prompts = 0

    def encode(self, pixels):
        self.encodings += 1
        return pixels[:, 2::4, 2::4]

    def decode(self, encoding, points):
        self.prompts += len(points)
        x, y = (points.mean(1) // 4).astype(int).T
        same = np.abs(encoding[:, y, x].T[..., None, None] - encoding).max(1) < 0.5
        return np.where(same, 5, -5).astype(np.float32)[:, None], np.full((len(points), 1), 0.9)


@pytest.fixture
def sam():
    return ColourSam()


@pytest.fixture
def segmenter(sam, tmp_path):
    return SamSegmenter(BackendConfig("", tmp_path), lambda _: sam)


def picture(*patches):
    array = np.full((320, 448, 3), 128, np.uint8)
    for (x0, y0, x1, y1), colour in patches:
        array[y0:y1, x0:x1] = colour
    return Image(array)


def test_a_plain_background_costs_few_prompts_and_a_small_object_is_still_found(sam, segmenter):
    boxes = Box(40, 40, 200, 200), Box(400, 280, 420, 300)
    image = picture((boxes[0], (255, 0, 0)), (boxes[1], (0, 0, 255)))
    (regions,) = segmenter.propose([image])
    assert sorted(region.mask.box for region in regions) == [image.box, *boxes]
    segmenter.segment(boxes[:1], image)
    assert sam.prompts < 20 and sam.encodings == 1


def test_a_speck_in_a_mask_is_filled_and_a_real_hole_stays(segmenter):
    box = Box(40, 40, 240, 240)
    image = picture((box, 255), (Box(60, 60, 68, 68), 0), (Box(160, 160, 220, 220), 0))
    mask = segmenter.segment([box], image)[0].mask.render(image.box)
    assert mask[64, 64] and not mask[190, 190]


def test_a_box_s_mask_holds_the_parts_of_all_its_readings(tmp_path):
    class Halves(ColourSam):
        def decode(self, encoding, points):
            logits, _ = super().decode(encoding, points)
            left = np.arange(logits.shape[-1]) < 30
            return np.hstack([np.where(side, logits, -5) for side in (left, ~left)]), np.full((1, 2), 0.9)

    box = Box(40, 40, 200, 200)
    (region,) = SamSegmenter(BackendConfig("", tmp_path), lambda _: Halves()).segment(
        [box], picture((box, 255))
    )
    assert region.mask.box == box


def test_a_close_up_of_a_small_object_in_a_crop_lands_on_the_object(segmenter):
    crop = picture((Box(303, 201, 311, 207), 255)).crop(Box(100, 50, 448, 320))
    assert segmenter.segment([Box(203, 151, 211, 157)], crop)[0].mask.box == Box(203, 151, 211, 157)

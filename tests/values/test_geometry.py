import numpy as np
import pytest

from visprog import Box, Image, Mask

SQUARE = Box(0, 0, 10, 10)


@pytest.mark.parametrize(
    ("other", "shared", "iou", "inside", "gap"),
    [
        (SQUARE, 100, 1, 1, 0),
        (Box(5, 0, 15, 10), 50, 1 / 3, 0.5, 0),
        (Box(2, 2, 4, 4), 4, 0.04, 1, 0),
        (Box(10, 0, 20, 10), 0, 0, 0, 0),
        (Box(13, 14, 20, 20), 0, 0, 0, 5),
        (Box(5, 5, 5, 5), 0, 0, 0, 0),
    ],
)
def test_overlap_and_distance(other, shared, iou, inside, gap):
    assert (SQUARE & other).area == (other & SQUARE).area == shared
    assert SQUARE.iou(other) == other.iou(SQUARE) == pytest.approx(iou)
    assert other.share_inside(SQUARE) == inside
    assert SQUARE.gap(other) == other.gap(SQUARE) == gap


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (SQUARE | Box(20, -5, 30, 5), (0, -5, 30, 10)),
        (SQUARE.scaled(2), (-5, -5, 15, 15)),
        (SQUARE.padded(1, 2), (-1, -2, 11, 12)),
        (SQUARE.shifted(1, 2).center, (6, 7)),
        (Box(0.6, 1.2, 0.7, 3.8).pixels(), (1, 1, 2, 4)),
        (Box(5, 5, 0, 0).area, 0),
    ],
)
def test_derived_boxes(found, expected):
    assert found == expected


def test_a_mask_is_trimmed_to_its_set_pixels_in_the_photos_coordinates():
    bitmap = np.zeros((10, 10), bool)
    bitmap[2:4, 5:9] = True
    mask = Mask.from_bitmap(bitmap, Box(100, 200, 200, 250))
    assert (mask.box, mask.bitmap.shape, mask.area) == (Box(150, 210, 190, 220), (2, 4), 400)


def test_an_empty_bitmap_is_no_mask():
    assert Mask.from_bitmap(np.zeros((4, 4), bool), SQUARE) is None


def test_a_mask_renders_into_any_window():
    bitmap = np.random.default_rng(0).random((10, 10)) > 0.5
    mask = Mask.from_bitmap(bitmap, SQUARE)
    np.testing.assert_array_equal(mask.render(SQUARE), bitmap)
    np.testing.assert_array_equal(mask.shifted(3, 4).render(Box(5, 5, 9, 12)), bitmap[1:8, 2:6])
    assert not mask.render(Box(50, 50, 60, 60)).any()


def test_a_coarse_mask_is_stretched_over_its_box():
    mask = Mask(Box(0, 0, 4, 2), np.array([[True, False]]))
    assert mask.render(mask.box).tolist() == [[True, True, False, False]] * 2


@pytest.mark.parametrize("form", [tuple, list, np.array])
def test_four_numbers_do_wherever_a_box_is_taken(form):
    box, other, bitmap = Box(0, 0, 4, 4), Box(2, 2, 9, 8), np.ones((2, 2), bool)
    image = Image(np.zeros((10, 10, 3), np.uint8))
    uses = [box.__and__, box.__or__, box.iou, box.share_inside, box.gap, image.local]
    uses += [
        lambda b: image.crop(b).box,
        lambda b: Mask(b, bitmap).area,
        lambda b: Mask.from_bitmap(bitmap, b).box,
    ]
    uses += [lambda b: Mask(box, bitmap).render(b).tolist()]
    assert [use(form(other)) for use in uses] == [use(other) for use in uses]

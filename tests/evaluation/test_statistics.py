import random

import pytest

from visprog.evaluation.datasets.items import Item, by_image, sample
from visprog.evaluation.scoring import is_correct
from visprog.evaluation.summary.statistics import (
    accuracy_at,
    calibration_bins,
    calibration_error,
    paired_difference,
    share,
    wilson,
)


@pytest.mark.parametrize(
    ("answer", "gold", "verdict"),
    [
        ("Two.", "2", True),
        ("yes", "True", True),
        ("the dog", "Dog", True),
        ("dogs", "dog", False),
        ("1", "yes", False),
        (None, "no", False),
        (None, "", False),
        ("no", None, None),
    ],
)
def test_answers_match_exactly_once_canonical(answer, gold, verdict):
    assert is_correct(answer, gold) is verdict


@pytest.mark.parametrize(
    ("count", "total", "low", "high"),  # as scipy's binomtest gives them
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (29, 29, 0.8830, 1)],
)
def test_wilson_intervals(count, total, low, high):
    assert wilson(count, total) == pytest.approx((low, high), abs=1e-4)


def test_a_share_of_nothing_has_no_value():
    assert share([])["value"] is None


def pairs(both, first, second, neither):
    return (
        [(True, True)] * both
        + [(True, False)] * first
        + [(False, True)] * second
        + [(False, False)] * neither
    )


def test_pairing_narrows_the_interval_when_runs_agree():
    agreeing, apart = paired_difference(pairs(50, 10, 0, 40)), paired_difference(pairs(20, 40, 30, 10))
    assert agreeing["value"] == apart["value"] == 0.1
    assert apart["low"] < 0 < agreeing["low"] < agreeing["high"] < apart["high"]
    assert agreeing["p"] == pytest.approx(2 / 2**10)


def test_identical_runs_differ_by_nothing_but_not_with_certainty():
    difference = paired_difference(pairs(5, 0, 0, 5))
    assert (difference["value"], difference["p"]) == (0, 1)
    assert difference["low"] == -difference["high"] < 0


def test_the_paired_interval_covers_the_true_difference_about_95_times_in_100():
    draw, cells = random.Random(0), pairs(1, 1, 1, 1)
    samples = (draw.choices(cells, [0.4, 0.25, 0.1, 0.25], k=60) for _ in range(1000))
    assert 925 <= sum(d["low"] <= 0.15 <= d["high"] for d in map(paired_difference, samples)) <= 975


def test_coverage_takes_the_most_confident_first_and_averages_ties():
    assert accuracy_at([(0.2, False), (0.9, True), (0.8, True), (0.3, True)], [0.5, 1]) == [1, 0.75]
    assert accuracy_at([(0.5, True), (0.5, False)] * 2, [0.25, 0.5]) == [0.5, 0.5]


def test_calibration_error_weighs_each_band_by_its_items():
    scored = [(1.0, True)] * 2 + [(1.0, False)] + [(0.25, False)]
    assert calibration_error(calibration_bins(scored)) == pytest.approx((3 * 1 / 3 + 0.25) / 4, abs=1e-3)


ITEMS = [Item(str(n), "q", (f"{n % 3}.png",), group=f"g{n // 4}") for n in range(40)]


def test_samples_are_seeded_nested_and_of_whole_groups():
    small, large = sample(ITEMS, 7, seed=1), sample(ITEMS, 20, seed=1)
    assert (len(small), len({item.group for item in small}), len(large)) == (8, 2, 20)
    assert set(small) < set(large) != set(sample(ITEMS, 20, seed=2))
    assert set(sample(ITEMS[::-1], 7, seed=1)) == set(small)


def test_items_run_image_by_image():
    assert [item.id for item in by_image(ITEMS[:6])] == ["0", "3", "1", "4", "2", "5"]

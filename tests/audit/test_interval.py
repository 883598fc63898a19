import numpy as np
import pytest

from visprog.audit import interval
from visprog.audit.interval import corrected_total, missable_share, weights

DICE = np.random.default_rng(0)
COUNTS, YESES = DICE.geometric(0.25, 300) - 1, (DICE.random(300) < 0.3) * 1
CROWDS = np.isin(range(300), DICE.choice(np.flatnonzero(COUNTS > 4), 6, replace=False))
CASES = {  # the truths, and the model's answers
    "undercounted": (COUNTS, DICE.binomial(COUNTS, 0.8)),
    "crowds overlooked": (COUNTS + 30 * CROWDS, COUNTS),
    "the fullest failed": (COUNTS, np.where(COUNTS > 5, None, COUNTS)),
    "amounts misread": (COUNTS * 1.5, COUNTS * DICE.choice([1.5, 0.5, 4.0], 300, p=[0.8, 0.1, 0.1])),
    "rarely wrong": (YESES, YESES | (DICE.random(300) < 0.04)),
    "often wrong": (YESES, YESES ^ (DICE.random(300) < 0.2)),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_hold_the_true_total_about_nineteen_times_in_twenty(case, monkeypatch):
    monkeypatch.setattr(interval, "_DRAWS", 200)
    truths, answers = CASES[case]
    weight = weights(answers, [each is not None for each in answers], [False] * 300, truths is YESES)
    dice, held, estimates = np.random.default_rng(1), 0, []
    for _ in range(150):
        places = dice.random(300) / weight
        order = np.argsort(places)
        sample = {n: truths[n] for n in order[:40]}
        estimate, low, high = corrected_total(answers, places[order[40]] * weight, sample, truths is YESES)
        held, estimates = held + (low <= truths.sum() <= high), [*estimates, estimate]
    assert held >= 138 and np.mean(estimates) == pytest.approx(truths.sum(), rel=0.04)


def test_a_sample_with_no_error_still_leaves_doubt_and_a_whole_folder_leaves_none():
    estimate, low, high = corrected_total([2] * 200, np.full(200, 0.2), dict.fromkeys(range(40), 2), False)
    assert 380 < low < estimate == 400 < high < 460
    assert corrected_total([1, None, 5], np.ones(3), {0: 2, 1: 3, 2: 4}, False) == (9, 9, 9)


def test_bounds_stay_within_what_is_possible():
    _, low, high = corrected_total([1] * 50, np.full(50, 0.06), {0: 1, 1: 0, 2: 1}, True)
    assert 2 <= low < high <= 49


def test_what_a_sample_can_miss_is_more_where_some_items_are_seldom_drawn():
    even, uneven = np.ones(1000), np.repeat([4.0, 1.0], 500)
    assert missable_share(even, 40, even[40:]) == pytest.approx(1 - 0.05 ** (1 / 40), abs=0.002)
    assert missable_share(uneven, 40, uneven[40:]) == pytest.approx(2.5 * 0.072, abs=0.005)
    assert missable_share(even, 1000, even[1000:]) == 0

import numpy as np
import pytest

from visprog.audit.interval import corrected_total

DICE = np.random.default_rng(0)
COUNTS, YESES = DICE.geometric(0.25, 300) - 1, (DICE.random(300) < 0.3) * 1
CASES = {  # the truths, and the model's answers
    "undercounted": (COUNTS, DICE.binomial(COUNTS, 0.8)),
    "the fullest failed": (COUNTS, np.where(COUNTS > 5, None, COUNTS)),
    "rarely wrong": (YESES, YESES | (DICE.random(300) < 0.04)),
    "often wrong": (YESES, YESES ^ (DICE.random(300) < 0.2)),
}


@pytest.mark.parametrize("case", CASES)
def test_intervals_hold_the_true_total_about_nineteen_times_in_twenty(case):
    truths, answers = CASES[case]
    dice, held = np.random.default_rng(1), 0
    for _ in range(200):
        sample = {n: truths[n] for n in dice.choice(300, 40, replace=False)}
        _, low, high = corrected_total(answers, sample, truths is YESES)
        held += low <= truths.sum() <= high
    assert held >= 180


def test_a_sample_with_no_error_still_leaves_doubt_and_a_whole_folder_leaves_none():
    estimate, low, high = corrected_total([2] * 200, dict.fromkeys(range(40), 2), False)
    assert 380 < low < estimate == 400 < high < 425
    assert corrected_total([1, None, 5], {0: 2, 1: 3, 2: 4}, False) == (9, 9, 9)
    assert corrected_total([1], {0: 2}, False) == (2, 2, 2)


def test_bounds_stay_within_what_is_possible():
    assert corrected_total([0] * 50, {0: 1, 1: 0, 2: 0}, True)[1:] == (1, 48)

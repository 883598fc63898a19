import json

import numpy as np
import pytest

from scripted import picture, scripted_engine
from training.confidence import Answer, fit
from visprog.engine import confidence
from visprog.engine.confidence import Curve, curve_of, evidence_in

CUPS = 'count(find("cup"))'
PLAIN = dict.fromkeys(evidence_in([]), 0.0)
WEIGHTS = json.loads(confidence.FILE.read_text())["weights"]
SHIPPED = [
    curve_of(kind, weights, dict.fromkeys(PLAIN, n)) for kind, weights in WEIGHTS.items() for n in (0, 1)
]


@pytest.mark.parametrize("curve", [Curve(), *SHIPPED])
def test_a_surer_run_or_plan_is_never_less_confident_and_a_certain_one_stays_so(curve):
    steps = [0, 1e-9, *np.linspace(0.01, 0.99, 30), 0.9999, 1]
    grid = np.array([[curve(run, plan) for plan in steps] for run in steps])
    assert (np.diff(grid, axis=0) > -1e-12).all() and (np.diff(grid, axis=1) > -1e-12).all()
    assert grid[0, 0] == 0 and grid[-1, -1] == 1


@pytest.mark.parametrize("run", [0.1, 0.5])
@pytest.mark.parametrize("plan", [0.3, 1.0])
@pytest.mark.parametrize("evidence", [0, 1, 3])
def test_a_guess_between_yes_and_no_is_shown_as_a_coin_toss(run, plan, evidence):
    curve = curve_of("truth", WEIGHTS["truth"], dict.fromkeys(PLAIN, evidence))
    assert curve(run, plan) == pytest.approx(0.5)


def test_fitting_settles_from_a_start_that_is_far_too_sure():
    weights = fit("truth", [Answer(0.999, 1.0, PLAIN, n % 4 > 0) for n in range(400)])
    assert curve_of("truth", weights, PLAIN)(0.999, 1.0) == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("kind", ["truth", "number"])
def test_fitting_learns_that_answers_about_small_objects_are_too_sure(kind):
    small = PLAIN | {"small": 1.0}
    answers = [Answer(0.95, 1.0, small, n % 5 < 3) for n in range(200)]
    weights = fit(kind, answers + [Answer(0.95, 1.0, PLAIN, n % 20 > 0) for n in range(200)])
    shown = [curve_of(kind, weights, evidence)(0.95, 1.0) for evidence in (small, PLAIN)]
    assert shown == pytest.approx([0.6, 0.95], abs=0.03)


@pytest.mark.parametrize(("fitted_on", "changed"), [("mine", True), ("another", False)])
def test_a_curve_applies_only_to_the_models_that_it_was_fitted_on(monkeypatch, fitted_on, changed):
    fitted = {
        "models": {"detector": fitted_on},
        "weights": {"number": PLAIN | {"bias": -9, "slope": 1, "doubt": 1}},
    }
    monkeypatch.setattr(confidence, "_fitted", lambda: fitted)
    engine = scripted_engine()
    engine.models.given["detector"].model = "mine"
    result = engine.run(CUPS, picture())
    assert (result.confidence < 0.5) == changed
    assert engine.rerun(result, {result.trace.result: 3}).confidence == 1

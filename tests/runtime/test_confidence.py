import json

import numpy as np
import pytest

from scripted import picture, scripted_engine
from training.confidence import Sample, fit
from visprog.engine import confidence
from visprog.engine.confidence import Curve

CUPS = 'count(find("cup"))'
SHIPPED = [Curve(**numbers) for numbers in json.loads(confidence.FILE.read_text())["curves"].values()]


@pytest.mark.parametrize("curve", [Curve(), *SHIPPED])
def test_a_surer_run_or_plan_is_never_less_confident_and_a_certain_one_stays_so(curve):
    steps = [0, 1e-9, *np.linspace(0.01, 0.99, 30), 0.9999, 1]
    grid = np.array([[curve(run, plan) for plan in steps] for run in steps])
    assert (np.diff(grid, axis=0) > -1e-12).all() and (np.diff(grid, axis=1) > -1e-12).all()
    assert grid[0, 0] == 0 and grid[-1, -1] == 1


def test_fitting_learns_that_answers_are_too_sure():
    curve = fit([Sample(0.95, 1.0, n % 5 < 3) for n in range(200)])
    assert curve(0.95, 1.0) == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize(("fitted_on", "changed"), [("mine", True), ("another", False)])
def test_a_curve_applies_only_to_the_models_that_it_was_fitted_on(monkeypatch, fitted_on, changed):
    fitted = {"models": {"detector": fitted_on}, "curves": {"number": {"slope": 0.0}}}
    monkeypatch.setattr(confidence, "_fitted", lambda: fitted)
    engine = scripted_engine()
    engine.models.given["detector"].model = "mine"
    result = engine.run(CUPS, picture())
    assert (result.confidence == 0.5) == changed
    assert engine.rerun(result, {result.trace.result: 3}).confidence == 1

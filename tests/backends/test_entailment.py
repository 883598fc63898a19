import functools

import pytest
from small_llm import CACHE, MODEL

from visprog import BackendConfig, BackendError
from visprog_modules.backends.declarations import transformers_entailment as backend

pytestmark = pytest.mark.models

PREMISE = "Two dogs are running on a beach."
PAIRS = [
    (PREMISE, statement) for statement in ("There are animals.", "The beach is empty.", "The dogs are wet.")
]


@functools.cache
def scores(precision):
    model = backend.load(BackendConfig(backend.model, CACHE, "cpu", precision))
    return model.entail([]), model.entail(PAIRS), model.entail([("", ""), PAIRS[0]])


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_each_pair_gets_its_own_support(precision):
    nothing, (entailed, contradicted, unknown), (empty, again) = scores(precision)
    assert nothing == []
    assert 0 <= contradicted < 0.05 and unknown < 0.5 and 0.9 < entailed <= 1
    assert 0 <= empty <= 1 and again == entailed


def test_the_quantised_model_agrees_with_fp32():
    assert scores("auto")[1] == pytest.approx(scores("fp32")[1], abs=0.03)


def test_a_model_for_another_job_is_refused():
    with pytest.raises(BackendError, match="trained for NLI"):
        backend.load(BackendConfig(MODEL, CACHE))

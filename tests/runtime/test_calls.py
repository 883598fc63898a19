from typing import Literal

import numpy as np
import pytest

from core import IMAGE
from scripted import ScriptedVQA, scripted_engine
from visprog import Box, Context, Image, Object, Objects, Uncertain, load_trace, module


def run(function, program="odd()"):
    return scripted_engine(modules=[module(name="odd")(function)]).run(program, IMAGE)


def returning(kind, make):
    def function():
        return make()

    function.__annotations__["return"] = kind
    return function


@pytest.mark.parametrize(
    ("kind", "make", "message"),
    [
        (int, lambda: 1 / 0, "odd() failed: ZeroDivisionError: division by zero (test_calls.py, line"),
        (int, lambda: exit(3), "odd() failed: SystemExit: 3"),
        (int, lambda: bytearray(2**62), "odd() failed: out of memory"),
        (int, lambda: "three", "odd() returned text, but it is declared to return a number."),
        (int, lambda: None, "odd() returned None"),
        (str, lambda: {}, "odd() returned a record"),
        (Image, lambda: IMAGE.array, "odd() returned a ndarray"),
        (Image, lambda: Uncertain.of(IMAGE), "odd() returned an Uncertain"),
        (Image, lambda: Image(IMAGE.array[:0]), "at least one pixel"),
        (float, lambda: float("nan"), "odd() returned a value that cannot be used"),
        (str, lambda: "x" * 200_000, "the limit is 100,000"),
        (list[str], lambda: ["x"] * 2000, "the limit is 1,000"),
        (list[str], lambda: [["x"]], "only text, numbers and truth values"),
        (Objects, lambda: Objects.from_boxes(IMAGE, [(0, 0, 1e12, 1)]), "must be finite numbers"),
        (Uncertain[bool], lambda: Uncertain.truth(7), "between 0 and 1"),
    ],
)
def test_a_faulty_module_fails_its_step_and_leaves_a_trace(kind, make, message, tmp_path):
    result = run(returning(kind, make))
    assert result.status == "error"
    assert message in result.error
    result.save_trace(tmp_path / "trace.json")
    assert load_trace(tmp_path / "trace.json").error == result.error


@pytest.mark.parametrize(
    ("kind", "make", "answer"),
    [
        (float, lambda: np.float32(0.5), "0.5"),
        (bool, lambda: np.bool_(True), "yes"),
        (list[str], lambda: ["a", np.int64(2)], "a, 2"),
        (str, lambda: "a\udcffb", "a?b"),
        (Object, lambda: Object(IMAGE, Box(0, 0, 5, 5), "dot"), "dot"),
        (Objects, lambda: Objects.from_boxes(IMAGE, np.array([[0, 0, 5, 5]]), [7]), "7"),
        (Uncertain[str], lambda: Uncertain("a", {"a": 0.6, None: 0.4}), "a"),
    ],
)
def test_ordinary_python_results_are_accepted(kind, make, answer):
    assert run(returning(kind, make)).answer == answer


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        ('"two", "Yes."', "2 True a"),
        ("4 / 2, False", "2 False a"),
        ("2.5, True", "times must be a whole number, not 2.5."),
        ('1, True, "c" if True else "a"', 'mode must be one of "a" | "b", not \'c\'.'),
    ],
)
def test_arguments_arrive_as_they_are_declared(arguments, outcome):
    def odd(times: int, flag: bool, mode: Literal["a", "b"] = "a") -> str:
        return f"{times!r} {flag!r} {mode}"

    result = run(odd, f"odd({arguments})")
    assert (result.answer or result.error).startswith(outcome)


def test_what_a_module_tells_its_context_reaches_a_saved_trace(tmp_path):
    def odd(context: Context) -> int:
        context.note("Read caf\udce9.jpg")
        context.tabulate("Scores", [{"a": np.int64(1), "b": float("nan"), "c": None}])
        return 1

    run(odd).save_trace(tmp_path / "trace.json")
    (step,) = load_trace(tmp_path / "trace.json").steps
    assert step.notes == ["Read caf?.jpg"]
    assert step.tables[0].rows == [{"a": 1, "b": "nan", "c": "None"}]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "The vqa could not run: out of memory. Close other programs"),
        (RuntimeError("CUDA out of memory. Tried to allocate"), "The vqa could not run: out of memory."),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "The vqa could not run: out of memory."),
        (KeyError("pixels"), "The vqa could not run: KeyError"),
    ],
)
def test_a_model_that_fails_is_named_and_the_engine_carries_on(error, message):
    class FailsOnce(ScriptedVQA):
        def answer(self, queries, top=1):
            self.answer = super().answer
            raise error

    engine = scripted_engine(vqa=FailsOnce())
    assert message in engine.run('ask(image, "What is it?")', IMAGE).error
    assert engine.run('ask(image, "What is it?")', IMAGE).answer == "cup"


def test_ctrl_c_is_not_swallowed():
    def odd() -> int:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(odd)

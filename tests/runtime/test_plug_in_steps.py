"""A plug-in's step cannot change an answer by doing nothing, nor hold up the engine."""

import asyncio
import threading

import pytest

from core import IMAGE, World
from scripted import scripted_engine
from visprog import Image, Objects, StepError, module
from visprog.errors import StepTimeout


@pytest.mark.parametrize("last", ["exists({})", "count({})"])
def test_a_plug_in_that_does_nothing_changes_nothing(last):
    calls = []

    @module
    def keep(objects: Objects) -> Objects:
        calls.append(objects)
        return objects

    world = World(a=[0.4] * 3)
    world.engine.registry.add(keep)
    plain, kept = (world.run(last.format(each)) for each in ('things("a")', 'keep(things("a"))'))
    assert plain.answer in ("yes", "1")
    assert (kept.answer, kept.confidence, len(calls)) == (plain.answer, plain.confidence, 1)


def test_a_step_that_hangs_is_left_behind_and_the_engine_goes_on():
    release = threading.Event()

    @module
    def hang() -> str:
        release.wait()
        return "late"

    engine = scripted_engine(modules=[hang], settings={"step_timeout": 0.05})
    hung = engine.run("hang()", IMAGE)
    engine.interpreter.step_timeout = 600
    later = engine.run('count(find("cup"))', IMAGE)
    release.set()
    assert isinstance(hung.failure, StepTimeout) and not hung.failure.in_model
    assert (hung.status, later.answer) == ("error", "2")
    assert "more than 0.05 s" in hung.error


def test_a_cancelled_error_fails_only_its_step():
    @module
    def cancel() -> str:
        raise asyncio.CancelledError

    assert isinstance(scripted_engine(modules=[cancel]).run("cancel()", IMAGE).failure, StepError)


def test_an_error_inside_a_library_gives_the_plug_ins_own_line():
    @module
    def careless(image: Image) -> str:
        return str(image.pil.convert("no such mode"))

    line = careless.function.__code__.co_firstlineno + 2
    error = scripted_engine(modules=[careless]).run("careless(image)", IMAGE).error
    assert f"test_plug_in_steps.py, line {line}" in error

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import World, shown

YES = {"yes": 0.9, "no": 0.1}
NO = {"no": 0.8, "yes": 0.2}


@pytest.mark.parametrize(
    ("program", "answer", "confidence"),
    [
        ('count(things("a"))', "2", 0.9 * 0.8 * 0.9 + 0.9 * 0.2 * 0.1 + 0.1 * 0.8 * 0.1),
        ('exists(things("a"))', "yes", 1 - 0.1 * 0.2 * 0.9),
        ('count(things("a")) > 0', "yes", 1 - 0.1 * 0.2 * 0.9),
        ('exists(passing(things("a"), "f"))', "yes", 1 - (1 - 0.81) * (1 - 0.08) * (1 - 0.1)),
        ('things("a")', "a, a", 0.9 * 0.8 * 0.9),
        ('say("y") and not say("n")', "yes", 0.9 * 0.8),
        ('say("n") or say("y")', "yes", 1 - 0.8 * 0.1),
        ('say("y") == say("n")', "no", 0.9 * 0.8 + 0.1 * 0.2),
        ('say("y") or say("n")', "yes", 0.9 + 0.1 * 0.5),  # what is never looked at counts as even
        ('"a" if say("y") else "b"', "a", 0.9),
        ('"a" if say("y") else "a"', "a", 1.0),
        ('say("n") if say("y") else say("two")', "no", 0.9 * 0.8),
        ('say("two") > 1', "yes", 0.6 + 0.2),  # "many" does not convert, so it supports neither answer
        ("A=say('y')\nB=say('n')\nC=EVAL(expr='{A} xor {B}')\nRESULT(var=C)", "yes", 0.74),
        ('side(things("low"))', "left", 0.3),  # `the` falls back on a rejected candidate
        ('[side(things("low")), side(things("low"), "vertical")]', "left, top", 0.3),  # counted once
    ],
)
def test_probabilities_are_carried_to_the_answer(program, answer, confidence):
    two = {"two": 0.6, "3": 0.2, "many": 0.1}
    result = World(a=[0.9, 0.8, 0.1], f=[0.9, 0.1, 1], low=[0.3], y=YES, n=NO, two=two).run(program)
    assert result.answer == answer
    assert result.confidence == pytest.approx(confidence, abs=1e-3)


@pytest.mark.parametrize(
    ("a", "b", "last", "answer", "kept_a", "kept_b"),
    [
        ([0.35, 0.4, 0.3], [], "exists(a)", "yes", ["a1"], None),
        ([0.9, 0.55, 0.6, 0.65], [], "count(a)", "3", ["a0", "a2", "a3"], None),
        ([0.45] * 10, [], "count(a)", "4", ["a0", "a1", "a2", "a3"], None),
        ([0.52, *[0.45] * 6], [], "count(a)", "3", ["a0", "a1", "a2"], None),
        ([0.45] * 4, [0.45] * 4, "count(a) + count(b) >= 3", "yes", None, None),
        ([0.45] * 4, [0.45] * 4, "count(a) * count(b) > 0", "yes", ["a0"], ["b0"]),
        ([0.45] * 6, [0.52], "count(a) > count(b)", "yes", ["a0"], []),
        ([0.3], [], "exists(a)", "no", [], None),
    ],
)
def test_the_answer_is_the_most_probable_and_the_objects_agree(a, b, last, answer, kept_a, kept_b):
    result = World(a=a, b=b).run(f'a = things("a")\nb = things("b")\n{last}')
    assert result.answer == answer
    for name, kept in (("a", kept_a), ("b", kept_b)):
        assert kept is None or shown(result, name) == kept
    for step in result.trace.steps:
        if step.module == "count":
            assert step.output.value == len(shown(result, step.refs[0]))


def test_an_object_rejected_by_two_steps_is_restored_in_both():
    result = World(a=[0.48] * 5, f=[0.48] * 5).run('a = things("a")\nb = passing(a, "f")\nexists(b)')
    assert result.answer == "yes"
    assert shown(result, "a") == shown(result, "b") == ["a0"]
    assert result.confidence == pytest.approx(1 - (1 - 0.48**2) ** 5, abs=1e-3)


def test_a_reversal_that_did_not_help_is_taken_back():
    result = World(a=[0.49, 0.4, 0.4], f=[0.0, 1, 1]).run('a = things("a")\nexists(passing(a, "f"))')
    assert (result.answer, shown(result, "a")) == ("yes", ["a1"])


def test_a_reversal_is_noted_and_changes_no_score():
    step = World(a=[0.4] * 3).run('exists(things("a"))').trace.steps[0]
    assert [item.id for item in step.reversed] == ["a0"]
    assert not step.corrected
    assert [item.score for item in step.output.items + step.output.rejected] == [0.4] * 3


def test_many_faint_candidates_do_not_make_an_object():
    result = World(a=[0.1] * 9).run('exists(things("a"))')
    assert result.answer == "no"
    assert result.confidence == pytest.approx(0.9**9, abs=1e-3)


@given(st.lists(st.tuples(*[st.sampled_from([0.42, 0.47, 0.56, 0.7, 0.95])] * 2), min_size=1, max_size=5))
def test_a_filtered_count_is_the_mode_of_every_possible_world(pairs):
    a, f = zip(*pairs, strict=True)
    worlds = [0.0] * (len(pairs) + 1)
    for world in itertools.product((0, 1), repeat=len(pairs)):
        chances = (p * q if holds else 1 - p * q for holds, (p, q) in zip(world, pairs, strict=True))
        worlds[sum(world)] += math.prod(chances)
    result = World(a=a, f=f).run('a = things("a")\nb = passing(a, "f")\ncount(b)')
    assert worlds[int(result.answer)] == pytest.approx(max(worlds))
    assert result.confidence == pytest.approx(max(worlds), abs=1e-3)
    assert len(shown(result, "b")) == int(result.answer)
    assert set(shown(result, "b")) <= set(shown(result, "a"))


@pytest.mark.parametrize(
    ("program", "step", "change", "subject", "probability", "answer"),
    [
        ('x = things("a")\ncount(x)', "x", "drop", "a1", 0.3, "1"),
        ('x = things("c")\ncount(x)', "x", "keep", "c1", 0.2, "2"),
        ('x = passing(things("a"), "f")\ncount(x)', "x", "drop", "a0", 0.2, "0"),  # a1 does not matter
        ('x = say("n")\nsay("y") and not x', "x", "value", "yes", 0.2, "no"),
        ('x = the(things("wide"))\nside(x)', "x", "choose", "wide15", 0.42, "right"),
    ],
)
def test_the_weakest_step_is_the_likeliest_reversal_that_changes_the_answer(
    program, step, change, subject, probability, answer
):
    world = World(a=[0.99, 0.7], c=[0.99, 0.2], f=[0.8, 0], y=YES, n=NO, wide=[0.9, *[0] * 14, 0.87])
    weakest = world.run(program).trace.weakest
    assert (weakest.step, weakest.change, weakest.answer) == (step, change, answer)
    assert (weakest.value or weakest.object.id) == subject
    assert weakest.probability == pytest.approx(probability, abs=0.03)


def test_there_is_no_weakest_step_when_no_one_reversal_matters():
    assert World(a=[0.9, 0.9]).run('exists(things("a"))').trace.weakest is None


def test_a_what_if_never_runs_a_module_that_is_not_safe_to_replay():
    world = World(a=[0.6], x="1", y="2")
    assert world.run('say("x") if exists(things("a")) else say("y")').answer == "1"
    assert world.ran == ["a", "x"]

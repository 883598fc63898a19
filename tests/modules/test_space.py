import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripted import picture, scripted_engine

ROOM = [
    ("cup", (10, 10, 30, 30)),
    ("cup", (150, 85, 190, 115)),
    ("dog", (80, 45, 120, 75)),
    ("spoon", (124, 55, 134, 65)),
    ("person", (95, 55, 105, 65)),
]
FIRST_CUP, SECOND_CUP, SPOON, PERSON = (ROOM[n][1] for n in (0, 1, 3, 4))


def boxes(program, things=ROOM, **backends):
    return [tuple(item.box) for item in scripted_engine(**backends).run(program, picture(things)).value]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ('left_of(find("cup"), find("dog"))', [FIRST_CUP]),
        ('right_of(find("cup"), find("dog"))', [SECOND_CUP]),
        ('above(find("cup"), find("dog"))', [FIRST_CUP]),
        ('below(find("cup"), find("dog"))', [SECOND_CUP]),
        ('in_front_of(find("cup"), find("dog"))', [SECOND_CUP]),
        ('behind(find("cup"), find("dog"))', [FIRST_CUP]),
        ('inside(find("person") | find("spoon"), find("dog"))', [PERSON]),
        ('near(find("cup") | find("spoon"), find("dog"))', [SPOON]),
        ('leftmost(find("cup"))', [FIRST_CUP]),
        ('rightmost(find("cup"))', [SECOND_CUP]),
        ('largest(find("cup"))', [SECOND_CUP]),
        ('smallest(find("cup"))', [FIRST_CUP]),
        ('on_side(find("cup"), "right")', [SECOND_CUP]),
        ('on_side(find("cup"), "top")', [FIRST_CUP]),
        ('leftmost(find("bus"))', []),
    ],
)
def test_spatial_modules_keep_the_right_objects(program, expected):
    assert boxes(program) == expected


@pytest.mark.parametrize("relation", ["left_of", "right_of", "above", "below", "inside", "near", "behind"])
def test_an_anchor_is_never_in_its_own_result(relation):
    assert boxes(f'{relation}(find("dog"), find("dog"))') == []


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('side(find("spoon"))', "right"),
        ('side(leftmost(find("cup")))', "left"),
        ('side(largest(find("cup")), "vertical")', "bottom"),
    ],
)
def test_side_names_the_half_of_the_picture(program, answer):
    assert scripted_engine().run(program, picture(ROOM)).answer == answer


def test_a_close_call_is_less_confident_than_a_clear_one():
    def confidence(x):
        things = [("cup", (x, 5, x + 20, 25)), ("dog", (90, 60, 110, 80))]
        return scripted_engine().run('exists(left_of(find("cup"), find("dog")))', picture(things)).confidence

    assert confidence(89) < 0.75 < 0.95 < confidence(10)


def test_judging_depth_without_a_depth_model_is_noted():
    result = scripted_engine().run('count(behind(find("cup"), find("dog")))', picture(ROOM))
    assert any("No depth model" in note for note in result.notes)


def test_a_depth_model_overrules_height_in_the_picture():
    class TopIsNear:
        def nearness(self, images):
            return [np.linspace(1, 0, 30)[:, None].repeat(50, 1) for _ in images]

    assert boxes('in_front_of(find("cup"), find("dog"))', depth=TopIsNear()) == [FIRST_CUP]


def test_objects_of_different_images_are_not_related():
    program = 'count(left_of(find("cup", left), find("dog", right)))'
    assert scripted_engine().run(program, picture(ROOM), picture(ROOM)).answer == "0"


@given(
    st.lists(st.integers(-4, 4), min_size=1, max_size=4),
    st.sampled_from(
        [
            'left_of(find("spoon"), find("cup"))',
            'right_of(find("spoon"), find("cup"))',
            'on_side(find("spoon"), "left")',
        ]
    ),
    st.sampled_from(["exists({})", "count({})", "count({}) > 0"]),
)
@settings(max_examples=40)
def test_near_ties_never_add_up_to_an_answer_that_the_picture_contradicts(shifts, chosen, question):
    spoons = [("spoon", (90 + dx, 35 + 20 * n, 110 + dx, 50 + 20 * n)) for n, dx in enumerate(shifts)]
    result = scripted_engine().run(question.format(chosen), picture([("cup", (85, 5, 115, 30)), *spoons]))
    truth = sum(dx > 0 if chosen.startswith("right") else dx < 0 for dx in shifts)
    assert result.value == (truth if question == "count({})" else truth > 0)
    assert not any(step.reversed for step in result.trace.steps)

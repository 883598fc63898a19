"""Every module that perceives, answered from a scene graph."""

import pytest

from scripted import picture, scripted_engine
from visprog import Box, Scene, SceneObject

STREET = Scene(
    (
        SceneObject(Box(10, 20, 40, 100), "man", {"pose": "standing", "color": "gray"}),
        SceneObject(Box(60, 30, 90, 110), "woman", {"pose": "sitting", "color": "red", "scarf": "yes"}),
        SceneObject(Box(15, 15, 35, 30), "hat", {"color": "red", "material": "fabric"}),
        SceneObject(Box(80, 40, 190, 90), "car", {"color": "yellow", "material": "metal", "size": "small"}),
        SceneObject(Box(150, 5, 170, 20), "bus", {"color": "blue", "material": "metal", "size": "large"}),
    ),
    ((0, "looks at", 1),),
)


def run(program):
    return scripted_engine().run(program, picture([]), scene=STREET)


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('count(find("people"))', "2"),
        ('count(find("vehicles"))', "2"),
        ('count(find("gold automobile"))', "1"),
        ('count(find("grey coloured person"))', "1"),
        ('count(find("non-metallic thing"))', "3"),
        ('count(find("red or blue thing"))', "3"),
        ('query("colour", find("bus"))', "blue"),
        ('matches(find("car"), "metallic")', "yes"),
        ('choose(find("car"), "Which color?", ["blue", "gold"])', "gold"),
        ('name(where(find("person"), "Is it sitting?"))', "woman"),
        ('name(pick(find("person"), "the one who is standing"))', "man"),
        ('name(having(find("person"), "red hat"))', "man"),
        ('name(lacking(find("person"), "hat"))', "woman"),
        ('name(having(find("person"), "scarf"))', "woman"),
        ('name(related(find("person"), "watching", find("person")))', "man"),
        ('name(related(find("thing"), "on top of", find("man")))', "hat"),
        ('name(related(find("vehicle"), "far from", find("woman")))', "bus"),
        ('name(touching(find("vehicle"), find("person")))', "car"),
        ('name(hidden(find("vehicle")))', "car"),
        ('name(largest(find("vehicle")))', "bus"),
        ('exists(larger(find("car"), find("bus")))', "no"),
        ('count(unique("color", find("thing")))', "3"),
        ('count(shared("color", find("thing")))', "2"),
        ('count(different("color", find("thing"), find("hat")))', "3"),
        ('name(left_of(find("person"), find("car")))', "woman"),
        ('area(find("bus"))', "300"),
        ("contents()", "car, man, woman, hat, bus"),
    ],
)
def test_a_scene_graph_answers_with_no_model(program, answer):
    result = run(program)
    assert (result.answer, result.trace.models) == (answer, {})


@pytest.mark.parametrize(
    "program",
    [
        'where(find("person"), "Is it asleep?")',
        'having(find("person"), "helmet")',
        'related(find("person"), "driving", find("car"))',
        'choose(image, "Day or night?", ["day", "night"])',
        'pick(find("person"), "the happy one")',
    ],
)
def test_what_the_graph_does_not_say_is_an_error_and_not_a_no(program):
    result = run(program)
    assert (result.status, result.trace.models) == ("error", {})
    assert "The scene graph" in result.error

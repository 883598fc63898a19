import pytest

from scripted import picture, scripted_engine

SHELF = [
    ("cup", (4, 4, 24, 24)),
    ("cup", (85, 45, 115, 75)),
    ("cup", (150, 75, 190, 115)),
    ("dog", (130, 20, 160, 45)),
]
SMALL, MIDDLE, LARGE, DOG = (box for _, box in SHELF)


def run(program, things=SHELF):
    return scripted_engine().run(
        program.replace("CUPS", 'find("cup")').replace("DOG", 'find("dog")'), picture(things)
    )


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("topmost(CUPS)", [SMALL]),
        ("bottommost(CUPS)", [LARGE]),
        ("frontmost(CUPS)", [LARGE]),
        ("backmost(CUPS)", [SMALL]),
        ("central(CUPS)", [MIDDLE]),
        ('nth(CUPS, 2, "left")', [MIDDLE]),
        ('nth(CUPS, 3, "right")', [SMALL]),
        ('nth(CUPS, 3, "smallest")', [LARGE]),
        ('nth(CUPS, 4, "top")', []),
        ("nearest(CUPS | DOG, DOG)", [MIDDLE]),
        ("farthest(CUPS, DOG)", [SMALL]),
        ("larger(CUPS, DOG)", [LARGE, MIDDLE]),
        ("smaller(CUPS, DOG)", [SMALL]),
        ('in_part(CUPS, "middle")', [MIDDLE]),
        ('in_part(CUPS, "corner")', [LARGE, SMALL]),
        ('in_part(CUPS | DOG, "edge")', [LARGE, SMALL]),
        ('in_part(CUPS | DOG, "top right")', [DOG]),
        ('in_part(CUPS, "foreground")', [LARGE]),
        ('in_part(DOG, "background")', [DOG]),
        ("between(CUPS, leftmost(CUPS) | rightmost(CUPS))", [MIDDLE]),
        ("between(DOG, leftmost(CUPS) | central(CUPS))", []),
        ("the(left_of(CUPS, DOG))", [MIDDLE]),
        ('pick(CUPS | DOG, "the brown dog")', [DOG]),
    ],
)
def test_objects_are_chosen_by_place_size_and_description(program, expected):
    assert sorted(tuple(item.box) for item in run(program).value) == sorted(expected)


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ("area(DOG)", "750"),
        ("area(image)", "24000"),
        ("width(DOG)", "30"),
        ("height(image)", "120"),
        ("share(CUPS)", "12.1"),
        ('share(find("bus"))', "0"),
        ("distance(leftmost(CUPS), central(CUPS))", "98"),
        ("locate(DOG)", "at the top right"),
        ("locate(CUPS)", "at the top left, in the middle and at the bottom right"),
        ("name(largest(smallest(CUPS) | DOG))", "dog"),
        ('name(smallest(find("red cup") | find("brown dog")))', "red cup"),
        ('name(above(find("thing"), rightmost(CUPS)) - CUPS)', "dog"),
        ("contents()", "cup, dog"),
        ("dimensions()", "200 x 120"),
    ],
)
def test_measures_places_and_names(program, answer):
    assert run(program).answer == answer


def test_a_close_race_is_less_sure_than_a_clear_one():
    def confidence(x):
        return run(
            "side(leftmost(CUPS), 'vertical')", [("cup", (10, 5, 30, 25)), ("cup", (x, 90, x + 20, 110))]
        ).confidence

    assert confidence(11) < 0.7 < 0.95 < confidence(60)


@pytest.mark.parametrize(
    ("program", "status", "words"),
    [
        ('nth(CUPS, 0, "left")', "error", "counts from 1"),
        ("between(CUPS, DOG)", "unsure", "two ends"),
        ('locate(find("bus"))', "unsure", "No bus was found"),
        ('pick(CUPS, " ")', "error", "description is empty"),
        ("cannot_tell()", "unsure", "cannot be told from a picture"),
        ("cannot_do()", "error", "nothing was done"),
        ("not_english()", "error", "not in English"),
    ],
)
def test_what_cannot_be_answered_says_why(program, status, words):
    result = run(program)
    assert (result.status, result.answer) == (status, None)
    assert words in result.error

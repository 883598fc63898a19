import pytest

from scripted import ScriptedVQA, blobs, picture, scripted_engine

# The first person has a lantern on the head, the second one at the feet, and the third a cup.
CREW = [
    ("person", (10, 10, 40, 110)),
    ("lantern", (18, 12, 32, 24)),
    ("person", (42, 10, 72, 110)),
    ("lantern", (50, 95, 64, 107)),
    ("person", (120, 10, 150, 110)),
    ("cup", (135, 50, 148, 65)),
]


class SeesHats(ScriptedVQA):
    """Takes a lantern for a hat."""

    def _answer(self, image, question):
        return super()._answer(image, question.replace("hat", "lantern"))


def lefts(program):
    result = scripted_engine(vqa=SeesHats()).run(program, picture(CREW))
    return sorted(item.box.x0 for item in result.value)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ('having(find("person"), "lantern")', [10, 42]),
        ('having(find("person"), "cups")', [120]),
        ('having(find("person"), "blue cup")', []),
        ('lacking(find("person"), "cup")', [10, 42]),
        ('lacking(find("dog"), "cup")', []),
    ],
)
def test_a_thing_goes_to_its_owner(program, expected):
    assert lefts(program) == expected


def test_a_hat_is_sought_on_the_head():
    assert lefts('having(find("person"), "hat")') == [10]


def test_a_neighbour_is_greyed_out():
    vqa = ScriptedVQA()
    things = [("person", (10, 10, 60, 110)), ("dog", (60, 10, 110, 110))]
    scripted_engine(vqa=vqa).run('where(find("person") | find("dog"), "Is it asleep?")', picture(things))
    assert [len(blobs(query.image)) for query in vqa.calls] == [1, 1]


@pytest.mark.parametrize(
    "program",
    [
        'exists(lacking(find("person"), "lantern"))',
        'count(lacking(find("person"), "lantern")) > 0',
        'exists(find("person") - having(find("person"), "lantern"))',
    ],
)
def test_small_doubts_about_many_accuse_nobody(program):
    crowd = [("person", (x, 10, x + 12, 110)) for x in range(4, 190, 16)]
    vqa = ScriptedVQA({"Does the person have a lantern?": {"yes": 0.75, "no": 0.25}})
    result = scripted_engine(vqa=vqa).run(program, picture(crowd))
    assert result.answer == "no"
    assert 0.6 < result.confidence < 0.8


def test_a_check_of_nobody_says_so():
    result = scripted_engine().run('exists(lacking(find("dog"), "collar"))', picture(CREW))
    assert "No dog was found, so none was checked for the collar." in result.notes

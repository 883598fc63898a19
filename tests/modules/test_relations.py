import pytest

from scripted import ScriptedVQA, picture, scripted_engine
from visprog_modules.perception.relations import read_relation

# A cup stands on the bus, a dog is below it, and a spoon lies far off.
YARD = [
    ("bus", (20, 40, 100, 70)),
    ("cup", (30, 20, 50, 40)),
    ("dog", (60, 85, 90, 110)),
    ("spoon", (170, 5, 190, 15)),
    ("person", (75, 45, 85, 60)),
]


def holds(first, phrase, second, **backends):
    program = f"exists(related(find({first!r}), {phrase!r}, find({second!r})))"
    return scripted_engine(**backends).run(program, picture(YARD))


@pytest.mark.parametrize(
    ("first", "phrase", "second", "answer"),
    [
        ("cup", "on top of", "bus", True),
        ("dog", "on", "bus", False),
        ("dog", "beneath", "bus", True),
        ("dog", "under", "spoon", False),
        ("cup", "at the left side of", "spoon", True),
        ("cup", "is to the right of", "spoon", False),
        ("dog", "ahead of", "bus", True),
        ("spoon", "far from", "bus", True),
        ("dog", "far away from", "bus", False),
        ("dog", "right next to", "bus", True),
        ("bus", "contains", "person", True),
        ("person", "outside", "bus", False),
        ("dog", "outside", "bus", True),
        ("dog", "not on", "bus", True),
        ("cup", "off", "bus", False),
        ("spoon", "parallel to", "bus", True),
        ("dog", "far from", "cat", False),
        ("cat", "outside", "bus", False),
    ],
)
def test_a_relation_of_place_is_measured(first, phrase, second, answer):
    assert (
        holds(first, phrase, second, vqa=ScriptedVQA({"Is there a cat in the picture?": "no"})).value
        is answer
    )


@pytest.mark.parametrize(("phrase", "answer"), [("facing", False), ("facing away from", True)])
def test_the_vision_model_judges_the_plain_form_of_a_denied_relation(phrase, answer):
    vqa = ScriptedVQA({"Is the dog facing a spoon?": "no"})
    assert holds("dog", phrase, "spoon", vqa=vqa).value is answer
    assert [query.question for query in vqa.calls] == ["Is the dog facing a spoon?"]


def test_touching_needs_contact_whatever_the_model_says():
    assert [holds(kind, "touching", "bus").value for kind in ("cup", "dog")] == [True, False]


@pytest.mark.parametrize(
    ("phrase", "name", "judge"),
    [
        ("is located on the left hand side of", "left of", "geometry"),
        ("parked next to", "near", "model"),
        ("sitting on", "on", "model"),
        ("juggling", "juggling", "model"),
    ],
)
def test_a_verb_is_left_to_the_model(phrase, name, judge):
    assert (read_relation(phrase).name, read_relation(phrase).judge) == (name, judge)


def test_only_the_one_behind_is_hidden():
    things = [("dog", (20, 20, 80, 70)), ("cup", (60, 50, 100, 100)), ("spoon", (150, 20, 180, 40))]
    assert scripted_engine().run('hidden(find("thing"))', picture(things)).value.labels == ["dog"]

"""The shipped adapter, on requests of every kind. A change to it or to the corpus must keep these right."""

import numpy as np
import pytest

from visprog import Box, Engine, Image, InputError, Scene, SceneObject, module, singular

pytestmark = pytest.mark.models

BLANK = Image(np.zeros((200, 400, 3), np.uint8))
THINGS = [
    ("truck", "red", (10, 100, 90, 180)),
    ("truck", "blue", (110, 120, 160, 170)),
    ("truck", "blue", (300, 130, 330, 160)),
    ("kite", "green", (200, 10, 230, 40)),
    ("person", "white", (350, 90, 380, 190)),
]
STREET = Scene(tuple(SceneObject(Box(*box), label, {"color": colour}) for label, colour, box in THINGS))


@module(examples={"What share of the picture is plants?": "greenery()"})
def greenery() -> float:
    """How much of the picture is vegetation."""
    return 0.25


@pytest.fixture(scope="module")
def engine():
    return Engine()


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ("How many trucks can you see?", "3"),
        ("how mnay blue trucks", "2"),
        ("Are there more trucks than kites?", "yes"),
        ("What colour is the biggest truck?", "red"),
        ("The kite is above the person.", "yes"),
        ("How many trucks and how many kites?", "trucks: 3, kites: 1"),
        ("What colour are the two rightmost trucks?", "blue"),
        ("Is the kite the only green thing?", "yes"),
        ("a kite, with no trucks", "no"),
        ("Count the kites and draw a box around each one", "1"),
    ],
)
def test_a_question_gets_its_answer_on_a_scene(engine, request_, answer):
    result = engine.ask(request_, BLANK, scene=STREET)
    assert (result.status, result.answer) == ("ok", answer), result.program


def test_a_table_names_its_objects(engine):
    rows = engine.ask("List each object and its colour", BLANK, scene=STREET).rows
    assert sorted((row["name"], row["color"]) for row in rows) == sorted(thing[:2] for thing in THINGS)


@pytest.mark.parametrize(
    ("request_", "program"),
    [
        (
            "remove the kite and blur the boy's face",
            'erase(find("kite")); blur(inside(faces(), find("boy")))',
        ),
        (
            "Pixelate the largest van, then erase the cones",
            'pixelate(largest(find("van"))); erase(find("cone"))',
        ),
        ("The people should be blacked out.", 'black_out(find("person"))'),
        ("Make everything black and white except the umbrella", 'colorpop(find("umbrella"))'),
        ("Blur every face but the smallest", "blur(faces() - smallest(faces()))"),
        ("Erase the couches and blur the mayor", 'erase(find("couch")); blur(find("mayor"))'),
        ("Are there any cookies?", 'exists(find("cookie"))'),
        ("How many cars drove past?", 'count(moving(find("car")))'),
        ("How long did each person stay?", '[duration(x) for x in find("person")]'),
        ("How many dogs crossed the line to the left?", 'count(crossing(find("dog"), "line", "left"))'),
        ("When does a tram appear?", 'when(find("tram"))'),
        ("What is the total?", 'read_off(image, "What is the total?")'),
        ('photos with the word "warranty"', 'says(image, "warranty")'),
        ("black out the phone numbers", 'black_out(find_text("phone number"))'),
        ("What is the man doing?", 'ask(image, "What is the man doing?")'),
        ("What is the capital of Peru?", "decline()"),
    ],
)
def test_a_request_gets_its_program_with_no_objection(engine, request_, program):
    plan = engine.plan(request_)
    assert (plan.program.source, plan.misfits) == (program, ())


@pytest.mark.parametrize(
    ("images", "request_", "program"),
    [
        (2, "There are two geese in the left image.", 'count(find("goose", left)) == 2'),
        (3, "Which photo has the most dogs?", 'name(max(images, key=lambda i: count(find("dog", i))))'),
        (3, "What do these photos have in common?", "in_common()"),
    ],
)
def test_a_request_about_several_photos(engine, images, request_, program):
    assert engine.plan(request_, images).program.source == program


def test_a_conversation(engine):
    counted = engine.ask("How many trucks can you see?", BLANK, scene=STREET)
    assert engine.ask("How many of those are red?", after=counted).answer == "1"
    edited = engine.ask("Black out the trucks", after=counted)
    both = engine.plan("Also blur the kite", after=edited).program
    assert both.source == 'black_out(find("truck"))\nblur(find("kite"))'
    with pytest.raises(InputError, match="earlier answer"):
        engine.plan("Why?")


def test_a_plug_in_is_used_when_asked_for_in_other_words(engine):
    extended = Engine(modules=[greenery])
    extended.models.loaded = engine.models.loaded
    assert extended.ask("How much greenery is there?", BLANK).answer == "0.25"


@pytest.mark.parametrize("word", ["couches", "benches", "trucks", "vegetation", "bacon", "hurdles"])
def test_a_noun_is_copied_whole(engine, word):
    source = engine.plan(f"Can you see any {word}?").program.source
    assert singular(source.split('"')[1]) == singular(word)

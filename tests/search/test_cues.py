import pytest

from scripted import scripted_engine
from visprog import INPUT, Image, Objects, module
from visprog.search.cues import cue_for


@module(kind="search", says="{species} bird")
def spot(species: str, image: Image = INPUT) -> Objects:
    """The birds of a species."""
    return Objects(image)


def cue(program, request=None):
    engine = scripted_engine(modules=[spot])
    return cue_for(engine.check(program, 1), engine.registry.modules, request)


def spelled(cue):
    return " and ".join("not " * (not wanted) + phrase for phrase, wanted in cue.phrases.items())


def test_a_cue_is_what_the_program_needs_to_see():
    expected = {
        'exists(find("red van"))': "red van",
        'exists(spot("wading"))': "wading bird",
        "exists(faces())": "face",
        'not exists(find("dog"))': "not dog",
        'count(find("person")) > 3 and exists(find("dog"))': "person and dog",
        'count(find("dog")) == 0': "not dog",
        '2 > count(find("dog"))': "not dog",
        'count(find("dog")) != 0': "dog",
        'count(find("dog")) < count(find("cat"))': "cat",
        'not (exists(find("dog")) or exists(find("cat")))': "not dog and not cat",
        'exists(find("dog") | find("cat"))': "dog and cat",
        'exists(find("cup") - find("red cup"))': "cup",
        'exists(left_of(find("cup"), find("spoon")))': "cup and spoon",
        'exists(filter(find("car"), "red"))': "car and red car",
        'query("color", find("car")) != "red"': "car and not red car",
        'any(query("color", x) == "red" for x in find("car"))': "car and red car",
        'ask(image, "Is it raining?") == "no"': "not Is it raining?",
        '"no" if exists(find("dog")) else "yes"': "not dog",
        'B=LOC(image=IMAGE,object="dog")\nN=COUNT(box=B)\nA=EVAL(expr="{N} < 1")\nR=RESULT(var=A)': "not dog",
        'exists(having(find("person"), "helmet"))': "person and person with helmet",
        'exists(lacking(find("person"), "helmet"))': "person",
        'not matches(find("car"), "red")': "car and not red car",
        "1 < 2": "",
    }
    engine = scripted_engine(modules=[spot])
    found = {
        text: spelled(cue_for(engine.check(text, 1), engine.registry.modules, None)) for text in expected
    }
    assert found == expected


@pytest.mark.parametrize(
    ("program", "request_", "expected"),
    [
        ('exists(find("dog"))', "a dog outdoors", "dog and a dog outdoors"),
        ('not exists(find("dog"))', "dog-free photos", "not dog"),
        ('exists(lacking(find("person"), "hat"))', "someone missing a hat", "person"),
    ],
)
def test_the_request_is_a_cue_only_when_nothing_is_negated(program, request_, expected):
    assert spelled(cue(program, request_)) == expected

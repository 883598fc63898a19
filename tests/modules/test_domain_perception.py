import pytest

from scripted import picture, scripted_engine
from visprog import Box, Scene, SceneObject

SHELF = """
background = ["plain surface"]
[perception]
things = "segmenter"
[attributes.size]
values = ["small", "large"]
synonyms = { large = ["big"] }
threshold = 0.25
[attributes.color]
values = ["red", "blue", "pink"]
synonyms = { red = ["crimson"] }
[attributes.product]
values = ["cup", "spoon", "lantern"]
synonyms = { lantern = ["lamp"] }
noun = true
"""
THINGS = [("cup", (10, 10, 50, 50)), ("cup", (70, 10, 90, 30)), ("lantern", (120, 60, 170, 110))]
SCENE = Scene(
    (
        SceneObject(Box(10, 10, 50, 50), "spoon", {"size": "small", "color": "blue", "product": "spoon"}),
        SceneObject(Box(70, 10, 90, 30), "cup", {"size": "small", "color": "red", "product": "cup"}),
    ),
    ((1, "left of", 0),),  # against the boxes, to show which is believed
)


@pytest.fixture
def engine_for(tmp_path):
    def make(text=SHELF):
        (tmp_path / "shelf.toml").write_text(text)
        return scripted_engine(settings={"domain": str(tmp_path / "shelf.toml")})

    return make


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('count(find("thing"))', "3"),
        ('count(find("big crimson cups"))', "1"),
        ('count(find("small lamp"))', "0"),
        ('query("product", find("pink object"))', "lantern"),
        ('query("size", rightmost(find("cup")))', "small"),
        ('count(same("size", find("thing"), find("lamp")))', "1"),
    ],
)
def test_a_domain_s_attributes_are_read_from_the_pixels(engine_for, program, answer):
    result = engine_for().run(program, picture(THINGS))
    assert result.answer == answer
    assert set(result.trace.models) == {"segmenter", "matcher"}


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ('count(find("crimson thing"))', "1"),
        ('query("color", find("spoon"))', "blue"),
        ('exists(left_of(find("cup"), find("spoon")))', "yes"),
        ('exists(above(find("cup"), find("spoon")))', "yes"),
    ],
)
def test_a_scene_stands_in_for_every_model(engine_for, program, answer):
    result = engine_for().run(program, picture(THINGS), scene=SCENE)
    assert (result.answer, result.trace.models, result.trace.oracle) == (answer, {}, True)

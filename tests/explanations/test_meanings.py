"""Explanations go by what a module declares, and never by its name."""

import re
from dataclasses import replace

import pytest

from scripted import TABLE, picture, picture_file, scripted_engine
from visprog import Box, Context, Image, InputError, Object, Objects, Scene, SceneObject, module
from visprog.evaluation.blame import blame
from visprog.evaluation.datasets.items import Item
from visprog.explanations import explain, narrate
from visprog.registry import Registry

BUILT_IN = Registry.load().modules
LEFT = 'count(left_of(find("cup"), find("spoon")))'


def run_renamed(program, image):
    """On an engine that has each built-in under another name."""
    copies = [replace(m, signature=replace(m.signature, name=f"my_{name}")) for name, m in BUILT_IN.items()]
    engine = scripted_engine(modules=copies)
    trace = engine.run(re.sub(rf"\b({'|'.join(BUILT_IN)})\(", r"my_\1(", program), image).trace
    for step in trace.steps:
        if step.module in BUILT_IN and not step.operator:  # the compiler inserted it
            step.module = f"my_{step.module}"
    return engine, trace


@pytest.mark.parametrize(
    "program",
    [
        LEFT,
        'exists(related(filter(find("cup"), "red"), "on", where(find("thing"), "Is it blue?")))',
        'count(same("color", on_side(find("cup"), "top"), largest(find("cup"))))',
        'query("color", find("cup")) == ask(crop(find("spoon")), "What color is it?")',
        'choose(image, "Is there a cup?", ["yes", "no"]) and side(leftmost(segment(find("cup")))) == "left"',
        'blur(find("cup"), emoji(find("spoon"), "smiling_face", tag(label(find("cup"), ["cup", "bus"]))))',
        'side(find("dog"))',
        "decline()",
        "B=LOC(image=IMAGE,object='TOP')\nI=CROP(image=IMAGE,box=B)\nC=LOC(image=I,object='cup')\n"
        "N=COUNT(box=C)\nA=EVAL(expr='{N} + 1')\nR=RESULT(var=A)",
    ],
)
def test_renamed_built_ins_give_the_same_sentences_and_claims(program):
    usual, (_, renamed) = scripted_engine().run(program, picture()).trace, run_renamed(program, picture())
    assert explain(renamed) == explain(usual)
    assert list(narrate(renamed).values()) == list(narrate(usual).values())


@pytest.mark.parametrize(
    ("things", "edges", "answer", "stage"),
    [
        (TABLE, ((0, "left of", 2),), "1", "relations"),
        ([*TABLE, ("cup", (20, 80, 50, 110))], (), "3", "detection"),
        ([TABLE[0], ("bowl", TABLE[1][1]), TABLE[2]], (), "1", "attributes"),
    ],
)
def test_renamed_built_ins_get_the_same_blame(tmp_path, things, edges, answer, stage):
    path, engine = picture_file(tmp_path / "table.png"), scripted_engine()
    scene = Scene(tuple(SceneObject(Box(*box), label, {}) for label, box in things), edges)
    item = Item(id="1", question="How many?", images=(str(path),), answer=answer)
    other, renamed = run_renamed(LEFT, path)
    assert blame(engine, item, engine.run(LEFT, path).trace, scene)[0] == stage
    assert blame(other, item, renamed, scene)[0] == stage


@module
def port_of(objects: Objects, anchor: Object, context: Context) -> Objects:
    """Those left of the anchor."""
    return BUILT_IN["left_of"](objects, anchor, context)


@module
def unexplained(objects: Objects, anchor: Object) -> Objects:
    return objects


@module
def widest(objects: Objects) -> Objects:
    """The one that is widest."""
    return objects.top(1, by=[item.box.width for item in objects])


@module(says={"*": "{n:th} in line for {prize:a}", "nothing": "out of luck"})
def queued(objects: Objects, n: int = 2, prize: str = "apple") -> Objects:
    return objects


@module
def smudge(objects: Objects, image: Image) -> Image:
    """Smudges them."""
    return image


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ('count(port_of(find("cup"), find("spoon")))', "There are two cups to the left of the spoon."),
        (
            'count(unexplained(find("cup"), find("spoon")))',
            "There are two cups picked by “unexplained” for the spoon.",
        ),
        ('query("color", widest(find("cup")))', "The cup that is widest is red."),
        ('count(queued(find("cup")))', "There are two cups second in line for an apple."),
        ('count(queued(find("cup"), 1, "nothing"))', "There are two cups out of luck."),
        (
            'smudge(find("spoon"), blur(find("cup")))',
            "The two cups are blurred, and for the spoon, “smudge” (smudges them) gives this image.",
        ),
    ],
)
def test_a_plug_in_is_worded_from_its_declaration_or_its_docstring(program, text):
    engine = scripted_engine(modules=[port_of, unexplained, widest, queued, smudge])
    assert engine.run(program, picture()).explanation == text


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"kind": "verb"}, "Use one of: search"),
        ({"says": "{object} {is} odd"}, "has the slot {object}. Use one of: objects"),
        ({"step": "look at {objects"}, "stray brace"),
    ],
)
def test_a_wrong_declaration_is_refused_with_the_fix(declared, message):
    with pytest.raises(InputError, match=re.escape(message)):
        module(**declared)(widest.function)

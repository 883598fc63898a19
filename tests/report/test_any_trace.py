"""Whatever the trace reader accepts, the report can show."""

import copy
import json
import random

import pytest
from json_trees import places

from scripted import ScriptedDetector, picture, scripted_engine
from visprog import InputError
from visprog.registry import Registry
from visprog.report import render_report
from visprog.trace import parse_trace

PROGRAMS = [
    'count(left_of(find("cup"), find("spoon")) | same("color", find("cup"), largest(find("cup")))) + 1',
    'ask(crop(find("spoon")), "Blue?") if exists(find("cup") - where(find("cup"), "Blue?")) else "no"',
    "B=LOC(image=IMAGE,object='cup')\nI=CROP_ABOVE(image=IMAGE,box=B)\nA=VQA(image=I,question='What?')\n"
    "E=EVAL(expr=\"not ({A} == 'cup')\")\nR=RESULT(var=E)",
    'blur(related(find("cup"), "on", find("thing")), tag(label(find("cup"), ["cup", "bus"])))',
    'query("color", find("dog"))',
    '{"a": [area(x) for x in find("cup") if query("color", x) == "red"],'
    ' "b": side(max(find("cup"), key=area))}',
]
MEANINGS = [item.meaning.model_dump() for item in Registry.load().modules.values()]
ODD = [
    None,
    "",
    " ",
    "the",
    "{is} {0}",
    "OBJECTS0",
    "image",
    0,
    -1,
    1e-320,
    1e7,
    1e308,
    10**400,
    True,
    [],
    {},
    [[]],
]


def damaged(original, rng):
    """With a few values swapped for odd ones, for others from the trace, or for another module's meaning."""
    data = copy.deepcopy(original)
    for _ in range(rng.randint(1, 3)):
        spots = list(places(data))
        parent, key = rng.choice(spots)
        alike = [other[name] for other, name in spots if name == key]
        parent[key] = copy.deepcopy(rng.choice(rng.choice([ODD, alike, alike])))
    for step in data["steps"] if isinstance(data["steps"], list) else ():
        if isinstance(step, dict) and rng.random() < 0.2:
            step["meaning"] = rng.choice(MEANINGS)
    return json.dumps(data)


def sound_trace(program):
    engine = scripted_engine(program, detector=ScriptedDetector(0.9))
    trace = engine.ask("What is here?", picture(), votes=2).illustrate(heat_maps=True).trace
    trace.plan.prompt = trace.plan.prompt[:1]
    return trace.model_dump(mode="json")


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_damaged_trace_is_refused_or_rendered(program):
    original, rng, rendered = sound_trace(program), random.Random(0), 0
    for _ in range(60):
        try:
            trace = parse_trace(damaged(original, rng))
        except InputError:
            continue
        assert render_report(trace).rstrip().endswith("</html>")
        rendered += 1
    assert rendered > 10


def test_the_least_trace_renders():
    assert "No answer" in render_report(parse_trace('{"format": 1, "status": "error"}'))


def test_a_mask_that_cannot_be_read_leaves_its_box():
    trace = scripted_engine().run('find("spoon")', picture()).illustrate().trace
    assert 'class="mask"' in render_report(trace)
    for mask in trace.masks.values():
        mask.png = mask.png[:21]
    html = render_report(trace)
    assert 'class="mask"' not in html and 'class="box"' in html

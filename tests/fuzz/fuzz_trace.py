"""Any file is either refused as a trace, or can be explained, rendered and exported as a scene graph."""

import json
import random
import sys

import atheris
from fuzzing import fuzz, instrumented

with instrumented():
    from visprog import InputError
    from visprog.explanations import explain
    from visprog.report import render_report
    from visprog.trace import parse_trace, scene_graph_json

from json_trees import places

from scripted import ScriptedDetector, picture, scripted_engine

PROGRAMS = [
    'count(left_of(segment(find("cup")), find("spoon"))) > 1 or exists(find("dog"))',
    'ask(crop(find("cup")), "What color?") if exists(find("cup") - find("dog")) else query("color", image)',
    "B=LOC(IMAGE, 'cup')\nN=COUNT(B)\nE=EVAL(expr=\"'yes' if {N} > 0 xor 0 else 'no'\")\nRESULT(var=E)",
    'side(find("dog"))',
    'ask(image, "What is it?") + 1 in [1, count(where(find("cup"), "Is it red?"))]',
    'largest(find("cup"))',
    '{"a": [side(x) for x in find("cup")], "b": all(area(x) for x in find("cup")), "c": side(find("x"))}',
    'tally(side(y) for y in [x for x in find("cup") if matches(find("dog"), "red") or 1])',
    '[crop(max(find("cup", i), key=area)) for i in images]',
]
ODD = [None, True, 0, -1, 1e7, 1e300, 10**30, "", "x", "<b>", [], {}, [[]], [0, 0, 0, 0], [9, 9, 1, 1]]
ODD += ["if", "not", "+", "==", "list", "constant", "the", "count", "number", "truth", "text", "none"]
ODD += ["each", "select", "max by", "all", "len", "record", "images"]


def seeds():
    image = picture([("cup", (2, 2, 9, 9)), ("cup", (12, 2, 19, 9)), ("spoon", (22, 2, 29, 9))], (32, 12))
    for program in PROGRAMS:
        trace = scripted_engine(program, detector=ScriptedDetector(0.9)).ask("Is it?", image, votes=2).trace
        if trace.plan:
            del trace.plan.prompt[:-1]
        yield trace.model_dump_json()


def mutate(data, longest, seed):
    """Mostly changes to the JSON's structure, since few changes to its bytes get past the JSON parser."""
    dice = random.Random(seed)
    try:
        tree = json.loads(data)
        found = list(places(tree))
    except (ValueError, RecursionError):
        found = []
    if not found or dice.random() < 0.15:
        return atheris.Mutate(data, longest)
    (parent, key), action = dice.choice(found), dice.random()
    if action < 0.2:
        del parent[key]
    else:
        alike = [other[name] for other, name in found if name == key]
        parent[key] = json.loads(json.dumps(dice.choice(alike if action < 0.6 else ODD)))
    return json.dumps(tree).encode()[:longest]


def check(data):
    try:
        trace = parse_trace(data)
    except InputError:
        return
    assert explain(trace).text is not None
    assert "<html" in render_report(trace)
    json.loads(scene_graph_json(trace))


if __name__ == "__main__":
    sys.argv.append("-max_len=60000")  # room for a whole trace to grow
    fuzz(check, seeds(), mutator=mutate)

"""Files in version 1 of each stored format must go on opening. Add fixtures for a new version; keep these."""

import dataclasses
import json
import re
from pathlib import Path

import pytest

from core import IMAGE
from scripted import scripted_engine
from visprog import Attribute, Box, Perception, Scene, SceneObject, Settings, limits, load_trace
from visprog.explanations import explain
from visprog.planner import load_domain, read_examples
from visprog.report import render_report
from visprog.storage import read_text

V1 = Path(__file__).parent / "fixtures" / "v1"
DOCS = Path(__file__).parents[1] / "docs"


def holds(read, stored):
    """Whether all that was stored was read. A later version may add fields."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_a_trace_opens_whole_and_renders():
    trace = load_trace(V1 / "trace.json")
    assert holds(trace.model_dump(mode="json"), json.loads(read_text(V1 / "trace.json")))
    assert trace.masks and trace.votes and trace.weakest and trace.plan and trace.heat_maps
    assert explain(trace).text
    assert trace.question in render_report(trace)


@pytest.mark.parametrize(("name", "steps"), [("compact.txt", 9), ("classic.txt", 5)])
def test_a_program_runs(name, steps):
    result = scripted_engine().run(read_text(V1 / name), IMAGE)
    assert (result.answer, len(result.trace.steps)) == ("yes", steps)


def test_an_examples_file_opens_whole():
    assert [(example.question, example.program) for example in read_examples(V1 / "examples.txt")] == [
        ("How many cafés are there?", 'count(find("café"))'),
        (
            "Only the left picture has a kite.",
            'kite = exists(find("kite", left))\nkite and not exists(find("kite", right))',
        ),
        ("Cut out the largest jar.", 'crop(largest(find("jar")))'),
    ]


def test_a_domain_file_opens_whole():
    domain = load_domain(str(V1 / "domain.toml"))
    assert domain.attributes == (
        Attribute("size", {"small": (), "large": ("big",)}, threshold=0.2),
        Attribute("kind", {"tin": (), "jar": ()}, {"tin": ("metal can",)}, noun=True),
    )
    assert (domain.name, domain.captions, domain.background) == (
        "shelf",
        ("a {} on a shelf.",),
        ("café wall",),
    )
    assert (domain.perception, domain.models) == (Perception(horizon=-0.5), {"matcher": "scripted"})
    assert (domain.options, domain.core) == ({"segmenter": {"size": 448}}, 1)
    assert 'count(find("big tin"))' in domain.examples


def test_a_scene_graph_opens_whole():
    cup = SceneObject(Box(10, 20, 50, 60), "cup", {"color": "red"})
    spoon = SceneObject(Box(130, 70, 180, 90), "spoon")
    assert Scene.open(V1 / "scene.json") == Scene((cup, spoon), ((0, "left of", 1),))


def test_a_configuration_opens_whole(monkeypatch):
    monkeypatch.setenv("VISPROG_CONFIG", str(V1 / "visprog.toml"))
    monkeypatch.delenv("VISPROG_CACHE_DIR")
    stored = {
        "models": {"llm": "llama3:8b", "vqa": "scripted"},
        "options": {"detector": {"size": 800}},
        "llm_url": "http://127.0.0.1:11434/v1",
        "llm_timeout": 30,
        "device": "cpu",
        "precision": "fp32",
        "profile": "default",
        "cache": False,
        "cache_dir": V1 / "café",
        "cache_size_mb": 500,
        "plugins": (str(V1 / "mine.py"),),
        "examples": (str(V1 / "examples.txt"),),
        "domain": str(V1 / "domain.toml"),
        "min_confidence": 0.6,
    }
    assert holds(dataclasses.asdict(Settings.load()), stored)


def test_the_manual_states_the_limits_that_apply():
    table = read_text(DOCS / "formats.md").partition("## Limits")[2]
    stated = {int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", table)}
    names = "PIXELS QUESTION_CHARS PROGRAM_CHARS STEPS NESTING LIST_ITEMS TEXT_CHARS COORDINATE VOTES"
    assert {getattr(limits, f"MAX_{name}") for name in names.split()} <= stated

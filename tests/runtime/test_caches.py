import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from scripted import TABLE, picture, picture_file
from visprog import Box, Engine, Image, Mask, Object, Objects, Settings, Uncertain
from visprog.runtime.caching.codec import Unstorable, fingerprint, pack, unpack

pytestmark = pytest.mark.usefixtures("scripted_environment")

PLUG_IN = """
import os, time
from visprog import Image, module

@module(cache={cache})
def slow(image: Image) -> int:
    with open(os.environ["SCRIPTED_LOADS"], "a") as log:
        log.write("slow\\n")
    return {value}
"""


@pytest.fixture
def loads(tmp_path, monkeypatch):
    """A function that gives the roles loaded since it was last called."""
    log = tmp_path / "loads.txt"
    log.touch()
    monkeypatch.setenv("SCRIPTED_LOADS", str(log))

    def read():
        roles = set(log.read_text().split())
        log.write_text("")
        return roles

    return read


def ask(question="How many cups?", things=TABLE, **settings):
    return Engine(**settings).ask(question, picture(things))


def entries():
    return [path for path in (Settings.load().cache_dir / "results").rglob("*") if path.is_file()]


def test_the_same_question_again_loads_no_model_and_says_the_same(loads):
    first = ask()
    assert {"llm", "detector"} <= loads()
    second = ask()
    assert not loads()
    assert second.trace.plan.cached and second.trace.steps[0].cached
    assert not first.trace.plan.cached and not first.trace.steps[0].cached
    for field in ("answer", "confidence", "weakest", "models"):
        assert getattr(second.trace, field) == getattr(first.trace, field)
    assert [step.output for step in second.trace.steps] == [step.output for step in first.trace.steps]


@pytest.mark.parametrize(
    ("change", "loaded", "answer"),
    [
        ({"question": "Count the cups."}, {"llm"}, "2"),
        ({"things": TABLE[1:]}, {"detector"}, "1"),
        ({"models": {"detector": "scripted:other"}}, {"detector"}, "2"),
        ({"options": {"detector": {"size": 800}}}, {"detector"}, "2"),
        ({"llm": "scripted:other"}, {"llm"}, "2"),
        ({"precision": "fp32"}, {"llm", "detector"}, "2"),
        ({"min_confidence": 0.1}, set(), "2"),
        ({"cache": False}, {"llm", "detector"}, "2"),
    ],
)
def test_only_what_changed_is_computed_again(loads, change, loaded, answer):
    ask()
    loads()
    assert ask(**change).answer == answer
    assert loads() & {"llm", "detector"} == loaded


def test_a_model_sees_an_image_once_whatever_the_program():
    engine = Engine()
    for program in ('count(find("cup"))', 'exists(find("spoon"))'):
        engine.run(program, picture())
    assert len(engine.models.loaded["detector"].calls) == 1


def test_no_cache_shares_results_within_a_run_and_keeps_none(loads):
    engine = Engine(cache=False)
    for runs in (1, 2):
        engine.run('count(find("cup")) + count(find("spoon"))', picture())
        assert len(engine.models.loaded["detector"].calls) == runs
    engine.ask("How many cups?", picture())
    loads()
    ask()
    assert {"llm", "detector"} <= loads()


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-3], lambda data: data[::-1]])
def test_a_damaged_entry_is_computed_again_and_mended(loads, damage):
    ask()
    loads()
    for path in entries():
        path.write_bytes(damage(path.read_bytes()))
    assert ask().answer == "2"
    assert {"llm", "detector"} <= loads()
    ask()
    assert not loads()


def test_a_cache_that_cannot_be_written_warns_once_and_the_run_goes_on(tmp_path, caplog):
    (tmp_path / "file").touch()  # no folder can be made under it, even by root
    assert ask(cache_dir=tmp_path / "file").answer == "2"
    assert caplog.text.count("Results will not be cached") == 1


def test_a_cache_that_takes_no_more_still_gives_its_hits(loads, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    ask()
    loads()
    monkeypatch.setattr("diskcache.Cache.set", refuse)
    assert (ask().answer, loads()) == ("2", set())
    assert ask(things=TABLE[1:]).answer == "1"


def test_a_fallback_is_not_stored_as_the_plan(monkeypatch):
    monkeypatch.setenv("SCRIPTED_REPLIES", '["Sorry."]')
    assert ask().trace.plan.fallback
    monkeypatch.delenv("SCRIPTED_REPLIES")
    assert not ask().trace.plan.fallback


def run_plug_in(folder, value, cache=True):
    (folder / "slow.py").write_text(PLUG_IN.format(value=value, cache=cache))
    return Engine(plugins=[folder / "slow.py", os.environ["VISPROG_PLUGINS"]]).run("slow(image)", picture())


def test_a_plug_ins_result_is_reused_until_its_file_is_edited(tmp_path, loads):
    seen = [(run_plug_in(tmp_path, value).answer, loads()) for value in (1, 1, 2)]
    assert seen == [("1", {"slow"}), ("1", set()), ("2", {"slow"})]


def test_a_module_can_refuse_the_cache(tmp_path, loads):
    assert [(run_plug_in(tmp_path, 1, cache=False).answer, loads()) for _ in "12"] == [("1", {"slow"})] * 2


def test_two_processes_share_a_cache(tmp_path, loads):
    code = "import sys, visprog; print(*(visprog.ask(f'{n} cups?', sys.argv[1]).answer for n in range(5)))"
    command = [sys.executable, "-c", code, picture_file(tmp_path / "table.png")]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in "12"]
    assert [child.communicate()[0] for child in children] == ["2 2 2 2 2\n"] * 2
    loads()
    assert (ask("3 cups?").answer, loads()) == ("2", set())


def test_values_come_back_from_their_bytes():
    image = Image(picture())
    mask = Mask.from_bitmap(np.eye(4, dtype=bool), Box(0, 0, 4, 4))
    objects = Objects(image, (Object(image, mask.box, "dot", 0.3, False, mask),), "dots")
    value = [objects, Uncertain(("a", 1), {("a", 1): 0.5}), np.float32([[1, 2]]), {"k": (True, None)}]
    assert fingerprint(unpack(pack(value, [image]), [image])) == fingerprint(value)


@pytest.mark.parametrize("value", [Path("x"), object(), np.array([None]), Image(picture())])
def test_anything_else_is_not_stored(value):
    with pytest.raises(Unstorable):
        pack(value)

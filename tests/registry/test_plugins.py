import subprocess
import sys

import pytest

from core import IMAGE
from scripted import scripted_engine
from visprog import Engine, InputError
from visprog.registry import ROLES, Registry, role

GOOD = "from visprog import module\n@module\ndef seven() -> int:\n    return 7\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("def broken(:", "SyntaxError"),
        ("import not_installed_anywhere", "ModuleNotFoundError"),
        ("\n1 / 0", "ZeroDivisionError: division by zero (bad.py, line 2)"),
        ("raise SystemExit(1)", "SystemExit"),
        (GOOD.replace(" -> int", ""), "The result of seven() needs a type annotation"),
        ("x = 1", "declares nothing"),
        (GOOD.replace("seven", "count"), "'count' clashes with the one from builtin"),
        (GOOD.replace("seven", "describe"), "declare it with @module(replaces=True)"),
        ("from visprog import Backend\nb = Backend('llm', 'openai', print)", "'openai' already exists"),
        ("EXAMPLES = 'absent.txt'", "absent.txt, which is not a file"),
        ("EXAMPLES = 5", "TypeError"),
    ],
)
def test_a_broken_or_clashing_plug_in_is_reported_and_the_rest_load(write, caplog, text, problem):
    engine = Engine(plugins=[write("bad.py", text), write("good.py", GOOD)])
    (reported,) = engine.registry.problems
    assert "bad.py" in reported and problem in reported and reported in caplog.text
    assert engine.run("seven()", IMAGE).answer == "7"
    assert engine.registry.origins["count"] == "builtin"


def test_the_same_file_twice_or_an_imported_built_in_is_no_clash(write):
    path = write("good.py", "from visprog_modules.sets import count\n" + GOOD)
    assert not Registry.load([path, path]).problems


def test_a_missing_file_is_an_error_and_not_a_warning(tmp_path):
    with pytest.raises(InputError, match="is not a Python file"):
        Registry.load([tmp_path / "absent.py"])


def test_a_plug_ins_examples_are_found_beside_it(write):
    write("mine.txt", "Question: What is lucky?\nProgram: seven()")
    library = Engine(plugins=[write("good.py", GOOD + "EXAMPLES = ['mine.txt']")]).library
    assert "seven()" in [example.program for example in library.plugins]


def test_an_installed_package_loads_through_its_entry_point(write, tmp_path, monkeypatch):
    write("lucky_numbers.py", GOOD)
    write("lucky-1.dist-info/METADATA", "Name: lucky\nVersion: 1\n")
    write(
        "lucky-1.dist-info/entry_points.txt", "[visprog.modules]\nlucky = lucky_numbers\ngone = lucky_gone\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry.load()
    assert registry.origins["seven"] == "lucky"
    assert ["The plug-in gone did not load" in problem for problem in registry.problems] == [True]


def test_loading_the_registry_and_checking_a_program_import_no_model_library():
    code = "import sys, visprog; visprog.Engine().check('find(\"cup\")'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "onnxruntime", "openai"} & set(loaded.split())


WRAPPER = """
from visprog import Objects, module
from visprog_modules.sets import count as usual

@module(replaces=True)
def count(objects: Objects) -> int:
    return 100 + len(objects)

again = usual
"""


def test_a_module_that_says_so_replaces_a_built_in(write):
    engine = scripted_engine(settings={"plugins": [write("mine.py", WRAPPER)]})
    assert engine.run('count(find("cup"))', IMAGE).answer == "102" and not engine.registry.problems


def test_a_failure_inside_a_library_is_given_the_plug_ins_line(write):
    (problem,) = Registry.load([write("bad.py", "import json\njson.loads('')")]).problems
    assert problem.endswith("(bad.py, line 2)")


POSE = """
import json
from typing import Protocol
from visprog import Image, backend, module
from visprog.registry import role

@role("pose")
class Pose(Protocol):
    def joints(self, images, extra=None): ...

@backend("pose", "stick", default=True)
class Stick:
    def __init__(self, config):
        self.calls, self.size = 0, config.options.get("size", 17)

    def joints(self, images, extra=None):
        self.calls += 1
        return [self.size or json.loads("") for _ in images]

@module(cache=False)
def joints(image: Image, pose: Pose) -> int:
    return pose.joints([image])[0] + pose.joints([image])[0] + pose.joints([image], object())[0]
"""


@pytest.fixture
def pose(write):
    yield lambda size: Engine(plugins=[write("pose.py", POSE)], options={"pose": {"size": size}})
    ROLES.pop("pose", None)


def test_a_plug_ins_own_role_is_configured_cached_and_recorded(pose):
    engine = pose(5)
    result = engine.run("joints(image)", IMAGE)
    assert (result.answer, result.trace.models["pose"].backend) == ("15", "stick")
    assert engine.models.loaded["pose"].calls == 2  # what cannot be hashed is not cached


def test_a_failure_of_a_plug_ins_back_end_is_given_its_line(pose):
    assert "(pose.py, line 18)" in pose(0).run("joints(image)", IMAGE).trace.error


@pytest.mark.parametrize("name", ["vqa", "note", "My Role"])
def test_a_role_cannot_take_a_used_or_odd_name(name):
    with pytest.raises(InputError, match=r"is taken|lower case"):
        role(name)(type("Mine", (), {"__module__": __name__}))

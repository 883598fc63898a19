"""bootstrap.py, with pip's calls recorded in place of being made."""

import importlib.util
import json
import os
import subprocess
import venv

import pytest
from command_line import ROOT

PROJECT = """[project]
dependencies = ["numpy>=2", "torch>=2.9", "torchy", "transformers"]
[project.optional-dependencies]
raw = ["rawpy"]
test = []
yolo = []
"""
LIGHT = ["install --no-warn-conflicts numpy>=2 torchy", "install --no-deps --editable ."]


@pytest.fixture
def script(tmp_path, monkeypatch):
    (tmp_path / "bootstrap.py").write_text((ROOT / "bootstrap.py").read_text())
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    spec = importlib.util.spec_from_file_location("bootstrap", tmp_path / "bootstrap.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    venv.create(script.VENV, symlinks=os.name != "nt")
    script.calls = []
    script.pip = script.hand_over = lambda *arguments: script.calls.append(" ".join(arguments))
    script.succeeds = lambda *arguments: "--version" in arguments
    monkeypatch.chdir(tmp_path)
    return script


def test_it_installs_only_for_a_new_extra_or_a_changed_project(script):
    for arguments in (["ask", "q"], ["ask", "q"], ["test", "-q"], ["modules"]):
        script.main(arguments)
    (script.ROOT / "pyproject.toml").write_text(PROJECT + "sam = []\n")
    script.main(["install", "sam"])
    assert script.calls == [
        *LIGHT,
        "visprog ask q",
        "visprog ask q",
        "install --editable .[test]",
        "pytest -q",
        "visprog modules",
        "install --editable .[sam,test]",
    ]


def test_a_failed_install_is_tried_again(script):
    working, script.pip = script.pip, lambda *arguments: script.step(script.sys.executable, "-c", "exit(1)")
    with pytest.raises(SystemExit, match="set-up failed"):
        script.main(["install"])
    script.pip = working
    script.main(["install"])
    assert script.calls == LIGHT


def test_the_desktop_build_of_opencv_is_replaced(script):
    script.succeeds = lambda *arguments: True
    script.main(["install", "yolo"])
    assert [call.split()[-1] for call in script.calls] == [
        ".[yolo]",
        "opencv-python",
        "opencv-python-headless",
    ]


def test_an_unknown_extra_is_refused(script):
    with pytest.raises(SystemExit, match="Choose from: raw, test, yolo"):
        script.main(["install", "yoyo"])


def test_a_light_extra_leaves_torch_out(script):
    script.main(["install", "raw"])
    assert script.calls == [LIGHT[0] + " rawpy", LIGHT[1]]


def test_a_gpu_brings_torch(script):
    script.succeeds = lambda *arguments: "opencv-python" not in arguments
    script.main(["install"])
    assert script.calls == [*LIGHT, "install --editable ."]


def test_an_environment_that_the_first_release_made_keeps_its_torch(script):
    script.STAMP.write_text(json.dumps({"digest": "old", "extras": []}))
    script.main(["install"])
    assert script.calls == ["install --editable ."]


FAKE_PIP = """
import pathlib, sys
print("pip", *sys.argv[2:])
if "--editable" in sys.argv:
    pathlib.Path(__file__).with_name("torch.py").write_text("answer = 42")
sys.exit("show" in sys.argv)
"""


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import torch; print(torch.answer)", "42"),
        ("import importlib; print(importlib.import_module('torch').answer)", "42"),
        ("import importlib.util; print(importlib.util.find_spec('torch'))", "None"),
        ("import curious; print(curious.torch)", "None"),
    ],
)
def test_torch_is_installed_when_it_is_needed_and_not_when_it_is_asked_after(script, code, printed):
    script.main(["install"])
    (hook,) = script.VENV.rglob("visprog-bootstrap.pth")
    hook.with_name("pip.py").write_text(FAKE_PIP)
    hook.with_name("curious.py").write_text("try:\n import torch\nexcept ImportError:\n torch = None")
    hook.with_name("filelock.py").write_text("from contextlib import nullcontext as FileLock")
    ended = subprocess.run([script.PYTHON, "-I", "-c", code], capture_output=True, text=True)
    assert ended.stdout == printed + "\n", ended.stderr
    assert ("pip install --editable ." in ended.stderr) == (printed == "42") != hook.exists()

"""bootstrap.py, with pip's calls recorded in place of being made."""

import importlib.util
import json
import os
import venv

import pytest
from command_line import ROOT

PROJECT = """[project]
dependencies = ["numpy>=2"]
[project.optional-dependencies]
raw = ["rawpy"]
test = []
torch = []
yolo = []
"""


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
        "install --editable .",
        "visprog ask q",
        "visprog ask q",
        "install --editable .[test,torch]",
        "pytest -q",
        "visprog modules",
        "install --editable .[sam,test,torch]",
    ]


def test_a_failed_install_is_tried_again(script):
    working, script.pip = script.pip, lambda *arguments: script.step(script.sys.executable, "-c", "exit(1)")
    with pytest.raises(SystemExit, match="set-up failed"):
        script.main(["install"])
    script.pip = working
    script.main(["install"])
    assert script.calls == ["install --editable ."]


def test_the_desktop_build_of_opencv_is_replaced(script):
    script.succeeds = lambda *arguments: True
    script.main(["install", "yolo"])
    assert [call.split()[-1] for call in script.calls] == [
        ".[yolo]",
        "opencv-python",
        "opencv-python-headless",
    ]


def test_an_unknown_extra_is_refused(script):
    with pytest.raises(SystemExit, match="Choose from: raw, test, torch, yolo"):
        script.main(["install", "yoyo"])


def test_an_older_environment_keeps_its_extras_and_loses_its_import_hook(script):
    script.STAMP.write_text(json.dumps({"digest": "old", "extras": ["ocr", "raw"], "heavy": False}))
    hook = next(script.VENV.rglob("site-packages")) / "visprog-bootstrap.pth"
    hook.touch()
    script.main(["install"])
    assert script.calls == ["install --editable .[raw]"] and not hook.exists()

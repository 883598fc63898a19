"""The example programs, the notebook and the code in the manual, run on scripted back ends."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import ROOT, visprog

from scripted import picture, picture_file
from visprog import Engine, Image

EXAMPLES = ROOT / "examples"
ANSWERS = {"more_cups": "yes", "cup_by_spoon": "red", "two_images": "yes", "classic_count": "yes"}


@pytest.fixture(autouse=True)
def checkout(scripted_environment, tmp_path, monkeypatch):
    """A current folder whose example photo is one that the scripted back ends can see: two cups, a spoon."""
    monkeypatch.chdir(tmp_path)
    picture_file("table.png")
    Path("examples/photos").mkdir(parents=True)
    shutil.copy("table.png", "examples/photos/coffee.jpg")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.M)


@pytest.mark.parametrize("program", sorted(EXAMPLES.glob("programs/*")), ids=lambda path: path.stem)
def test_each_program_runs(program):
    if program.stem == "classic_color_pop":
        assert visprog("run", program, "table.png", "-o", "out.png").code == 0
        edited = Image.open("out.png").array
        assert (edited[40, 30] == picture()[40, 30]).all() and len(set(edited[80, 150])) == 1
    else:
        second = [picture_file("blank.png", [])] if program.stem == "two_images" else []
        assert visprog("run", program, "table.png", *second).out == ANSWERS[program.stem] + "\n"


def test_the_loose_plug_in_runs_and_its_examples_are_valid():
    Path("p.vp").write_text("brightness(image)")
    ended = visprog("run", "p.vp", "table.png", "--plugin", EXAMPLES / "brightness.py")
    assert float(ended.out) == pytest.approx(picture().mean() / 255, abs=1e-4)
    plugins = [os.environ["VISPROG_PLUGINS"], EXAMPLES / "brightness.py"]
    assert sum("brightness" in example.names for example in Engine(plugins=plugins).library.plugins) == 3


def test_the_notebook_runs_and_stores_no_output(monkeypatch):
    monkeypatch.chdir("examples")
    names = {"__name__": "notebook"}
    for cell in json.loads((EXAMPLES / "tour.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"]
            exec("".join(cell["source"]), names)
    assert [names[name].answer for name in ("result", "compared", "edited")] == ["2", "yes", "3"]
    assert 0 < names["lit"].value < 1 and "<iframe" in names["result"]._repr_html_()


def test_the_python_in_the_command_line_manual_runs(capsys):
    (code,) = blocks("cli.md", "python")
    exec(code, {})
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith("2 ") and second == "ok 1" and Path("report.html").exists()


def test_the_plug_in_guide_works_as_written(monkeypatch):
    names = re.findall(r"Save this as `(.+?)`", (ROOT / "docs/plugins.md").read_text())
    for name, code in zip(names, blocks("plugins.md", "python"), strict=True):
        Path(name).write_text(code)
    monkeypatch.setenv("SCRIPTED_REPLIES", '["warmth(image)"]')
    # --plugin replaces the variable that names the scripted back ends, so they are given as a flag too.
    alias = (
        f'visprog() {{ "{sys.executable}" -m visprog "$@" --plugin "{os.environ["VISPROG_PLUGINS"]}"; }}\n'
    )
    script = alias + "".join(blocks("plugins.md", "sh"))
    ended = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0 and "Skipped" not in ended.stderr, ended.stderr
    warm, warmth, worn, in_front, hazy = ended.stdout.split()
    assert (warm, worn, in_front, hazy) == ("yes", "no", "yes", "no") and 0 < float(warmth) < 1
    assert "Loading the depth: ground" in ended.stderr

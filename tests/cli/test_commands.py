import importlib.metadata
import re

import pytest
from command_line import ROOT, visprog

from visprog import Settings
from visprog.cli import app

pytestmark = pytest.mark.usefixtures("desk")
COMMANDS = app.parser(*app.COMMANDS).commands


def test_version():
    assert visprog("--version") == (0, f"visprog {importlib.metadata.version('visprog')}\n", "")


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    ended = visprog(name, "--help")
    assert ended.code == 0 and "Usage" in ended.out


def test_the_manual_names_every_flag_of_ask_and_run():
    manual = (ROOT / "docs/cli.md").read_text()
    for name in ("ask", "run"):
        flags = [each.opts for each in COMMANDS[name].params if each.opts[0].startswith("-")]
        assert [names for names in flags if not any(f"`{flag}" in manual for flag in names)] == []


def test_flags_outrank_variables_which_outrank_the_file(desk, monkeypatch):
    loaded = []
    load = Settings.load
    monkeypatch.setattr(Settings, "load", lambda **given: loaded.append(load(**given)) or loaded[-1])
    (configuration,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.DOTALL)
    monkeypatch.setenv("VISPROG_CONFIG", desk.write("visprog.toml", configuration))
    monkeypatch.setenv("VISPROG_DEVICE", "mps")
    flags = ["--device", "cpu", "--set", "detector.floor=0.1", "--model", "llm=scripted:x", "--no-cache"]
    assert visprog("plan", "How many cups?", *flags).code == 0
    (settings,) = loaded
    assert (settings.device, settings.cache, settings.min_confidence) == ("cpu", False, 0.6)
    assert (settings.models["llm"], settings.models["vqa"]) == ("scripted:x", "scripted")
    assert settings.options == {"detector": {"size": 640, "floor": 0.1}}


def test_plan_prints_the_program_and_loads_only_the_llm(desk):
    assert visprog("plan", "How many cups?").out == 'count(find("cup"))\n'
    steps = visprog("plan", "How many cups?", "--steps", "--json").json
    assert len(steps["program"].splitlines()) == 2 and not steps["fallback"]
    assert desk.loads == ["llm"]


def test_plan_for_two_images(desk):
    desk.replies('exists(find("cup", right))')
    assert visprog("plan", "The right image has a cup.", "--images", 2).out == 'exists(find("cup", right))\n'
    assert "Fallback" in visprog("plan", "The right image has a cup.").err


def test_check_says_what_a_program_takes_and_gives(desk):
    program = desk.write("p.vp", 'count(find("cup", left))')
    assert visprog("check", program) == (0, "ok: it takes two images and gives a number\n", "")
    assert visprog("check", program, "--json").json.items() >= {"images": 2, "type": "number"}.items()
    assert visprog("check", program, "--images", 1).code == 2
    assert not desk.loads


def test_check_points_at_the_fault(desk):
    ended = visprog("check", desk.write("p.vp", 'cups = find("cup")\ncuont(cups)'))
    assert (ended.code, ended.out) == (2, "")
    assert "p.vp: line 2" in ended.err and "^^^^^" in ended.err and "Did you mean count?" in ended.err


@pytest.mark.parametrize(("output", "cause"), [("r.html", "not a trace"), ("t.json", "an input")])
def test_report_refuses_bad_files(desk, output, cause):
    ended = visprog("report", desk.write("t.json", "{}"), "-o", output)
    assert ended.code == 2 and cause in ended.err


def test_modules_lists_a_plug_in_but_the_reference_page_does_not(desk):
    desk.plugin("return ''")
    assert "trial.py:\n  trial(image) -> text" in visprog("modules").out
    records = {record["name"]: record for record in visprog("modules", "--json").json}
    assert (records["trial"]["origin"], records["count"]["returns"]) == ("trial.py", "number")
    page = visprog("modules", "--markdown").out
    assert [name for name in records if f"| `{name}(" not in page] == ["trial"]


def test_modules_describes_one_or_suggests_a_name():
    assert visprog("modules", "count").out.startswith("count(objects) -> number\n\nHow many")
    assert "Did you mean count?" in visprog("modules", "cuont").err


def test_a_broken_plug_in_is_reported_and_the_rest_load(desk):
    ended = visprog("modules", "--plugin", desk.write("broken.py", "import not_installed_anywhere"))
    assert ended.code == 0 and "count(objects)" in ended.out
    assert "broken.py did not load" in ended.err

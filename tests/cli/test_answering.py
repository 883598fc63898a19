import io
import json
from pathlib import Path

import numpy as np
import pytest
from command_line import visprog

from scripted import picture, picture_file
from visprog import Image, load_trace

CUPS = "How many cups are there?"
FIELDS = {
    "status",
    "answer",
    "confidence",
    "explanation",
    "program",
    "steps",
    "error",
    "notes",
    "value",
    "rows",
    "objects",
}

pytestmark = pytest.mark.usefixtures("desk")


def test_standard_output_is_the_answer_alone():
    ended = visprog("ask", CUPS, "table.png")
    assert (ended.code, ended.out) == (0, "2\n")
    assert "two cups" in ended.err and "Confidence: " in ended.err and "-> 2 objects" in ended.err


def test_quiet_leaves_standard_error_empty():
    assert visprog("ask", CUPS, "table.png", "--quiet") == (0, "2\n", "")


def test_json_has_the_fields_of_the_interface():
    result = visprog("ask", CUPS, "table.png", "--json").json
    assert result.keys() == FIELDS
    assert (result["status"], result["answer"], result["error"]) == ("ok", "2", None)
    assert [step["module"] for step in result["steps"]] == ["find", "count"]
    assert all(step.keys() >= {"name", "module", "inputs", "output", "seconds"} for step in result["steps"])


def test_two_images_are_left_and_right(desk):
    picture_file("one.png", [("cup", (10, 10, 60, 60))])
    program = desk.write("p.vp", 'count(find("cup", left)) > count(find("cup", right))')
    assert visprog("run", program, "table.png", "one.png").out == "yes\n"
    assert visprog("run", program, "one.png", "table.png").out == "no\n"
    assert "llm" not in desk.loads


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_planned_program_can_be_piped_to_run(monkeypatch, encoding):
    data = f"# café\r\n{visprog('plan', CUPS).out}".encode(encoding)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data), "utf-8"))
    assert visprog("run", "-", "table.png").out == "2\n"


def test_a_fallback_is_announced_even_when_quiet(desk):
    desk.replies("I would rather not.")
    ended = visprog("ask", CUPS, "table.png", "--quiet")
    assert (ended.code, ended.out) == (0, "2\n")
    assert "Fallback" in ended.err


def test_something_absent_is_unsure_and_exits_0(desk):
    ended = visprog("run", desk.write("p.vp", 'query("color", find("cat"))'), "table.png")
    assert (ended.code, ended.out) == (0, "unsure\n")
    assert "cat" in ended.err


def test_a_guess_below_the_minimum_confidence_stays_off_standard_output():
    flags = ["ask", CUPS, "table.png", "--method", "direct", "--min-confidence", "0.95"]
    ended = visprog(*flags)
    assert (ended.code, ended.out) == (0, "unsure\n")
    assert "best guess is: 2" in ended.err
    assert visprog(*flags, "--json").json.items() >= {"status": "unsure", "answer": "2"}.items()


def test_the_direct_method_loads_only_vqa(desk):
    assert visprog("ask", CUPS, "table.png", "--method", "direct").out == "2\n"
    assert desk.loads == ["vqa"]


def test_votes_go_to_the_majority(desk):
    desk.replies('count(largest(find("cup")))', 'count(find("cup"))')
    assert visprog("ask", CUPS, "table.png", "--votes", 3, "--trace", "t.json").out == "2\n"
    assert [vote.answer for vote in load_trace("t.json").votes] == ["1", "2", "2"]


def test_an_exported_scene_graph_stands_in_for_perception(desk):
    visprog("ask", CUPS, "table.png", "--scene-graph", "scene.json")
    assert [node["label"] for node in json.loads(Path("scene.json").read_text())["nodes"]] == ["cup", "cup"]
    picture_file("blank.png", [])
    assert visprog("ask", CUPS, "blank.png", "--scene", "scene.json").out == "2\n"


def test_a_saved_trace_renders_as_the_report_of_its_run():
    visprog("ask", CUPS, "table.png", "--report", "new/folder/a.html", "--trace", "t.json")
    assert visprog("report", "t.json", "-o", "b.html")[:2] == (0, "")
    assert Path("b.html").read_text() == Path("new/folder/a.html").read_text()
    assert load_trace("t.json").masks


def test_a_run_without_a_report_makes_no_masks(desk):
    visprog("ask", CUPS, "table.png", "--trace", "t.json")
    assert "segmenter" not in desk.loads


def test_heat_maps_reach_the_trace():
    visprog("ask", "Is there a spoon?", "table.png", "--method", "direct", "--heat-maps", "--trace", "t.json")
    assert load_trace("t.json").heat_maps


def test_an_image_result_is_saved_with_o_and_otherwise_says_how(desk):
    program = desk.write("p.vp", "image")
    assert "-o FILE" in visprog("run", program, "table.png").err
    assert visprog("run", program, "table.png", "-o", "out.png").code == 0
    assert np.array_equal(Image.open("out.png").array, picture())


def test_o_with_an_answer_that_is_no_image_keeps_the_answer_and_exits_2():
    ended = visprog("ask", CUPS, "table.png", "-o", "out.png", "--trace", "t.json")
    assert (ended.code, ended.out) == (2, "2\n")
    assert "not an image" in ended.err
    assert Path("t.json").exists() and not Path("out.png").exists()
    result = visprog("ask", CUPS, "table.png", "-o", "out.png", "--json").json
    assert (result["status"], result["answer"]) == ("error", "2")


@pytest.mark.parametrize(("text", "code"), [('crop(find("cat"))', 0), ("image if 1 / 0 > 1 else image", 1)])
def test_an_edit_that_does_not_finish_leaves_the_old_file(desk, text, code):
    ended = visprog("run", desk.write("p.vp", text), "table.png", "-o", desk.write("out.png", "old"))
    assert (ended.code, Path("out.png").read_text()) == (code, "old")
    assert "out.png was not written" in ended.err


def test_a_failed_run_exits_1_and_still_writes_its_trace_and_report(desk):
    program = desk.plugin("raise ValueError('no luck')")
    ended = visprog("run", program, "table.png", "--trace", "t.json", "--report", "r.html")
    assert (ended.code, ended.out) == (1, "")
    assert "no luck" in ended.err and "Traceback" not in ended.err
    assert load_trace("t.json").status == "error" and "no luck" in Path("r.html").read_text()
    assert visprog("run", program, "table.png", "--json").json["steps"][0]["module"] == "trial"


def test_text_from_a_model_cannot_drive_the_terminal(desk):
    ended = visprog("run", desk.plugin(r"return '\x1b[2J[bold]x[/bold]\r\u202e'"), "table.png")
    assert ended.out == "\\x1b[2J[bold]x[/bold]\\r\\u202e\n"
    assert not {"\x1b", "\r", "\u202e"} & set(ended.err)


BAD_INPUT = [
    (["ask", CUPS], "Missing argument"),
    (["ask", CUPS, "table.png", "--reprot", "r.html"], "--report"),
    (["ask", " ", "table.png"], "question is empty"),
    (["ask", CUPS, "no\x1b[31m.png"], r"no\x1b[31m.png"),
    (["ask", CUPS, *["table.png"] * 65], "from 1 to 64 images, not 65"),
    (["ask", CUPS, "table.png", "--votes", "0"], "votes"),
    (["ask", CUPS, "table.png", "--votes", "3", "--method", "direct"], "only one"),
    (["ask", CUPS, "table.png", "--method", "guess"], "clues"),
    (["ask", CUPS, "table.png", "--candidates", "1,2"], "--method clues"),
    (["ask", CUPS, "table.png", "--model", "vqa"], "ROLE=SPEC"),
    (["ask", CUPS, "table.png", "--model", "detecter=x"], "Did you mean detector?"),
    (["ask", CUPS, "table.png", "--set", "size=3"], "ROLE.OPTION=VALUE"),
    (["ask", CUPS, "table.png", "--min-confidence", "80"], "from 0 to 1"),
    (["ask", CUPS, "table.png", "--plugin", "absent.py"], "absent.py"),
    (["ask", CUPS, "table.png", "--scene", "count.vp"], "not a scene graph"),
    (["ask", CUPS, "table.png", "--heat-maps"], "--report"),
    (["ask", CUPS, "table.png", "-o", "table.png"], "an input"),
    (["ask", CUPS, "table.png", "-o", "link.png"], "an input"),
    (["ask", CUPS, "table.png", "-o", "out.txt"], "Use .png"),
    (["ask", CUPS, "table.png", "--report", "second.jpg"], "name of an image"),
    (["ask", CUPS, "table.png", "--report", "."], "folder"),
    (["ask", CUPS, "table.png", "--report", "count.vp/r.html"], "not a folder"),
    (["ask", CUPS, "table.png", "--report", "same", "--trace", "./same"], "also the file for --report"),
    (["ask", CUPS, "table.png", "--server", "http://127.0.0.1:1", "--no-cache"], "--no-cache cannot be used"),
    (["run", "count.vp", "table.png", "--trace", "count.vp"], "an input"),
    (["run", "count.vp", "table.png", "-o", "out.png"], "gives a number"),
    (["run", "count.vp", "table.png", "table.png"], "left or right"),
    (["run", "table.png", "count.vp"], "image"),
    (["run", "typo.vp", "table.png"], "typo.vp: line 1"),
]


@pytest.mark.parametrize(("arguments", "cause"), BAD_INPUT)
def test_bad_input_exits_2_with_its_cause_before_any_model_loads(desk, arguments, cause):
    desk.write("count.vp", 'count(find("cup"))')
    desk.write("typo.vp", 'cuont(find("cup"))')
    Path("link.png").symlink_to("table.png")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ended = visprog(*arguments)
    assert (ended.code, ended.out) == (2, "")
    assert cause in ended.err and "\x1b" not in ended.err
    ended = visprog(*arguments, "--json")
    assert (ended.code, ended.json.keys(), ended.json["status"]) == (2, FIELDS, "error")
    assert not desk.loads
    assert {path: path.read_bytes() for path in Path().iterdir()} == before

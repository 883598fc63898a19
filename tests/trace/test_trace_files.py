import json
from pathlib import Path

import pytest

from core import IMAGE
from scripted import picture, scripted_engine
from visprog import InputError, load_trace
from visprog.report import render_report
from visprog.trace import parse_trace, typed_value

PROGRAM = 'count(segment(find("cup"))) > 1 or ask(crop(find("spoon")), "Is it blue?")'


@pytest.fixture
def result():
    return scripted_engine(PROGRAM).ask("Are there cups?", IMAGE)


def test_the_trace_records_the_run_and_reads_back_equal(result, tmp_path):
    result.save_trace(tmp_path / "trace.json")
    trace = load_trace(tmp_path / "trace.json")
    assert trace.model_dump() == result.trace.model_dump()
    assert (trace.format, trace.question, trace.program) == (3, "Are there cups?", PROGRAM)
    assert trace.plan.prompt[-1].content == "Are there cups?"
    assert {"llm", "detector", "segmenter"} <= trace.models.keys()
    assert [step.status for step in trace.steps] == ["done"] * 4 + ["skipped"] * 4 + ["done"]
    assert trace.masks.keys() == {item.id for item in trace.steps[1].output.items}
    assert trace.seconds.keys() == {"load", "plan", "run", "total"}


def test_a_crop_refers_to_the_picture_that_it_was_cut_from():
    trace = scripted_engine().run('crop(find("spoon"))', IMAGE).trace
    x0, y0, x1, y1 = trace.steps[-1].output.box
    assert list(trace.pictures) == ["image"]
    assert 0 < x0 <= 130 and y0 <= 70 and x1 >= 180 and y1 >= 90


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format", 4, "has trace format 4; this visprog reads up to 3"),
        ("format", "1", "no format number"),
        ("status", "fine", "damaged trace: status"),
        ("confidence", float("nan"), "damaged trace: confidence"),
        ("result", "nothing", "names a step that it does not hold"),
        ("pictures", {}, "a picture is missing"),
        ("pictures.image.data", "https://example.com/a.jpg", "pictures.image.data"),
        ("inputs.image.box", [0, 0, 0, 0], "no area"),
        ("steps.0.output", None, "does not fit its output"),
        ("steps.1.name", "OBJECTS0", "is repeated"),
        ("steps.1.inputs.objects.ref", "NUMBER0", "no earlier step gives"),
    ],
)
def test_a_damaged_trace_is_refused_with_the_place(result, path, value, message):
    node = data = result.trace.model_dump()
    *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
    for part in parents:
        node = node[part]
    node[last] = value
    with pytest.raises(InputError, match=message):
        parse_trace(json.dumps(data))


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1', "[" * 100_000, b"\xff\xfe\xfd"], ids=range(5))
def test_other_files_are_not_traces(text):
    with pytest.raises(InputError, match="is not a trace"):
        parse_trace(text)


V2 = Path(__file__).parents[1] / "fixtures" / "v2" / "trace.json"


def test_a_trace_of_format_2_opens_whole_and_its_corrections_replay():
    trace, stored = load_trace(V2), json.loads(V2.read_text(encoding="utf-8"))
    assert trace.model_dump(mode="json", exclude_unset=True) == stored
    assert typed_value(trace) == {"cups": 2, "colors": ["white", "red"], "dog is brown": False, "dog": None}
    assert "<html" in render_report(trace)
    assert scripted_engine().restore(trace, picture()).answer == trace.answer


def test_a_round_that_uses_a_value_of_another_round_is_refused():
    stored = json.loads(V2.read_text(encoding="utf-8"))
    first, second = next(step["loop"]["rounds"] for step in stored["steps"] if step["loop"])
    second["value"] = first["value"]
    with pytest.raises(InputError, match="uses a value that no step gives"):
        parse_trace(json.dumps(stored))

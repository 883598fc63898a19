"""What the first release offered still works, and what it stored still opens. record.py made the fixture."""

import json
import shutil

import pytest
from release.scenario import CUPS, FIXTURE, answer, jobs, write_inputs
from release.surface import PARTS

from visprog import Engine
from visprog.batch import Folder, describe_engine
from visprog.batch.description import first_difference


def stored(name):
    return json.loads((FIXTURE / name).read_text())


def still_fits(then, now):
    """Whether every call that fitted the parameters `then` fits those `now`."""
    then, now = (
        [(word.removesuffix("?"), word.endswith("?")) for word in each.split()] for each in (then, now)
    )
    placed = [[name for name, _ in each if "=" not in name] for each in (then, now)]
    optional = [{name.rstrip("="): default for name, default in each} for each in (then, now)]
    return (
        placed[1][: len(placed[0])] == placed[0]
        and optional[0].keys() <= optional[1].keys()
        and all(default or not optional[0].get(name, True) for name, default in optional[1].items())
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b? c=?", True),
        ("a? b? d? c? e=?", True),
        ("b? a c=?", False),
        ("a b c=?", False),
        ("a b=? c=?", False),
        ("a b?", False),
        ("a b? c=? d=", False),
    ],
)
def test_the_comparison_of_parameters_tells_a_break(now, fits):
    assert still_fits("a b? c=?", now) == fits


@pytest.mark.parametrize("part", PARTS)
def test_every_name_parameter_flag_and_route_is_still_there(part):
    if part == "server":
        pytest.importorskip("mcp")
    then, now = stored("surface.json")[part], PARTS[part]()
    broken = [name for name in then if name not in now or not still_fits(then[name], now[name])]
    assert {name: (then[name], now.get(name, "gone")) for name in broken} == {}


def test_stored_programs_give_the_same_answers():
    cases = stored("programs.json")
    now = [case | answer(case["on"], case["program"]) for case in cases]
    assert [(old, new["answer"]) for old, new in zip(cases, now, strict=True) if old != new] == []


def test_a_job_on_the_default_models_is_still_the_same_job():
    then, now = stored("defaults.json"), describe_engine(Engine())
    del then["faces model"]  # which depends on the platform
    assert first_difference(then, now) is None


@pytest.mark.usefixtures("scripted_environment")
@pytest.mark.parametrize("job", ["batch", "eval"])
def test_an_interrupted_job_resumes(tmp_path, job):
    write_inputs(tmp_path)
    out = shutil.copytree(FIXTURE / job, tmp_path / job)
    for file in out.rglob("*.*"):
        file.write_bytes(file.read_bytes().replace(b"/FOLDER", tmp_path.as_posix().encode()))
    before = list(Folder(out).rows())
    ended = jobs(tmp_path)[job]()
    assert ended.code == 0, ended.err
    after = list(Folder(out).rows())
    assert len(before) == 2 and all(
        old.items() <= new.items() for old, new in zip(before, after, strict=False)
    )
    assert sorted(Folder(out).trace(row["id"]).answer for row in after) == [str(cups) for cups in CUPS]

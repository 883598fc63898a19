"""What the first release stored still opens. Commit d628f58 wrote the fixture, which never changes."""

import json
import shutil

import pytest
from release.scenario import CUPS, FIXTURE, answer, jobs, write_inputs

from visprog.batch import Folder


def stored(name):
    return json.loads((FIXTURE / name).read_text())


def test_stored_programs_give_the_same_answers():
    cases = stored("programs.json")
    now = [case | answer(case["on"], case["program"]) for case in cases]
    assert [(old, new["answer"]) for old, new in zip(cases, now, strict=True) if old != new] == []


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

"""Writes tests/fixtures/release by running the first release's own code. The fixture never changes.

With that release installed from a checkout of commit d628f58:

    PYTHONPATH=CHECKOUT/tests python tests/release/record.py
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

from scenario import FIXTURE, answer, jobs, scripted_settings, write_inputs
from surface import PARTS

import visprog
from scripted import ScriptedDetector
from visprog.batch import describe_engine


def save(name, data):
    (FIXTURE / name).write_text(json.dumps(data, indent=1) + "\n")


def interrupted_at(call, detect):
    def interrupting(self, images, phrases=()):
        if len(self.calls) + 1 >= call:
            raise KeyboardInterrupt
        return detect(self, images, phrases)

    return interrupting


if __name__ == "__main__":
    assert not hasattr(visprog.Settings, "effort"), "this is not the first release"
    save("surface.json", {name: part() for name, part in PARTS.items()})
    save("defaults.json", describe_engine(visprog.Engine()))
    cases = json.loads((FIXTURE / "programs.json").read_text())
    save("programs.json", [case | answer(case["on"], case["program"]) for case in cases])

    ScriptedDetector.detect = interrupted_at(3, ScriptedDetector.detect)
    with tempfile.TemporaryDirectory() as temporary:
        os.environ |= scripted_settings() | {
            "VISPROG_CACHE_DIR": f"{temporary}/cache",
            "VISPROG_CACHE": "off",
        }
        write_inputs(Path(temporary))
        for name, run in jobs(Path(temporary)).items():
            ended = run()
            assert ended.code == 130, ended.err
            shutil.rmtree(FIXTURE / name, ignore_errors=True)
            shutil.copytree(Path(temporary, name), FIXTURE / name, ignore=shutil.ignore_patterns(".*"))
            for file in (FIXTURE / name).rglob("*.*"):
                file.write_bytes(file.read_bytes().replace(temporary.encode(), b"/FOLDER"))

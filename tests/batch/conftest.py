import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import visprog

from scripted import picture_file


@pytest.fixture
def job(scripted_environment, tmp_path, monkeypatch):
    """A current folder in which photos/1.png to 3.png show that many cups, and count.vp counts them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCRIPTED_LOADS", str(tmp_path / ".loads"))
    plugins = [os.environ["VISPROG_PLUGINS"], str(Path(__file__).with_name("mishaps.py"))]
    monkeypatch.setenv("VISPROG_PLUGINS", os.pathsep.join(plugins))
    job = Job(monkeypatch)
    job.photos(3)
    job.write("count.vp", 'count(find("cup"))')
    yield job
    for process in job.processes:
        process.kill()
        process.communicate()


class Job:
    """Runs `visprog batch` into the folder out, and reads what it wrote."""

    def __init__(self, monkeypatch):
        self.monkeypatch, self.processes = monkeypatch, []

    def photo(self, path, cups):
        things = [("cup", (10 + 30 * n, 20, 30 + 30 * n, 60)) for n in range(cups)]
        return picture_file(Path(path), things, (30 * cups + 80, 80))

    def photos(self, count):
        """The expected answer by id."""
        return {self.photo(f"photos/{n}.png", n).name: str(n) for n in range(1, count + 1)}

    def write(self, name, content):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def replies(self, by_question):
        self.monkeypatch.setenv("SCRIPTED_REPLIES", json.dumps([by_question]))

    def run(self, *arguments, out="out"):
        return visprog("batch", *arguments, "--out", out)

    def count(self, *arguments, out="out"):
        return self.run("--program", "count.vp", *arguments, out=out)

    def program(self, text, *arguments, out="out"):
        return self.run("--program", self.write("program.vp", text), *arguments, out=out)

    def start(self, *arguments, out="out", **variables):
        """The command in a process of its own."""
        command = [sys.executable, "-m", "visprog", "batch", *map(str, arguments), "--out", out]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.processes.append(subprocess.Popen(command, env=os.environ | variables, text=True, **pipes))
        return self.processes[-1]

    def rows(self, out="out"):
        return [json.loads(line) for line in Path(out, "results.jsonl").read_text().splitlines()]

    def answers(self, out="out"):
        rows = self.rows(out)
        answers = {row["id"]: row["answer"] for row in rows}
        assert len(answers) == len(rows), "an id has two rows"
        return answers

    def sheet(self):
        with open("out/results.csv", encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def json(self, name):
        return json.loads(Path("out", name).read_text())

    def contents(self, folder):
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    @property
    def loads(self):
        """The roles whose models have loaded, in any process."""
        return Path(".loads").read_text().split() if Path(".loads").exists() else []

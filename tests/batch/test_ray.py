import importlib.util
import json
import os
import shutil
import site
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from scripted import scripted_engine
from visprog import InputError, Settings
from visprog.batch import Cluster, Folder, run_batch
from visprog.batch.cluster import _cores_each, _portable

PROGRAMS = {
    "How many cups?": 'count(find("cup", mishap(image)))',
    "Blur the cups.": 'blur(find("cup", mishap(image)))',
}


needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="The ray extra is not installed")


@pytest.fixture
def on_ray(job):
    """Runs m.csv into out on a two-worker cluster of its own, and into local without Ray."""
    job.photos(16)
    job.write("photos/5.png", "not an image")
    job.replies(PROGRAMS)
    questions = [*PROGRAMS, *PROGRAMS, ""] * 4
    job.write("m.csv", "image,question\n" + "".join(f"photos/{n}.png,{questions[n]}\n" for n in range(1, 17)))
    scratch = tempfile.mkdtemp()  # pytest's paths are too long for Ray's sockets

    def run(**variables):
        arguments = ["m.csv", "--no-cache", "--batch-size", 2, "--quiet"]
        own = {"HOME": scratch, "RAY_TMPDIR": scratch, "PYTHONUSERBASE": site.getuserbase(), "WORKERS": "2"}
        process = job.start(*arguments, "--engine", "ray", "--workers", 2, **own, **variables)
        out, err = process.communicate(timeout=300)
        assert process.returncode == 3, err
        if variables.get("ALWAYS"):
            return None
        loads = job.loads
        local = job.run(*arguments, out="local")
        assert out == local.out.replace("local", "out")
        assert local.err in err and "Warning" not in err
        return loads

    yield run
    shutil.rmtree(scratch, ignore_errors=True)


def timeless(value):
    if isinstance(value, dict):
        return {key: timeless(each) for key, each in value.items() if key not in ("seconds", "created")}
    return list(map(timeless, value)) if isinstance(value, list) else value


def results(out):
    rows = list(Folder(out).rows())
    traces = [json.loads(Path(out, row["trace"]).read_text()) for row in rows]
    edits = [Path(out, row["output"]).read_bytes() for row in rows if "output" in row]
    assert len(rows) == 16 and edits
    return timeless(rows), timeless(traces), edits, Path(out, "coco.json").read_text()


@needs_ray
def test_two_workers_load_the_models_once_each_and_give_the_local_results(on_ray):
    loads = on_ray()
    assert (loads.count("detector"), loads.count("llm")) == (2, 1)
    assert results("out") == results("local")


@needs_ray
def test_the_results_are_the_same_when_a_worker_is_killed_midway(on_ray):
    on_ray(MISHAP="kill 11.png")
    assert os.path.exists(".happened")
    assert results("out") == results("local")


@needs_ray
def test_an_image_that_always_kills_its_worker_fails_alone(job, on_ray):
    on_ray(MISHAP="kill 11.png", ALWAYS="1")
    (crashed,) = (row for row in job.rows() if row.get("crashed"))
    assert crashed["id"].startswith("photos/11.png") and len(job.rows()) == 16


@needs_ray
def test_an_address_where_nothing_listens_is_an_error(job):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        process = job.start("Cups?", "photos", "--engine", "ray", "--ray-address", address)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 1 and f"Cannot reach Ray at {address}" in err


def test_without_the_extra_the_message_says_how_to_install_it(job, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setitem(sys.modules, "ray.data", None)
    ended = job.count("photos", "--engine", "ray")
    assert ended.code == 1 and 'pip install ".[ray]"' in ended.err
    assert not os.path.exists("out")


def test_back_ends_that_workers_could_not_load_are_refused(job):
    with pytest.raises(InputError, match="Put yours in a plug-in"):
        run_batch(scripted_engine(), ["photos"], "out", question="How many cups?", cluster=Cluster())


def test_workers_are_given_whole_paths_since_they_start_in_another_folder(job):
    settings = _portable(Settings.load(plugins=["own.py"], concepts=["pills.concepts"]))
    assert os.path.abspath("own.py") in settings.plugins
    assert settings.concepts == (os.path.abspath("pills.concepts"),)


@needs_ray
def test_workers_share_a_containers_quota_and_not_the_machines_cores(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("ray._private.utils._get_docker_cpus", lambda: 4)
    assert _cores_each(Cluster(workers=2)) == 2

"""ultralytics and segment-anything: what they may do, and the files that they refuse."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest
import tiny_vision as tiny

from visprog import BackendError
from visprog_modules.backends.vision import yolo

# The hook refuses what it records, so nothing leaves the process even when the test fails.
WATCHED_RUN = """
import json, os, sys, threading
from pathlib import Path
import cv2, numpy, PIL.Image, torch
from visprog import BackendConfig, Image
from visprog_modules.backends.vision.yolo import UltralyticsDetector

attempts = []
def watch(event, arguments):
    installs = event in ("subprocess.Popen", "os.system") and "install" in str(arguments[:2])
    if installs or event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        attempts.append(f"{event} {arguments[:2]}")
        raise OSError("refused by the test")
sys.addaudithook(watch)

def state():
    return PIL.Image.open, torch.save, torch.get_num_threads(), cv2.getNumThreads(), numpy.get_printoptions()
before = state(), dict(os.environ)
config = BackendConfig(sys.argv[1], Path(sys.argv[2]), "cpu", options={"size": 64, "floor": 0})
(found,) = UltralyticsDetector(config).detect([Image(numpy.zeros((48, 64, 3), numpy.uint8))])
try:
    PIL.Image.open(sys.argv[1])  # ultralytics' own open() would now install a HEIC reader
except PIL.UnidentifiedImageError:
    pass
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(2)
changed = sorted(dict(set(os.environ.items()) ^ set(before[1].items())))
print(json.dumps([attempts, state() == before[0], changed, found.masks is not None]))
"""


def test_ultralytics_sends_nothing_installs_nothing_and_leaves_the_process_alone(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # It behaves better when it sees that it is under test or in CI.
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    command = [sys.executable, "-c", WATCHED_RUN, tiny.built(tiny.yolo), tmp_path / "cache"]
    assert json.loads(subprocess.check_output(command, cwd=home, env=environment)) == [[], True, [], True]
    assert not [path for path in home.rglob("*") if "ultralytics" in path.name.lower() or path.name == "runs"]


def test_an_official_yolo_model_is_downloaded_once_into_the_cache(tmp_path, monkeypatch):
    weights, asked = tiny.built(tiny.yolo), []

    def download(url, file, **_):
        asked.append(url)
        file.write_bytes(weights.read_bytes())

    monkeypatch.setattr("ultralytics.utils.downloads.safe_download", download)
    for name in ("yolo26n-seg", "yolo26n-seg.pt"):
        assert len(tiny.load("detector", "ultralytics", name, cache=tmp_path).vocabulary()) == 80
    assert len(asked) == 1 and (tmp_path / "ultralytics" / "yolo26n-seg.pt").is_file()


@pytest.mark.parametrize(
    ("role", "name", "package"),
    [("detector", "ultralytics", "ultralytics"), ("segmenter", "segment-anything", "segment_anything")],
)
def test_a_missing_or_foreign_checkpoint_is_named(tmp_path, role, name, package):
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")
    path = tmp_path / "mine.pt"
    with pytest.raises(BackendError, match=r"There is no .*mine\.pt"):
        tiny.load(role, name, path)
    path.write_text("not a model")
    with pytest.raises(BackendError, match=r"mine\.pt"):
        tiny.load(role, name, path)


def test_a_checkpoints_code_is_not_run_though_ultralytics_was_imported_first(tmp_path):
    torch, _ = pytest.importorskip("torch"), tiny.built(tiny.yolo)

    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Marks()}, tmp_path / "mine.pt")
    with pytest.raises(BackendError, match="outside the supported"):
        tiny.load("detector", "ultralytics", tmp_path / "mine.pt")
    assert not (tmp_path / "ran").exists()


def test_yoloe_scores_its_boxes_against_the_phrases(tmp_path, monkeypatch):
    """On random weights, with random vectors in place of its text encoder."""
    torch, layout = pytest.importorskip("torch"), tmp_path / "yoloe-26n-seg.yaml"
    tiny.built(tiny.yolo)
    from ultralytics.nn.tasks import YOLOEModel, yaml_model_load
    from ultralytics.utils import YAML

    YAML.save(layout, yaml_model_load(layout.name))
    monkeypatch.setattr(yolo, "find_spec", lambda _: None)
    with pytest.raises(BackendError, match="needs a text encoder"):
        tiny.load("open_detector", "ultralytics", layout)
    monkeypatch.setattr(yolo, "find_spec", lambda _: True)
    monkeypatch.setattr(YOLOEModel, "get_text_pe", lambda _, texts, **__: torch.randn(1, len(texts), 512))
    detector = tiny.load("open_detector", "ultralytics", layout, size=64, floor=0, threshold=0.4)
    assert detector.look([tiny.noise(64, 48)]) == [None]
    for phrases in (("pill", "blister pack"), ("hard hat",)):
        (found,) = detector.detect([tiny.noise(64, 48)], phrases)
        assert (found.labels, found.threshold, found.scores.shape[1]) == (phrases, 0.4, len(phrases))

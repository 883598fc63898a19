import importlib.util
import os
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from camera_files import video_file
from command_line import visprog, visprog_process

from scripted import ScriptedOpenDetector, picture, picture_file
from visprog import Backend, Box, Engine, Reading
from visprog.search import Search, index_photos


@pytest.fixture(autouse=True)
def photos(scripted_environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for n in range(20):
        things = [("cup", (10, 10, 60 + n, 60)), ("lantern", (100, 10, 130, 40))]
        picture_file(f"photos/{n:02}.png", things[: 1 + (n in (5, 17))])


def lanterns():
    """The first two hits, and whether they came at once, from the index alone."""
    engine = Engine()
    engine.models.disk.clear()
    job = Search(engine, "photos", program='exists(find("lantern"))', top=2)
    hits = sorted(hit.id for hit in job)
    shown = [each for model in engine.models.loaded.values() for each in model.calls]
    return hits, job.coverage.checked == 2 and not shown


FROM_THE_INDEX = (["05.png", "17.png"], True)


def test_indexing_estimates_names_bad_files_and_serves_a_later_search():
    Path("photos/bad.png").write_bytes(b"not an image")
    ended = visprog("index", "photos")
    assert (ended.code, ended.out) == (3, "21 photos: 20 added, 0 indexed already, 1 failed\n")
    assert "bad.png" in ended.err and "The rest will take about" in ended.err
    os.remove("photos/bad.png")
    assert lanterns() == FROM_THE_INDEX


def test_it_resumes_and_a_moved_folder_costs_nothing(monkeypatch):
    def look(self, images, whole=False):
        if len(self.calls) == 7:
            raise KeyboardInterrupt
        return usual(self, images)

    usual = ScriptedOpenDetector.look
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ScriptedOpenDetector, "look", look)
        index_photos(Engine(), ["photos"])
    assert index_photos(Engine(), ["photos"]).added == 13
    shutil.move("photos", "moved")
    engine = Engine()
    assert (index_photos(engine, ["moved"]).had, engine.models.loaded) == (20, {})
    assert engine.models.index.prune() == 0


def test_two_first_searches_and_an_index_at_once_spoil_nothing():
    Path("p.txt").write_text('find("lantern")')
    commands = [["search", "--program", "p.txt"]] * 2 + [["index"]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    children = [
        subprocess.Popen([sys.executable, "-m", "visprog", *each, "photos", "--quiet"], **pipes)
        for each in commands
    ]
    outputs, errors = zip(*(child.communicate() for child in children), strict=True)
    assert errors == ("", "", "")
    assert [sorted(out.split()) for out in outputs[:2]] == [["photos/05.png", "photos/17.png"]] * 2
    assert lanterns() == FROM_THE_INDEX


def test_with_text_a_search_for_a_word_loads_no_reader():
    class Reader:
        def read(self, images):
            words = ["Warranty" if image.name == "03.png" else "Invoice" for image in images]
            return [[Reading(word, Box(10, 70, 90, 90), 0.99)] for word in words]

    def engine():
        return Engine(modules=[Backend("ocr", "mine", lambda _: Reader())], models={"ocr": "mine"})

    assert [index_photos(engine(), ["photos"], text=text).added for text in (False, True, True)] == [
        20,
        20,
        0,
    ]
    job = Search(engine(), "photos", program='says(image, "warranty")')
    assert [hit.id for hit in job] == ["03.png"] and "ocr" not in job.engine.models.loaded


def test_frames_that_barely_differ_are_looked_at_once():
    cup, dog = (picture([(kind, (16, 16, 96, 96))]) for kind in ("cup", "dog"))
    video_file("clips/a.mp4", [cup, cup, dog, dog, dog], rate=1)
    engine = Engine()
    assert [index_photos(engine, ["clips"]).added for _ in "12"] == [5, 0]
    assert len(engine.models.loaded["open_detector"].calls) == 2


def test_a_model_that_fails_on_everything_stops_it(monkeypatch):
    monkeypatch.setattr(ScriptedOpenDetector, "look", lambda *_: 1 / 0)
    assert "one photo after another" in visprog("index", "photos").err


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="The ray extra is not installed")
def test_on_ray_the_driver_stores_what_the_workers_saw():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # pytest's are too long for Ray
        own = {"HOME": scratch, "RAY_TMPDIR": scratch, "PYTHONUSERBASE": site.getuserbase()}
        ended = visprog_process("index", "photos", "--engine", "ray", env=os.environ | own)
    assert ended.out == "20 photos: 20 added, 0 indexed already, 0 failed\n", ended.err
    assert lanterns() == FROM_THE_INDEX

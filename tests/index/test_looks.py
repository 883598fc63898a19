import os
import pickle
import shutil
import sqlite3
from datetime import datetime
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from command_line import visprog

from scripted import TABLE, picture, picture_file
from visprog import Box, Engine, Image, InputError
from visprog.index import Index
from visprog.planner import Plan
from visprog.runtime.caching.codec import unpack
from visprog.values import image as image_file

CUPS, LANTERNS = 'count(find("cup"))', 'count(find("lantern"))'


@pytest.fixture(autouse=True)
def photo(scripted_environment, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return picture_file("a.png", [*TABLE, ("lantern", (150, 10, 190, 50))])


@pytest.fixture
def decoded(monkeypatch):
    """The sources that were decoded."""
    sources, load = [], image_file.load
    monkeypatch.setattr(image_file, "load", lambda source, name: sources.append(source) or load(source, name))
    return sources


def run(program, path="a.png", **settings):
    engine = Engine(**settings)
    return engine.execute(Plan(engine.check(program)), engine.open([path]), draw=False)


def looked(result):
    """The pictures that the detectors were shown."""
    loaded = result.engine.models.loaded
    return [image for role in ("detector", "open_detector") if role in loaded for image in loaded[role].calls]


def forget_results():
    Engine().models.disk.clear()


@pytest.mark.parametrize(
    ("first", "then"),
    [(CUPS, 'count(left_of(find("cup"), find("spoon")))'), (LANTERNS, 'exists(find("kite"))')],
)
def test_a_new_question_reads_no_pixels_and_agrees_with_a_plain_run(decoded, first, then):
    plain = run(then, cache=False)
    run(first)
    forget_results()
    decoded.clear()
    indexed = run(then)
    assert (decoded, looked(indexed)) == ([], [])
    assert (indexed.answer, indexed.confidence) == (plain.answer, plain.confidence)
    assert [step.output for step in indexed.trace.steps] == [step.output for step in plain.trace.steps]
    assert indexed.draw().trace.pictures == plain.draw().trace.pictures


def test_a_tile_is_kept_apart_from_its_photo_and_is_found_without_pixels(decoded):
    def cups(box):
        models = Engine().models
        return len(models.call("detector", "detect", [models.open("a.png").crop(box)])[0].xyxy)

    boxes = [Box(0, 0, 60, 120), Box(0, 0, 110, 120), Box(0, 0, 200, 120)]
    assert list(map(cups, boxes)) == [1, 2, 3]
    forget_results()
    decoded.clear()
    assert (list(map(cups, boxes)), decoded) == ([1, 2, 3], [])


def test_the_caches_size_limit_and_clearing_it_spare_the_looks():
    run(CUPS, cache_size_mb=1)
    for number in range(30):
        Engine(cache_size_mb=1).models.disk.put(str(number), bytes(100_000))
    visprog("doctor", "--clear", "cache")
    assert not looked(run(CUPS))
    assert "index" in [each["name"] for each in visprog("doctor", "--json").json["stored"]]
    visprog("doctor", "--clear", "index")
    forget_results()
    assert looked(run(CUPS))


def test_a_copy_and_a_file_with_new_metadata_keep_the_looks(decoded):
    run(CUPS)
    forget_results()
    shutil.copy("a.png", "copy.png")
    exif = PIL.Image.Exif()
    exif[306] = "2024:05:03 14:02:11"
    with PIL.Image.open("a.png") as pixels:
        pixels.save("tagged.png", exif=exif)
    decoded.clear()
    assert [looked(run(CUPS, name)) for name in ("copy.png", "tagged.png")] == [[], []]
    assert decoded == ["tagged.png"]
    again = Engine().models.open("tagged.png")
    assert (again.name, again.taken, decoded) == (
        "tagged.png",
        datetime(2024, 5, 3, 14, 2, 11),
        ["tagged.png"],
    )


@pytest.mark.parametrize("settled", [-1, 2])
def test_new_pixels_of_the_same_size_and_date_are_noticed(monkeypatch, settled):
    monkeypatch.setattr("visprog.index.contents._SETTLED_SECONDS", settled)
    answers, engine = [], Engine()
    for things in (TABLE, TABLE[1:]):
        Path("a.bmp").write_bytes(Image(picture(things)).encode(".bmp"))
        os.utime("a.bmp", (0, 0))
        answers.append(engine.run(CUPS, "a.bmp").answer)
    assert answers == ["2", "1"]


def test_a_file_that_changes_before_its_pixels_are_read_is_refused():
    run(CUPS)
    image = Engine().models.open("a.png")
    picture_file("a.png", TABLE[1:])
    with pytest.raises(InputError, match="changed while it was in use"):
        _ = image.array
    assert run(CUPS).answer == "1"


def test_an_unread_image_is_like_any_other():
    run(CUPS)
    plain, unread = (
        each.crop(Box(5, 9, 90, 80)) for each in (Image.open("a.png"), Engine().models.open("a.png"))
    )
    assert (unread.key, unread.frame, unread.box) == (plain.key, plain.frame, plain.box)
    assert unread.key == plain.original.crop(Box(0, 0, 99, 99)).crop(plain.box).key != plain.original.key
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(unread)).array, plain.array)


@pytest.mark.parametrize(
    "change", [{"options": {"detector": {"size": 9}}}, {"precision": "fp32"}, {"cache": False}]
)
def test_another_model_looks_again(change):
    run(CUPS)
    assert looked(run(CUPS, **change))


def test_only_a_files_looks_are_kept_for_good_and_none_with_the_cache_off():
    Engine().run(CUPS, picture())
    run(CUPS, cache=False)
    assert Engine().models.index.count() == 0
    run(CUPS)
    assert Engine().models.index.count() == 1


def test_pruning_drops_only_the_photos_that_no_file_holds():
    for number, name in enumerate(("gone.png", "changed.png", "copied.png", "drive/away.png")):
        run(CUPS, picture_file(name, [("cup", (10, 10, 50 + number, 50))]))
    run(CUPS, shutil.copy("copied.png", "kept.png"))
    index = Engine().models.index
    index.database.write(
        "UPDATE files SET device = 'unplugged' WHERE path = ?", [(bytes(Path.cwd() / name),)]
    )
    for path in ("gone.png", "copied.png", name):
        os.remove(path)
    picture_file("changed.png", [])
    assert "dropped from the index: 2" in visprog("doctor", "--prune").err
    forget_results()
    assert index.count() == 2 and not looked(run(CUPS, "kept.png"))


@pytest.mark.parametrize(("fault", "advice"), [("damaged", "--clear index"), ("newer", "Upgrade visprog")])
def test_an_index_that_cannot_be_used_is_left_alone_and_questions_are_answered(caplog, fault, advice):
    run(CUPS)
    path = Engine().models.index.database.path
    if fault == "newer":
        sqlite3.connect(path).execute("PRAGMA user_version = 3").connection.close()
    else:
        path.write_bytes(b"damaged" * 100)
    before = path.read_bytes()
    assert (run(LANTERNS).answer, caplog.text.count(advice), path.read_bytes()) == ("1", 1, before)
    assert visprog("index", "a.png").code == 1


def test_an_index_of_format_2_opens(tmp_path, decoded):
    index, fixture = Index(tmp_path), Path(__file__).with_name("format2.sql")
    index.database.path.parent.mkdir()
    sqlite3.connect(index.database.path).executescript(fixture.read_text()).connection.close()
    digest = index.digest("content", -1)
    boxes, look, (line,) = (
        unpack(index.get(model, digest)) for model in ("detector", "open_detector", "ocr")
    )
    assert (boxes.labels, boxes.xyxy.tolist(), boxes.scores.tolist()) == (("cup",), [[1, 2, 3, 4]], [[0.5]])
    assert (look.names, look.logits(np.array([1, 0])).tolist(), line.text) == (("cup",), [3], "Total")

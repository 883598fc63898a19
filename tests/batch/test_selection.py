"""Which files and frames become items."""

import io
import logging
import os
import sys

import numpy as np
import pytest
from camera_files import video_file

from scripted import picture
from visprog import InputError
from visprog.batch.inputs.reading import Reader, open_item
from visprog.batch.inputs.sources import find_items

ALL = ["1.png", "2.png", "3.png"]


def ids(*inputs, **options):
    return [item.id for item in find_items(inputs, "out", **options).items]


@pytest.fixture
def said(caplog):
    caplog.set_level(logging.INFO, "visprog")
    return caplog


@pytest.mark.parametrize(
    "litter",
    [
        "@eaDir/1.png/t.jpg",
        "a/#recycle/4.png",
        "$Recycle.Bin/S-1/4.png",
        "__MACOSX/4.png",
        "AlbumArtSmall.jpg",
    ],
)
def test_litter_is_passed_over_however_the_folder_is_named(job, said, litter):
    job.photo(f"photos/{litter}", 1)
    expanded = [f"photos/{name}" for name in sorted(os.listdir("photos"))]
    assert ids("photos") == ids("photos/**/*.*g") == sorted(ids(*expanded)) == ALL
    assert "what a system or device left" in said.text


def test_the_jobs_that_were_started_in_the_page_are_passed_over_without_a_word(job, said):
    job.photo("photos/visprog-runs/blur-export/1.png", 1)
    assert ids("photos") == ALL and not said.text


def test_a_bin_that_is_asked_for_is_searched(job):
    job.photo("photos/#recycle/4.png", 1)
    assert ids("photos/#recycle") == ["4.png"]


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("2.*", "2.png"),
        ("[12].PNG", "1.png 2.png"),
        *(
            (each, "old [x]/deep/4.png")
            for each in ("old [x]", "deep/", "old*/deep", "./photos/old*", "**/deep/**")
        ),
        ("**/1.png", "1.png"),
    ],
)
def test_exclude_matches_names_folders_and_paths(job, pattern, gone):
    job.photo("photos/old [x]/deep/4.png", 1)
    assert " ".join(name for name in ids("photos") if name not in ids("photos", exclude=[pattern])) == gone


def test_exclude_holds_for_a_manifest_and_warns_when_it_matches_nothing(job, said):
    manifest = job.write("m.csv", "image\nphotos/1.png\nphotos/2.png\n")
    assert ids(manifest, exclude=["1.png", "drafts"]) == ["photos/2.png"]
    assert "--exclude drafts matches no input" in said.text and "--exclude 1.png" not in said.text


def test_a_raw_file_counts_unless_its_jpeg_is_there(job, said, monkeypatch):
    pytest.importorskip("rawpy")
    for name in ("a.JPG", "a.CR2", "b.nef"):
        job.write(f"camera/{name}", "x")
    assert ids("camera") == ["a.JPG", "b.nef"]
    monkeypatch.setitem(sys.modules, "rawpy", None)
    assert ids("camera") == ["a.JPG"]
    [warning] = [record.getMessage() for record in said.records if record.levelno == logging.WARNING]
    assert "b.nef" in warning and '".[raw]"' in warning


@pytest.mark.parametrize(
    "content",
    [
        b"photos/2.png\nphotos/a, b.png\n",
        b"./photos/2.png\0./photos/a, b.png\0./photos/@eaDir/t.jpg\0",
        '# chosen\r\n"photos\\2.png"\r\n\r\n"photos\\a, b.png"\r\n'.encode("utf-16"),
        b'image\nphotos/2.png\n"photos/a, b.png"\n',
    ],
)
def test_a_list_of_paths_is_a_manifest_in_a_file_or_on_standard_input(job, monkeypatch, content):
    job.photo("photos/a, b.png", 1)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert ids("-") == ["photos/2.png", "photos/a, b.png"]
    if b"@eaDir" not in content:
        assert ids(job.write("list.txt", content)) == ["photos/2.png", "photos/a, b.png"]


@pytest.mark.parametrize("line", ["./images", "images/", "image"])
def test_a_folders_name_in_a_list_is_no_header_that_hides_the_paths_above_it(job, line):
    listed = ids(job.write("list.txt", f"photos/1.png\n{line}\nphotos/2.png\n"))
    assert {"photos/1.png", "photos/2.png"} <= set(listed)


def test_a_list_saved_elsewhere_may_have_paths_from_the_current_folder(job):
    [item] = find_items([job.write("lists/hits.txt", "photos/2.png\n")], None).items
    assert item.images == (os.path.abspath("photos/2.png"),)


def test_a_very_long_cell_in_another_column_is_ignored(job):
    assert ids(job.write("m.csv", f'image,mask\nphotos/1.png,"{"1," * 200_000}"\n')) == ["photos/1.png"]


def test_a_video_gives_an_item_for_each_frame_and_a_damaged_one_a_single_item(job):
    video_file("clips/a.mp4", [picture()] * 4)
    job.write("clips/b.mov", "cut short")
    assert ids("clips") == ["a.mp4 @ 0s", "a.mp4 @ 1s", "b.mov @ 0s"]
    *_, last, damaged = find_items(["clips"], None, fps=2).items
    assert last.time == 1.5 and open_item(last)["image"].name == "a.mp4 at 0:01.5"
    with pytest.raises(InputError, match=r"b\.mov.*damaged"):
        open_item(damaged)


def test_a_live_photo_counts_once_but_a_film_with_a_poster_is_kept(job):
    for name, frames in (("live", 6), ("film", 12)):
        video_file(f"phone/{name}.MOV", [picture()] * frames)
        job.photo(f"phone/{name}.jpg", 1)
    assert {name.split()[0] for name in ids("phone")} == {"film.MOV", "film.jpg", "live.jpg"}


def test_noise_is_no_change_but_a_small_thing_or_a_slow_drift_is(job):
    still = np.full((240, 320, 3), 100, np.uint8)
    noisy = still + np.random.default_rng(0).integers(0, 5, still.shape, np.uint8)
    visited = still.copy()
    visited[100:106, 100:106] = 200
    video_file("a.mp4", [still, noisy, visited, still, still + 8, still + 16], rate=1)
    with Reader() as reader:
        earlier = [reader.unchanged(item, reader.open(item)) for item in find_items(["a.mp4"], None).items]
    assert [item and item.time for item in earlier] == [None, 0, None, None, 3, None]

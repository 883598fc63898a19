"""What the loader refuses, and what it costs the process that calls it."""

import contextlib
import io
import os
import random
import struct
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageFile
import pillow_heif
import pytest

from visprog import InputError, VisprogError, limits
from visprog.values.loading.loader import load

EPS = b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 10 10\n%%EndComments\n%%EOF\n"
KINDS = ["JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "HEIF"]


def noise(kind):
    picture = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    buffer = io.BytesIO()
    pillow_heif.from_pillow(picture).save(buffer) if kind == "HEIF" else picture.save(buffer, kind)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"some words\n", "not an image"),
        (EPS, "PostScript"),
        (b"%PDF-1.7\n", "PDF"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b'<?xml version="1.0"?>\n<svg/>', "SVG"),
        (b"\0\0\0\x18ftypmp42" + bytes(20), "video"),
    ],
)
def test_a_file_that_is_no_image_is_named_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "photo.jpg"
    path.write_bytes(content)
    for source, name in ((path, None), (content, "photo.jpg")):
        with pytest.raises(InputError, match=rf"photo\.jpg: .*{cause}"):
            load(source, name)


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_file_is_refused_even_if_other_code_allows_them(monkeypatch, kind):
    monkeypatch.setattr(PIL.ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = noise(kind)
    for length in (20, len(data) // 2):
        with pytest.raises(InputError, match=r"cut\.img: .*truncated"):
            load(data[:length], "cut.img")
    assert PIL.ImageFile.LOAD_TRUNCATED_IMAGES is True


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_gives_pixels_or_an_input_error(monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_PIXELS", 100_000)
    dice, whole = random.Random(0), noise(kind)
    for _ in range(30):
        data = bytearray(whole)
        data[dice.randrange(300)] = dice.randrange(256)
        with contextlib.suppress(InputError):
            assert load(data).array.shape[2] == 3


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("absent.png", r"absent\.png: no such file\. Check"),
        ("holiday.jpg", r"Did you mean Holiday\.JPEG"),
        (".", "folder"),
        ("", "path is empty"),
        ("a\0b", "not a valid path"),
        ("https://example.invalid/a.jpg", "URL"),
        (Path("https://example.invalid/a.jpg"), "URL"),
        (None, "got NoneType"),
        ([[0]], "got list"),
        (np.zeros(5), r"shape is \(5,\)"),
        (np.zeros((3, 8, 8)), "transpose"),
        (np.zeros((1, 8, 8, 3)), "shape"),
        (np.zeros((0, 8, 3)), "no pixels"),
        (np.zeros((2, 2), complex), "complex"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "over the limit"),
        (PIL.Image.new("RGB", (0, 0)), "no pixels"),
    ],
)
def test_an_unusable_source_gets_its_cause(tmp_path, monkeypatch, source, cause):
    monkeypatch.chdir(tmp_path)
    Path("Holiday.JPEG").touch()
    with pytest.raises(InputError, match=cause):
        load(source)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_with_no_writer_or_a_device_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    for path, cause in ((tmp_path / "pipe.png", "nothing came"), (os.devnull, "a device")):
        with pytest.raises(InputError, match=cause):
            load(path)


def test_pil_images_that_cannot_be_decoded_here_are_refused():
    with pytest.raises(InputError, match="PostScript"):
        load(PIL.Image.open(io.BytesIO(EPS)))
    closed = PIL.Image.open(io.BytesIO(noise("PNG")))
    closed.close()
    with pytest.raises(InputError, match="closed"):
        load(closed)


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    header = b"BM" + struct.pack("<IIIIiiHH", 54, 0, 54, 40, side, side, 1, 24) + bytes(24)
    with pytest.raises(InputError, match="over the limit of 250,000,000 pixels"):
        load(header)


def test_too_many_bytes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_BYTES", 100)
    (tmp_path / "a.png").write_bytes(noise("PNG"))
    for source in (tmp_path / "a.png", noise("PNG")):
        with pytest.raises(InputError, match="bytes is over the limit of 100"):
            load(source)


def test_running_out_of_memory_is_not_blamed_on_the_file(monkeypatch):
    def exhausted(self):
        raise MemoryError

    data = noise("PNG")
    monkeypatch.setattr(PIL.ImageFile.ImageFile, "load", exhausted)
    with pytest.raises(VisprogError, match="out of memory"):
        load(data)


def test_threads_load_past_pillows_limit_and_leave_its_settings_alone(monkeypatch):
    files = [noise(kind) for kind in KINDS]
    expected = [load(data).array for data in files]
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    filters = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        arrays = [loaded.array for loaded in pool.map(load, files * 8)]
    np.testing.assert_array_equal(arrays, expected * 8)
    assert (PIL.Image.MAX_IMAGE_PIXELS, warnings.filters) == (10, filters)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_huge_turned_photo_is_never_held_twice(tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.new("RGB", (8000, 6000), "red").save(tmp_path / "huge.jpg", exif=exif)
    script = """
import re, sys
from visprog import Image
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
Image.open(sys.argv[1])
print(peak() - before)
"""
    grown = int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "huge.jpg"]))
    assert grown / 48e6 < 5.5  # bytes a pixel; Pillow's copy and ours together would take 7

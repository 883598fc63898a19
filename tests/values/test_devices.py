"""Files as cameras, phones and shells hand them over."""

import io
import os
import sys
from datetime import datetime

import numpy as np
import PIL.Image
import pillow_heif
import pytest
from camera_files import raw_file
from PIL.ExifTags import GPS, IFD, Base

from visprog import Image, InputError
from visprog.values import kept_exif

NOISE = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))
JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"quality": 100, "subsampling": 0}]


def saved(kind="JPEG", **options):
    buffer = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(NOISE).save(buffer, **options)
    else:
        NOISE.save(buffer, kind, **options)
    return buffer.getvalue()


def exif(original=None, changed=None):
    tags = PIL.Image.Exif()
    tags[Base.Orientation], tags[Base.Artist] = 6, "Ada"
    if changed:
        tags[Base.DateTime] = changed
    if original:
        tags[IFD.Exif] = {Base.DateTimeOriginal: original, Base.MakerNote: b"a preview"}
        tags[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N", GPS.GPSLatitude: (52.0, 31.0, 12.5)}
    return tags.tobytes()


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("missing", [1, 2])
def test_a_whole_jpeg_needs_no_end_marker(options, missing):
    data = saved(exif=exif(), **options)
    image = Image.open(data[:-missing])
    assert (image.digest, image.notes) == (Image.open(data).digest, ())


@pytest.mark.parametrize("options", JPEGS)
def test_a_jpeg_that_is_cut_anywhere_else_is_refused(options):
    data = saved(**options)
    markers = [
        n + after for n in range(700, len(data) - 20) if data[n] == 0xFF and data[n + 1] for after in (0, 2)
    ]
    for length in [*range(700, len(data) - 20, len(data) // 25), *markers]:
        with pytest.raises(InputError, match="truncated"):
            Image.open(data[:length])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_the_date_is_read_from_every_format(kind):
    data = saved(kind, exif=exif("2024:05:03 14:02:11", "2025:01:01 00:00:00"))
    assert Image.open(data).taken == datetime(2024, 5, 3, 14, 2, 11)


@pytest.mark.parametrize(
    ("original", "changed", "taken"),
    [
        ("2024-05-03T14:02:11+02:00", None, datetime(2024, 5, 3, 14, 2, 11)),
        ("0000:00:00 00:00:00", "2025:01:02 03:04:05", datetime(2025, 1, 2, 3, 4, 5)),
        ("    :  :     :  :  ", None, None),
        (None, None, None),
    ],
)
def test_a_blank_date_gives_way_to_the_date_of_the_last_change(original, changed, taken):
    assert Image.open(saved(exif=exif(original, changed))).taken == taken


def test_kept_metadata_is_the_date_and_place_alone(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(exif=exif("2024:05:03 14:02:11")))
    kept = PIL.Image.open(io.BytesIO(saved(exif=kept_exif(tmp_path / "a.jpg")))).getexif()
    assert kept.keys() == {Base.Orientation, IFD.Exif, IFD.GPSInfo} and kept[Base.Orientation] == 1
    assert kept.get_ifd(IFD.Exif) == {Base.DateTimeOriginal: "2024:05:03 14:02:11"}
    assert kept.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (52, 31, 12.5)
    (tmp_path / "b.jpg").write_bytes(saved(exif=exif()))
    assert kept_exif(tmp_path / "b.jpg") == b""


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs paths for pipes")
@pytest.mark.parametrize("by_path", [True, False])
def test_an_image_is_read_from_a_pipe(by_path):
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(saved("PNG"))
    with open(reading, "rb") as pipe:
        np.testing.assert_array_equal(Image.open(f"/dev/fd/{reading}" if by_path else pipe).array, NOISE)


def test_a_raw_file_is_developed_upright_whatever_its_name(tmp_path):
    pytest.importorskip("rawpy")
    data = raw_file(tmp_path / "a.dng", orientation=6).read_bytes()
    image = Image.open(data)
    assert (image.width, image.height, image.notes) == (64, 96, ())
    assert image.taken == datetime(2024, 5, 3, 14, 2, 11)
    assert image.array[20, 32].argmax() == 0 and image.array[76, 32].argmax() == 2  # red above blue
    with pytest.raises(InputError, match="damaged"):
        Image.open(data[: len(data) // 2])


def test_without_the_extra_a_raw_file_gets_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    for source in (raw_file(tmp_path / "a.dng"), b"FUJIFILMCCD-RAW " + bytes(100)):
        with pytest.raises(InputError, match=r"raw file.*pip install \"\.\[raw\]\""):
            Image.open(source)


def test_a_dark_raw_photo_stays_dark(tmp_path):
    pytest.importorskip("rawpy")
    lit = raw_file(tmp_path / "a.dng").read_bytes()
    dark = lit.replace(np.uint16(40_000).tobytes(), np.uint16(600).tobytes())
    assert Image.open(lit).array[32, 20, 0] > 180 and Image.open(dark).array.max() < 40


def group_alone(group):
    whole, part = PIL.Image.Exif(), PIL.Image.Exif()
    whole.load(exif("2024:05:03 14:02:11"))
    part.update(whole.get_ifd(group))
    return part.tobytes()[6:]


@pytest.mark.parametrize("kind", ["orf", "rw2", "raf", "cr3"])
def test_a_raw_format_of_its_own_keeps_its_date_and_place(tmp_path, kind):
    block = exif("2024:05:03 14:02:11")
    little = PIL.Image.Exif()
    little.load(block)
    little.get_ifd(IFD.Exif), little.get_ifd(IFD.GPSInfo)
    little.endian = "<"
    files = {
        "orf": b"MMOR" + block[10:],
        "rw2": b"IIU\0" + little.tobytes()[10:],
        "raf": b"FUJIFILMCCD-RAW ".ljust(84) + (88).to_bytes(4) + saved(exif=block),
        "cr3": b"\0\0\0\x18ftypcrx CMT2" + group_alone(IFD.Exif) + b"CMT4" + group_alone(IFD.GPSInfo),
    }
    (tmp_path / "photo").write_bytes(files[kind])
    kept = PIL.Image.Exif()
    kept.load(kept_exif(tmp_path / "photo"))
    assert kept.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2024:05:03 14:02:11"
    assert kept.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] == (52, 31, 12.5)

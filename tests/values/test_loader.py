"""The pixels that come out of files, PIL images and arrays."""

import io
import struct
import zlib

import numpy as np
import PIL.Image
import PIL.ImageCms
import pillow_heif
import pytest

from visprog.values import IMAGE_SUFFIXES
from visprog.values.loading import conversion as pixels
from visprog.values.loading import decoders as decoding
from visprog.values.loading.loader import load

RED, GREEN, BLUE, WHITE, BLACK = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255] * 3, [0] * 3
UPRIGHT = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8).repeat(32, 0).repeat(48, 1)
T = PIL.Image.Transpose
STORED = [
    None,
    T.FLIP_LEFT_RIGHT,
    T.ROTATE_180,
    T.FLIP_TOP_BOTTOM,
    T.TRANSPOSE,
    T.ROTATE_90,
    T.TRANSVERSE,
    T.ROTATE_270,
]


def encode(picture, kind="PNG", **options):
    buffer = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(picture).save(buffer, **options)
    else:
        picture.save(buffer, kind, **options)
    return buffer.getvalue()


def turned(orientation, kind):
    picture, exif = PIL.Image.fromarray(UPRIGHT), PIL.Image.Exif()
    exif[274] = orientation
    turn = STORED[orientation - 1]
    return encode(picture if turn is None else picture.transpose(turn), kind, exif=exif.tobytes())


def assert_upright(array):
    assert (array.shape, array.dtype, array.flags.c_contiguous) == (UPRIGHT.shape, np.uint8, True)
    np.testing.assert_allclose(array[16::32, 24::48].astype(int), [[RED, GREEN], [BLUE, WHITE]], atol=8)


def png(width, depth, colour_type, row, **chunks):
    header = struct.pack(">IIBBBBB", width, 1, depth, colour_type, 0, 0, 0)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(b"\0" + row), "IEND": b""}
    bodies = [name.encode() + body for name, body in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body)) for body in bodies
    )


def words(*values):
    return struct.pack(f">{len(values)}H", *values)


def srgb_profile():
    return PIL.ImageCms.ImageCmsProfile(PIL.ImageCms.createProfile("sRGB")).tobytes()


def profile(space, tag, body):
    """An ICC profile with one tag."""
    header = bytearray(srgb_profile()[:128])
    header[:4], header[8:12] = struct.pack(">I", 144 + len(body)), b"\2\x10\0\0"
    header[12:24] = b"prtr" + space + (b"XYZ " if space == b"GRAY" else b"Lab ")
    return bytes(header) + struct.pack(">I4sII", 1, tag, 144, len(body)) + body


@pytest.mark.parametrize(
    "kind",
    ["JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000", "QOI", "PCX", "TGA"],
)
def test_the_format_is_told_by_content_whatever_the_name(tmp_path, kind):
    path = tmp_path / "写真 фото 1.PNG"
    path.write_bytes(encode(PIL.Image.fromarray(UPRIGHT), kind))
    for source in (path, str(path)):
        loaded = load(source)
        assert_upright(loaded.array)
        assert (loaded.name, loaded.notes) == (path.name, ())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(monkeypatch, orientation, kind):
    monkeypatch.setattr(pixels, "_STRIP_PIXELS", 500)
    assert_upright(load(turned(orientation, kind)).array)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_low_memory_route_gives_the_same_pixels(monkeypatch, orientation, kind):
    data = turned(orientation, kind)
    expected = load(data).array
    monkeypatch.setattr(decoding, "_HUGE_PIXELS", 1)
    monkeypatch.setattr(pixels, "_STRIP_PIXELS", 500)
    np.testing.assert_array_equal(load(data).array, expected)


def test_a_pil_image_is_turned_upright_and_left_as_it_was():
    picture = PIL.Image.open(io.BytesIO(turned(6, "JPEG")))
    assert_upright(load(picture).array)
    assert (picture.size, picture.getexif()[274]) == ((64, 96), 6)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (png(3, 16, 0, words(0, 32896, 65535)), [BLACK, [128] * 3, WHITE]),
        (png(1, 16, 2, words(65535, 32896, 0)), [[255, 128, 0]]),
        (png(2, 16, 4, words(0, 0, 32896, 65535)), [WHITE, [128] * 3]),
        (png(2, 8, 6, bytes([0, 0, 0, 0, 255, 0, 0, 128])), [WHITE, [255, 127, 127]]),
        (png(2, 8, 3, b"\0\1", PLTE=bytes(RED + BLUE), tRNS=b"\x80"), [[255, 127, 127], BLUE]),
        (png(2, 8, 3, b"\0\1", PLTE=bytes(RED + BLUE), tRNS=b"\0"), [WHITE, BLUE]),
        (png(2, 1, 0, b"\x40", tRNS=words(0)), [WHITE, WHITE]),
        (png(2, 2, 0, b"\x60", tRNS=words(1)), [WHITE, [170] * 3]),
        (png(2, 4, 0, b"\x12", tRNS=words(1)), [WHITE, [34] * 3]),
        (png(2, 16, 0, words(32896, 32897), tRNS=words(32896)), [WHITE, [128] * 3]),
        (png(2, 8, 2, bytes(RED + BLACK), tRNS=words(255, 0, 0)), [WHITE, BLACK]),
        (png(2, 16, 2, words(4096, 0, 0, 0, 0, 0), tRNS=words(4096, 0, 0)), [WHITE, BLACK]),
        (b"P5 2 1 1023 " + words(0, 1023), [BLACK, WHITE]),
    ],
    ids=lambda value: "",
)
def test_depth_is_scaled_and_transparency_is_white(data, expected):
    assert load(data).array.tolist() == [expected]


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("CMYK", (0, 255, 255, 0), "JPEG", RED),
        ("CMYK", (255, 255, 0, 0), "TIFF", BLUE),
        ("LAB", (138, 209, 198), "TIFF", RED),
        ("I;16B", 32896, "TIFF", [128] * 3),
        ("F", 0.2, "TIFF", [51] * 3),
        ("RGBA", (0, 0, 0, 0), "WEBP", WHITE),
    ],
)
def test_other_colour_modes_keep_their_colour(mode, colour, kind, expected):
    array = load(encode(PIL.Image.new(mode, (8, 8), colour), kind)).array
    np.testing.assert_allclose(array[4, 4].astype(int), expected, atol=6)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
def test_an_embedded_profile_is_applied(mode):
    swapped = srgb_profile().replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    loaded = load(encode(PIL.Image.new("RGB", (1, 1), "red").convert(mode), icc_profile=swapped))
    assert (loaded.array.tolist(), loaded.notes) == ([[BLUE]], ())


def test_a_grey_profile_is_applied():
    linear = profile(b"GRAY", b"kTRC", b"curv" + bytes(8))
    assert load(encode(PIL.Image.new("L", (1, 1), 128), icc_profile=linear)).array.tolist() == [[[188] * 3]]


def test_a_cmyk_profile_is_applied():
    ramp, matrix = bytes(range(256)), struct.pack(">9I", *[65536, 0, 0, 0] * 2, 65536)
    all_white = (
        b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + matrix + ramp * 4 + b"\xff\x80\x80" * 16 + ramp * 3
    )
    data = encode(
        PIL.Image.new("CMYK", (1, 1), (0, 0, 0, 255)),
        "TIFF",
        icc_profile=profile(b"CMYK", b"A2B0", all_white),
    )
    np.testing.assert_allclose(load(data).array[0, 0].astype(int), WHITE, atol=2)


def test_an_hdr_photo_is_not_washed_out():
    orange = PIL.Image.new("RGB", (16, 16), (123, 98, 75))
    data = encode(orange, "HEIF", color_primaries=9, transfer_characteristics=16, quality=-1)
    np.testing.assert_allclose(load(data).array[0, 0].astype(int), (200, 100, 60), atol=8)


def test_a_deep_tiff_whose_zero_is_white_is_inverted():
    data = encode(PIL.Image.fromarray(np.array([[0, 65535]], np.uint16)), "TIFF")
    black_is_zero, white_is_zero = (struct.pack("<HHII", 262, 3, 1, value) for value in (1, 0))
    assert load(data.replace(black_is_zero, white_is_zero)).array.tolist() == [[WHITE, BLACK]]


def test_an_srgb_profile_changes_nothing():
    noise = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    np.testing.assert_array_equal(
        load(encode(PIL.Image.fromarray(noise), icc_profile=srgb_profile())).array, noise
    )


@pytest.mark.parametrize(
    ("data", "note"),
    [
        (encode(PIL.Image.new("RGB", (1, 1), "red"), icc_profile=b"nonsense"), "colour profile"),
        (
            encode(PIL.Image.new("CMYK", (1, 1), (0, 255, 255, 0)), "TIFF", icc_profile=srgb_profile()),
            "profile",
        ),
        (png(1, 8, 2, bytes(RED), iCCP=b"name\0\0nonsense"), "colour profile"),
        (png(1, 8, 2, bytes(RED), gAMA=struct.pack(">I", 100_000)), "gamma of 1 was not applied"),
        (png(1, 8, 2, bytes(RED), eXIf=b"nonsense"), "EXIF data is damaged"),
        (encode(PIL.Image.new("RGB", (1, 1), "red"), "TIFF", tiffinfo={254: 1}), "small preview"),
    ],
    ids=lambda value: "",
)
def test_metadata_that_is_not_applied_is_noted(data, note):
    loaded = load(data)
    assert loaded.array.tolist() == [[RED]]
    assert len(loaded.notes) == 1 and note in loaded.notes[0]


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "AVIF", "MPO"])
def test_the_first_of_several_frames_is_used_and_noted(kind):
    second = PIL.Image.new("RGB", (96, 64))
    loaded = load(encode(PIL.Image.fromarray(UPRIGHT), kind, save_all=True, append_images=[second]))
    assert_upright(loaded.array)
    assert "first frame" in loaded.notes[0]


@pytest.mark.parametrize("size", [(1, 1), (60_000, 2), (2, 60_000)])
def test_extreme_shapes_load(size):
    assert load(encode(PIL.Image.new("L", size), "JPEG")).array.shape == (size[1], size[0], 3)


@pytest.mark.parametrize(
    ("values", "dtype", "greys", "note"),
    [
        ([0, 1, 200], "u1", [0, 1, 200], ""),
        ([False, True], "?", [0, 255], ""),
        ([0, 32896, 65535], ">u2", [0, 128, 255], ""),
        ([0, 771], "u2", [0, 3], "almost black"),
        ([0, 1], "i8", [0, 255], "stretched"),
        ([0, 0], "f4", [0, 0], ""),
        ([0, 200], "i8", [0, 200], ""),
        ([0, 32896], "i4", [0, 128], ""),
        ([-100, 0, 400], "i2", [0, 51, 255], "stretched"),
        ([0, 0.2, 1], "f2", [0, 51, 255], ""),
        ([-0.02, 0.2, 1.03], "f4", [0, 51, 255], ""),
        ([0, 128, 255], "f8", [0, 128, 255], ""),
        ([-1, -0.6, 1], "f4", [0, 51, 255], "stretched"),
        ([-2, -1, 3], "f4", [0, 51, 255], "stretched"),
        ([np.nan, 0.2, np.inf], "f4", [0, 51, 255], "not finite"),
    ],
)
@pytest.mark.parametrize("channels", [None, 1, 3])
def test_arrays_are_scaled_by_their_type_and_range(values, dtype, greys, note, channels):
    array = np.array([values], dtype)
    loaded = load(array if channels is None else array[..., None].repeat(channels, 2))
    assert loaded.array.tolist() == [[[grey] * 3 for grey in greys]]
    assert len(loaded.notes) == bool(note) and note in "".join(loaded.notes)


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535), ("f4", 1), ("?", 1)])
def test_an_arrays_last_channel_of_two_or_four_is_opacity(dtype, top):
    assert load(np.array([[[0, 0, 0, 0], [top, 0, 0, top]]], dtype)).array.tolist() == [[WHITE, RED]]
    assert load(np.array([[[0, 0], [0, top]]], dtype)).array.tolist() == [[WHITE, BLACK]]


def test_later_changes_to_an_array_do_not_reach_the_image():
    array = UPRIGHT.copy()
    loaded = load(array)
    array[:] = 0
    assert_upright(loaded.array)


def test_suffixes_list_images_only():
    assert {".jpg", ".jpeg", ".png", ".heic", ".avif", ".webp", ".tif"} <= IMAGE_SUFFIXES
    assert not {".eps", ".pdf", ".txt"} & IMAGE_SUFFIXES

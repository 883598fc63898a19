"""Samples of any depth, colour space and orientation to upright 8-bit sRGB, a strip at a time."""

import functools
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageFilter

_STRIP_PIXELS = 1 << 20
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_GREY_MODES = ("1", "L", "LA", "La", *_DEEP_MODES)
_TIFF_BITS, _TIFF_PHOTOMETRIC, _EXIF_ORIENTATION = 258, 262, 274

# By EXIF orientation: what turns the upright image into the stored one (mirror x, mirror y, then swap).
_STORED = {
    2: (True, False, False),
    3: (True, True, False),
    4: (False, True, False),
    5: (False, False, True),
    6: (True, False, True),
    7: (True, True, True),
    8: (False, True, True),
}

# Videos and HEIF files name their colours by the numbers of ITU-T H.273.
_PQ, _HLG = 16, 18  # the curves of HDR
_P3 = ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983))
_BT2020 = ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187))
_WIDE_GAMUTS = {9: _BT2020, 11: _P3, 12: _P3}  # from each one's linear light to sRGB's
_GAMMA = 2.4
_PAPER_WHITE = 203  # nits, by ITU-R BT.2408
_KNEE = 0.6  # of paper white; all that is brighter is squeezed into the rest of the range

Allocate = Callable[[tuple[int, int, int]], np.ndarray]


@dataclass(frozen=True)
class Levels:
    """The sample values that stand for black and white."""

    black: float
    white: float

    def to_bytes(self, samples: np.ndarray) -> np.ndarray:
        scaled = (samples.astype(np.float64) - self.black) * (255 / (self.white - self.black))
        return np.rint(np.nan_to_num(scaled).clip(0, 255)).astype(np.uint8)


def strips(width: int, height: int) -> Iterator[tuple[int, int]]:
    """Ranges of rows, small enough that copies of one cost nothing beside a huge photo."""
    step = max(1, _STRIP_PIXELS // width)
    return ((top, min(top + step, height)) for top in range(0, height, step))


def array_to_bytes(array: np.ndarray, notes: list[str]) -> np.ndarray:
    """An array of truth values or numbers as 8-bit samples."""
    if array.dtype == np.uint8:
        return array
    rows = [slice(*strip) for strip in strips(array.shape[1], array.shape[0])]
    levels = _levels((array[strip] for strip in rows), notes)
    result = np.empty(array.shape, np.uint8)
    for strip in rows:
        result[strip] = levels.to_bytes(array[strip])
    return result


def _levels(parts: Iterator[np.ndarray], notes: list[str], white: int | None = None) -> Levels:
    """Black and white as the type declares them or, where it does not, as the values suggest."""
    low, high, finite, kind = np.inf, -np.inf, True, ""
    for part in parts:
        kind = part.dtype.kind
        if kind == "u" and part.itemsize == 2:
            white = white or 65535
        usable = part[np.isfinite(part)] if kind == "f" else part
        finite &= usable.size == part.size
        if usable.size:
            low, high = min(low, float(usable.min())), max(high, float(usable.max()))
    if not finite:
        notes.append("Some values are not finite numbers; they are shown as black or white.")
    if white:
        if 0 < high < white / 16:
            notes.append(f"The brightest value is {high:.0f} of {white}, so the image is almost black.")
        return Levels(0, white)
    # Resampling makes floats overshoot their range a little.
    below, above = (0.25, 1.25) if kind == "f" else (0, 1)
    for white in {"b": (1,), "f": (1, 255)}.get(kind, (255, 65535)):
        almost_black = white > 1 and 0 < high < white / 16
        if low >= -below * high and high <= above * white and not almost_black:
            return Levels(0, white)
    notes.append(f"Values from {low:g} to {high:g} were stretched to run from black to white.")
    return Levels(low, high if high > low else low + max(1, abs(low)))


class Converter:
    """Converts one picture. Make it before the picture is decoded, which discards its bit depth."""

    def __init__(self, picture: PIL.Image.Image, notes: list[str]) -> None:
        self._picture = picture
        self._notes = notes
        self._key = _transparent_colour(picture)

    def convert(self, allocate: Allocate, done_with: Callable[[int], None]) -> np.ndarray:
        """The upright pixels. `done_with` hears how many of the picture's rows are no longer needed."""
        width, height = self._picture.size
        mirror_x, mirror_y, swap = _STORED.get(self._orientation(), (False, False, False))
        result = allocate((width, height, 3) if swap else (height, width, 3))
        stored = result[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
        stored = stored.swapaxes(0, 1) if swap else stored
        levels = self._deep_levels() if self._picture.mode in _DEEP_MODES else None
        to_srgb = _srgb_transform(self._picture, self._notes)
        for (top, bottom), strip in zip(strips(width, height), self._strips(), strict=True):
            alpha = self._alpha(strip)
            if levels:
                strip = PIL.Image.fromarray(levels.to_bytes(np.asarray(strip)))
            strip.info.pop("transparency", None)
            strip = to_srgb(strip)
            if alpha is not None:
                strip = PIL.Image.composite(strip, PIL.Image.new("RGB", strip.size, "white"), alpha)
            stored[top:bottom] = np.asarray(strip)
            done_with(bottom)
        return result

    def _strips(self) -> Iterator[PIL.Image.Image]:
        width, height = self._picture.size
        for top, bottom in strips(width, height):
            strip = self._picture.crop((0, top, width, bottom))
            if strip.mode in ("P", "PA"):
                strip = strip.convert("RGBA" if self._picture.has_transparency_data else "RGB")
            yield strip.convert(strip.mode.upper()) if strip.mode in ("La", "RGBa") else strip

    def _alpha(self, strip: PIL.Image.Image) -> PIL.Image.Image | None:
        if strip.mode in ("LA", "RGBA"):
            return strip.getchannel("A")
        if self._key is None:
            return None
        samples = np.atleast_3d(np.asarray(strip.convert("L") if strip.mode == "1" else strip))
        return PIL.Image.fromarray((samples != self._key).any(axis=2))

    def _orientation(self) -> int:
        try:
            return int(self._picture.getexif().get(_EXIF_ORIENTATION, 1))
        except Exception:  # Pillow reports damaged EXIF data with many types; the pixels are still good
            self._notes.append("The EXIF data is damaged, so the image may not be upright.")
            return 1

    def _deep_levels(self) -> Levels:
        tags = getattr(self._picture, "tag_v2", {})
        white = 4095 if tags.get(_TIFF_BITS) == (12,) else None
        if self._picture.mode == "I" and self._picture.format in ("PNG", "PPM"):
            white = 65535
        levels = _levels(map(np.asarray, self._strips()), self._notes, white)
        # Pillow honours "white is zero" only up to 8 bits.
        return Levels(levels.white, levels.black) if tags.get(_TIFF_PHOTOMETRIC) == 0 else levels


def _transparent_colour(picture: PIL.Image.Image) -> np.ndarray | None:
    """The colour that stands for transparent. Pillow rescales a PNG's samples to 8 bits, but not this."""
    key = picture.info.get("transparency")
    if key is None or picture.mode not in ("1", "L", "RGB", *_DEEP_MODES) or isinstance(key, bytes):
        return None
    key = np.atleast_1d(key)
    tiles = getattr(picture, "tile", None)
    packing = tiles[0][3] if tiles and picture.format == "PNG" else None
    if packing == "RGB;16B":
        return key >> 8
    top = 1 if picture.mode == "1" else {"L;2": 3, "L;4": 15}.get(str(packing), 255)
    return key * (255 // top) if key.max() <= top else key


def _srgb_transform(
    picture: PIL.Image.Image, notes: list[str]
) -> Callable[[PIL.Image.Image], PIL.Image.Image]:
    """The function that takes a strip to sRGB, through the embedded profile if there is a usable one."""

    def plain(strip: PIL.Image.Image) -> PIL.Image.Image:
        return strip if strip.mode == "RGB" else strip.convert("RGB")

    embedded = picture.info.get("icc_profile")
    if not embedded or picture.mode == "LAB":  # Lab values mean the same on every device
        codes = picture.info.get("nclx_profile") or {}
        if table := colour_table(codes.get("color_primaries", 0), codes.get("transfer_characteristics", 0)):
            return lambda strip: plain(strip).filter(table)
        if space := _declared_space(picture):
            notes.append(f"The file's {space} was not applied, so colours may be off.")
        return plain

    from PIL import ImageCms

    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
        grey = picture.mode in _GREY_MODES and profile.profile.xcolor_space.strip() == "GRAY"
        mode = "L" if grey else "CMYK" if picture.mode == "CMYK" else "RGB"
        transform = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, TypeError, ValueError, ImageCms.PyCMSError):
        notes.append("The colour profile is damaged or does not fit the image, so colours may be off.")
        return plain

    def managed(strip: PIL.Image.Image) -> PIL.Image.Image:
        return transform.apply(strip.convert(mode))

    # Most profiles are sRGB under some name. Skipping those is quicker and keeps the exact values.
    grid = np.indices((16, 16, 16), np.uint8).reshape(3, 64, 64).transpose(1, 2, 0) * np.uint8(17)
    probe = PIL.Image.fromarray(grid).convert(mode)
    return plain if np.abs(np.asarray(managed(probe), int) - np.asarray(plain(probe))).max() <= 1 else managed


def _declared_space(picture: PIL.Image.Image) -> str | None:
    """A colour space other than sRGB that the file declares without an ICC profile."""
    info = picture.info
    if "icc_profile" in info and info["icc_profile"] is None and picture.format in ("PNG", "JPEG"):
        return "damaged colour profile"
    if "srgb" not in info and not 0.4 <= info.get("gamma", 0.45) <= 0.51:
        return f"gamma of {info['gamma']:g}"
    return None


@functools.cache
def colour_table(primaries: int, curve: int) -> PIL.ImageFilter.Color3DLUT | None:
    """What takes HDR or wide-gamut pixels to ordinary ones; None if they are ordinary already."""
    if primaries not in _WIDE_GAMUTS and curve not in (_PQ, _HLG):
        return None
    signal = np.indices((65, 65, 65), np.float32).T / 64
    light = (_light(signal, curve) @ np.transpose(_WIDE_GAMUTS.get(primaries, np.eye(3)))).clip(0)
    if curve in (_PQ, _HLG):  # the three channels are dimmed alike, which keeps the hue
        brightest = light.max(-1, keepdims=True).clip(_KNEE)
        over = (brightest - _KNEE) / (1 - _KNEE)
        light *= (_KNEE + (1 - _KNEE) * over / (1 + over)) / brightest
    return PIL.ImageFilter.Color3DLUT(65, (light.clip(0, 1) ** (1 / _GAMMA)).astype(np.float32))


def _light(signal: np.ndarray, curve: int) -> np.ndarray:
    """What a screen gives off, where 1 is paper white. The constants are those of ITU-R BT.2100."""
    if curve == _PQ:
        root = signal ** (1 / 78.84375)
        return 10_000 / _PAPER_WHITE * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.2774
    if curve == _HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991) / 0.17883) + 0.28467) / 12)
        return 1000 / _PAPER_WHITE * scene**1.2  # for each channel, as FFmpeg's zscale has it
    return signal**_GAMMA

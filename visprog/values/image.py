"""The image value."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ..errors import InputError
from ..storage import write_atomic
from .geometry import Box, BoxLike
from .loading.loader import ImageSource, load


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """Upright 8-bit RGB pixels that never change.

    Crops and edits remember the `original` that they came from. Every box and mask is in the
    original's coordinates, so objects stay valid on all of its crops and edits.
    """

    array: np.ndarray
    name: str = "image"
    notes: tuple[str, ...] = ()
    offset: tuple[int, int] = (0, 0)
    alpha: np.ndarray | None = None
    slot: str = "image"  # the program input that it came from: image, left or right
    taken: datetime | None = field(default=None, kw_only=True)  # when the photo was taken, if its file says
    _original: "Image | None" = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.array.dtype != np.uint8 or self.array.ndim != 3 or self.array.shape[2] != 3:
            raise InputError(
                "Image() takes a height x width x 3 array of uint8. Image.open() converts others."
            )
        if not self.array.size:
            raise InputError("An image needs at least one pixel.")
        view = self.array.view()
        view.flags.writeable = False
        object.__setattr__(self, "array", view)

    @classmethod
    def open(cls, source: "ImageSource | Image", name: str | None = None) -> "Image":
        """Load a path, bytes, a PIL image or an array."""
        if isinstance(source, Image):
            return source
        loaded = load(source, name)
        return cls(loaded.array, loaded.name, loaded.notes, taken=loaded.taken)

    @property
    def pil(self) -> PIL.Image.Image:
        """A fresh RGB copy, safe to draw on."""
        return PIL.Image.fromarray(self.array)

    @property
    def width(self) -> int:
        return self._size[0]

    @property
    def height(self) -> int:
        return self._size[1]

    @cached_property
    def _size(self) -> tuple[int, int]:
        return self.array.shape[1], self.array.shape[0]

    @property
    def original(self) -> "Image":
        return self._original or self

    @property
    def box(self) -> Box:
        """The part of the original that this image shows."""
        return Box(0, 0, self.width, self.height).shifted(*self.offset)

    @property
    def frame(self) -> str:
        """Names the coordinate system that this image shares with its crops and edits."""
        return f"{self.slot}-{self.original.digest[:6]}"

    @cached_property
    def digest(self) -> str:
        """A hash of the pixels."""
        digest = hashlib.sha256(repr(self.array.shape).encode())
        for array in (self.array, self.alpha):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]

    @property
    def key(self) -> str:
        """Names the pixels without reading them: a digest, and for a crop "@" and the part that it shows."""
        whole = self._uncropped
        part = "@{},{},{},{}".format(*whole.local(self.box).pixels()) if self._size != whole._size else ""
        return whole.digest + part

    @property
    def _uncropped(self) -> "Image":
        """The photo or the edit whose pixels these are."""
        return vars(self).get("_cut_from", self)

    def local(self, box: BoxLike) -> Box:
        """A box of the original in this image's own pixel coordinates."""
        return Box(*box).shifted(-self.offset[0], -self.offset[1])

    def crop(self, box: BoxLike) -> "Image":
        """The part inside `box` (original coordinates), at least one pixel."""
        x0, y0, x1, y1 = self.local(self.box & box).pixels()
        x0, y0 = min(x0, self.width - 1), min(y0, self.height - 1)
        x1, y1 = min(x1, self.width), min(y1, self.height)
        return self._with(
            lambda: self.array[y0:y1, x0:x1],
            alpha=None if self.alpha is None else self.alpha[y0:y1, x0:x1],
            offset=(self.offset[0] + x0, self.offset[1] + y0),
            _original=self.original,
            _cut_from=self._uncropped,
            _size=(x1 - x0, y1 - y0),
        )

    def as_input(self, slot: str) -> "Image":
        """These pixels as an original of their own, which a program knows as `slot`."""
        if self.slot == slot and self.original is self:
            return self
        known = {"_size": self._size, "digest": self.digest}
        return self._with(lambda: self.array, slot=slot, offset=(0, 0), _original=None, **known)

    def _with(self, read: Callable[[], np.ndarray], **changes: Any) -> "Image":
        kept = {each.name: getattr(self, each.name) for each in fields(Image) if each.name != "array"}
        return _Unread.of(read, **kept | changes)

    def edited(self, array: np.ndarray, alpha: np.ndarray | None = None) -> "Image":
        """New pixels of the same size, on which the same objects are valid."""
        if array.shape[:2] != self.array.shape[:2]:
            raise ValueError("an edit must keep the image's size")
        return replace(
            self, array=array, alpha=self.alpha if alpha is None else alpha, _original=self.original
        )

    def thumbnail(self, longest: int) -> PIL.Image.Image:
        """An RGB copy whose longer side is at most `longest`."""
        stride = max(1, max(self.width, self.height) // (longest * 3))  # spares a full copy of a huge photo
        picture = PIL.Image.fromarray(self.array[::stride, ::stride])
        picture.thumbnail((longest, longest), PIL.Image.Resampling.BICUBIC)
        return picture

    def encode(self, suffix: str = ".png") -> bytes:
        """The bytes of a file of the type that `suffix` names. It carries no metadata."""
        kind = PIL.Image.registered_extensions().get(suffix.lower())
        if kind not in PIL.Image.SAVE:
            raise InputError(f"Cannot write an image of type '{suffix}'. Use .png, .jpg or .webp.")
        picture = self.pil
        if self.alpha is not None:
            if kind not in ("PNG", "WEBP", "TIFF", "AVIF"):
                raise InputError(f"A '{suffix}' file cannot hold transparency. Use .png.")
            picture.putalpha(PIL.Image.fromarray(self.alpha))
        buffer = io.BytesIO()
        try:
            picture.save(buffer, kind, **({"quality": 95} if kind in ("JPEG", "WEBP") else {}))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot write this image as '{suffix}' ({error}). Use .png.") from error
        return buffer.getvalue()

    def save(self, path: str | Path) -> None:
        write_atomic(path, self.encode(Path(path).suffix))

    def __repr__(self) -> str:
        return f"<Image {self.name} {self.width}x{self.height}>"


class _Unread(Image):
    """An image whose pixels are fetched when they are first used. All else about it is known beforehand."""

    @classmethod
    def of(cls, read: Callable[[], np.ndarray], **known: Any) -> Image:
        image = object.__new__(cls)
        vars(image).update(known, _read=read)
        return image

    @cached_property
    def array(self) -> np.ndarray:
        return vars(self)["_read"]()

    def __getstate__(self) -> dict[str, Any]:
        return {"array": self.array} | {name: value for name, value in vars(self).items() if name != "_read"}


def undecoded(decode: Callable[[], Image], size: tuple[int, int], digest: str, **details: Any) -> Image:
    """The image that `decode` would give, which is called only if its pixels are used."""
    return _Unread.of(lambda: decode().array, _size=size, digest=digest, **details)

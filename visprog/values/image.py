"""The image value."""

import hashlib
import io
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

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
        return self.array.shape[1]

    @property
    def height(self) -> int:
        return self.array.shape[0]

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

    def local(self, box: BoxLike) -> Box:
        """A box of the original in this image's own pixel coordinates."""
        return Box(*box).shifted(-self.offset[0], -self.offset[1])

    def crop(self, box: BoxLike) -> "Image":
        """The part inside `box` (original coordinates), at least one pixel."""
        x0, y0, x1, y1 = self.local(self.box & box).pixels()
        x0, y0 = min(x0, self.width - 1), min(y0, self.height - 1)
        return replace(
            self,
            array=self.array[y0:y1, x0:x1],
            alpha=None if self.alpha is None else self.alpha[y0:y1, x0:x1],
            offset=(self.offset[0] + x0, self.offset[1] + y0),
            _original=self.original,
        )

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

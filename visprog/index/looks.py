"""Photos and what was seen in them. No picture is kept."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .. import limits
from ..errors import InputError
from ..values import Image, ImageSource, loading
from ..values.image import undecoded
from ..values.loading.loader import storable
from ..values.loading.video import clock
from .contents import Files, stamp_now
from .database import Database
from .vectors import STILL

_ONE = "WHERE content = ? AND time = ? AND decoder = ?"


class Index:
    """Nothing is created until a photo is opened."""

    def __init__(self, cache_dir: Path) -> None:
        self.database = Database(cache_dir / "index" / "looks.sqlite")
        self.files = Files(self.database)

    def open(self, source: ImageSource | Image) -> Image:
        """As `Image.open`, but a file that was seen before is decoded only if its pixels are used."""
        path = os.fsdecode(source) if isinstance(source, str | os.PathLike) else None
        if path is None or path.startswith(("/dev/fd/", "/dev/stdin")):  # those can be read only once
            return Image.open(source)
        return self.frame(path, STILL, lambda: Image.open(path))

    def frame(self, path: str, time: float, decode: Callable[[], Image]) -> Image:
        """`open`, for the photo or the frame of a video that `decode` gives."""
        stamp = stamp_now(path)
        content = self.files.content(path, limits.MAX_IMAGE_BYTES if time == STILL else math.inf)
        if content is None:
            return decode()  # which says what is wrong
        key = content, time, decoder_of(path)
        rows = self.database.read(f"SELECT digest, width, height, notes, taken FROM photos {_ONE}", *key)
        if not rows:
            image = decode()
            taken = image.taken and image.taken.isoformat()
            row = *key, image.digest, image.width, image.height, json.dumps(image.notes), taken
            if stamp_now(path) == stamp:  # or these may be the pixels of another content
                self.database.put("photos", [row])
            return image
        digest, width, height, notes, taken = rows[0]
        whole = os.path.abspath(path)

        def checked() -> Image:
            image = Image.open(whole) if time == STILL else decode()
            if image.digest != digest:
                self.database.write(f"DELETE FROM photos {_ONE}", [key])
                self.files.distrust(whole)
                raise InputError(f"{path} changed while it was in use. Run the command again.")
            return image

        name = storable(os.path.basename(path) + ("" if time == STILL else f" at {clock(time)}"))
        details = {"notes": tuple(json.loads(notes)), "taken": taken and datetime.fromisoformat(taken)}
        return undecoded(checked, (width, height), digest, name=name, **details)

    def digest(self, content: str | None, time: float) -> str | None:
        """That of the pixels which a content had when it was last decoded."""
        rows = self.database.read("SELECT digest FROM photos WHERE content = ? AND time = ?", content, time)
        return rows[0][0] if rows else None

    def seen_by(self, content: str, time: float) -> set[str]:
        """The models that have looked at the whole photo."""
        query = "SELECT model FROM looks WHERE digest = ? AND part = ''"
        return {model for (model,) in self.database.read(query, self.digest(content, time))}

    def get(self, model: str, key: str) -> bytes | None:
        """What a model saw in the image whose `Image.key` is `key`."""
        query = "SELECT data FROM looks WHERE digest = ? AND part = ? AND model = ?"
        rows = self.database.read(query, *key.partition("@")[::2], model)
        return rows[0][0] if rows else None

    def put(self, model: str, key: str, data: bytes) -> bool:
        """Whether it was kept. Pixels that came from no file, such as an edit's, are not."""
        digest, _, part = key.partition("@")
        known = self.database.read("SELECT 1 FROM photos WHERE digest = ? LIMIT 1", digest)
        return bool(known and self.database.put("looks", [(digest, part, model, data)]))

    def rows(self) -> dict[str, list[Any]]:
        """All that it knows of photos, for another index to `merge`."""
        return {name: self.database.read(f"SELECT * FROM {name}") for name in ("photos", "looks", "vectors")}

    def merge(self, tables: Mapping[str, Sequence[Any]]) -> None:
        for table, rows in tables.items():
            self.database.put(table, rows)

    @property
    def size(self) -> int:
        """In bytes."""
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return sum(size for (size,) in self.database.read(query))

    def count(self) -> int:
        """The photos and frames that have a look."""
        return sum(count for (count,) in self.database.read("SELECT count(DISTINCT digest) FROM looks"))

    def prune(self) -> int:
        """Drop the photos that no file holds any more, and give their number."""
        before = self.count()
        self.files.forget_missing()
        for table in ("photos", "vectors"):
            self.database.write(f"DELETE FROM {table} WHERE content NOT IN (SELECT content FROM files)")
        self.database.write("DELETE FROM looks WHERE digest NOT IN (SELECT digest FROM photos)")
        return before - self.count()


def decoder_of(path: str) -> str:
    """Names the code that makes pixels of a file. After it changes, a photo is decoded once more."""
    return _decoders() + os.path.splitext(storable(path))[1].lower()  # a raw file may also be a TIFF


@cache
def _decoders() -> str:
    code = b"".join(path.read_bytes() for path in sorted(Path(loading.__file__).parent.glob("*.py")))
    libraries = " ".join(map(version, ("pillow", "pillow-heif", "av")))
    return hashlib.sha256(code + libraries.encode()).hexdigest()[:8]

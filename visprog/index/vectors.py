"""The matcher's embedding of each whole photo, by which a search chooses the photos to check first."""

import contextlib
import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .contents import key_of
from .database import Database

STILL = -1.0  # a photo's time, where a frame has its own
_SAME_MATCHER = 0.98  # the least cosine between two embeddings of one photo, rounding apart


class Embedding(NamedTuple):
    content: str
    time: float
    scene: float  # the time of the frame that this one barely differs from, or else its own
    vector: np.ndarray


class Vectors:
    """One matcher's. Each is stored as signed bytes times a scale, which is exact enough to order by."""

    def __init__(self, database: Database, model: str | None) -> None:
        """With no `model`, nothing says that the next matcher is the same, so nothing is kept."""
        self._database, self._model = database, model

    def get(self, content: str | None, time: float) -> Embedding | None:
        query = "SELECT scene, scale, vector FROM vectors WHERE content = ? AND model = ? AND time = ?"
        for scene, scale, packed in self._database.read(query, content, self._model, time):
            return Embedding(str(content), time, scene, _unpacked(packed, scale))
        return None

    def add(self, embeddings: Sequence[Embedding]) -> None:
        if not self._model:
            return
        rows = []
        for content, time, scene, vector in embeddings:
            scale = float(np.abs(vector).max()) / 127 or 1.0
            rows.append(
                (content, time, self._model, scene, scale, np.int8(np.rint(vector / scale)).tobytes())
            )
        self._database.put("vectors", rows)
        for path in self._database.path.parent.parent.glob("search/*/index.sqlite"):
            self._adopt(path, embeddings[0])

    def of_files(self, paths: Sequence[str]) -> dict[int, np.ndarray]:
        """By position, those of the photos that were last seen under these paths. No file is looked at."""
        places = {key_of(path): n for n, path in enumerate(paths)}
        query = (
            "SELECT path, vector, scale FROM files CROSS JOIN vectors USING (content) "
            f"WHERE model = ? AND time = ? AND path IN ({','.join('?' * len(places))})"
        )
        rows = self._database.read(query, self._model, STILL, *places)
        return {places[path]: _unpacked(packed, scale) for path, packed, scale in rows}

    def _adopt(self, path: Path, fresh: Embedding) -> None:
        """Move in an index of format 1. It does not name its matcher, which is told by a photo in common."""
        query = "SELECT content, time, ?, scene, scale, vector FROM photos JOIN vectors USING (id)"
        # An old index that is damaged, or whose vectors have another length, is left alone.
        with contextlib.suppress(sqlite3.Error, OSError, ValueError):
            with contextlib.closing(sqlite3.connect(path)) as old:
                same = old.execute(f"{query} WHERE content = ? AND time = ?", ("", *fresh[:2])).fetchone()
                if not same or _cosine(_unpacked(same[-1], 1), fresh.vector) < _SAME_MATCHER:
                    return
                rows = old.execute(query, [self._model]).fetchall()
            if self._database.put("vectors", rows):
                shutil.rmtree(path.parent)


def _unpacked(packed: bytes, scale: float) -> np.ndarray:
    return np.frombuffer(packed, np.int8) * np.float32(scale)


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))

"""The matcher's embedding of each whole photo, by which a search chooses the photos to check first."""

import contextlib
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .database import Database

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

    def get(self, content: str, time: float) -> Embedding | None:
        query = "SELECT scene, scale, vector FROM vectors WHERE content = ? AND model = ? AND time = ?"
        for scene, scale, packed in self._database.read(query, content, self._model, time):
            return Embedding(content, time, scene, np.frombuffer(packed, np.int8) * np.float32(scale))
        return None

    def add(self, embeddings: Sequence[Embedding]) -> None:
        if not self._model:
            return
        rows = []
        for content, time, scene, vector in embeddings:
            scale = float(np.abs(vector).max()) / 127 or 1.0
            rows.append((content, time, scene, scale, np.rint(vector / scale).astype(np.int8).tobytes()))
        self._write(rows)
        for path in self._database.path.parent.parent.glob("search/*/index.sqlite"):
            self._adopt(path, embeddings)

    def scan(self) -> Iterator[tuple[list[tuple[str, float]], np.ndarray]]:
        """The contents and times of all, with their vectors, a block at a time."""
        query = "SELECT content, time, scale, vector FROM vectors WHERE model = ?"
        for rows in self._database.blocks(query, self._model):
            contents, times, scales, packed = zip(*rows, strict=True)
            vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(rows), -1)
            yield list(zip(contents, times, strict=True)), vectors * np.array(scales, np.float32)[:, None]

    def _write(self, rows: Sequence[tuple[object, ...]]) -> int:
        statement = (
            "REPLACE INTO vectors (model, content, time, scene, scale, vector) VALUES (?, ?, ?, ?, ?, ?)"
        )
        return self._database.write(statement, ((self._model, *row) for row in rows))

    def _adopt(self, path: Path, fresh: Sequence[Embedding]) -> None:
        """Move in an index of format 1. It does not name its matcher, which is told by a photo in common."""
        query = "SELECT content, time, scene, scale, vector FROM photos JOIN vectors USING (id)"
        with contextlib.suppress(sqlite3.Error, OSError), contextlib.closing(sqlite3.connect(path)) as old:
            if old.execute("PRAGMA user_version").fetchone() != (1,):
                return
            cosines = [
                _cosine(np.frombuffer(row[-1], np.int8).astype(np.float32), each.vector)
                for each in fresh
                for row in old.execute(f"{query} WHERE content = ? AND time = ?", each[:2]).fetchall()
            ]
            if cosines and min(cosines) > _SAME_MATCHER and self._write(old.execute(query).fetchall()):
                old.close()
                shutil.rmtree(path.parent)


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9)) if a.shape == b.shape else 0.0

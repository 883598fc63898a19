"""What the local LLM needs from whatever runs its model, and the cache of the start of its prompt."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from visprog import DiskCache

PASS_TOKENS = 128  # the most in one pass or one stored block, which bounds working memory


class Runner(Protocol):
    """A causal model with one KV cache. Writing at a position discards everything after it."""

    identity: str  # changes whenever the keys and values would
    vocabulary: int
    context: int
    storable: bool  # its KV cache has one shape in every layer, and can be read and written in fp16

    def forward(self, tokens: Sequence[int], start: int, wanted: int) -> np.ndarray:
        """Encode `tokens` from position `start`, and give the logits after each of the last `wanted`."""

    def read(self, start: int, stop: int) -> np.ndarray:
        """The cache as fp16, shaped (layers, keys or values, heads, positions, channels)."""

    def write(self, cache: np.ndarray, start: int) -> None:
        """Put back what `read` gave."""


def fingerprint(folder: Path, *settings: object) -> str:
    """A name for the checkpoint in `folder` under these settings, made without reading its weights."""
    files = sorted(path for path in folder.iterdir() if path.suffix in (".json", ".safetensors", ".bin"))
    stats = [(path.resolve().name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()[:24]


class PromptCache:
    """Keys and values on disk, in blocks, each known by all the text up to its end.

    Blocks always pass through fp16, so warm and cold runs agree.
    """

    def __init__(self, runner: Runner, disk: DiskCache) -> None:
        self._runner, self._disk = runner, disk
        self._placed: list[str] = []  # the blocks that the runner's cache begins with

    def place(self, tokens: list[int]) -> None:
        """Make the runner's cache begin with these tokens. The caller may overwrite all that follows them."""
        key, starts = self._runner.identity, range(0, len(tokens), PASS_TOKENS)
        del self._placed[len(starts) :]
        for index, start in enumerate(starts):
            block = tokens[start : start + PASS_TOKENS]
            key = hashlib.sha256(f"{key}{block}".encode()).hexdigest()
            if self._placed[index : index + 1] != [key]:
                del self._placed[index:]
                self._fill(key, block, start)
                self._placed.append(key)

    def _fill(self, key: str, block: list[int], start: int) -> None:
        if not self._runner.storable:
            self._runner.forward(block, start, 1)
        elif stored := self._disk.get(key):
            self._runner.write(np.load(io.BytesIO(stored)), start)
        else:
            self._runner.forward(block, start, 1)
            cache, file = self._runner.read(start, start + len(block)), io.BytesIO()
            np.save(file, cache)
            self._disk.put(key, file.getvalue())
            self._runner.write(cache, start)

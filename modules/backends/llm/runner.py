"""What the local LLM needs from whatever runs its model."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np


class PassCost(NamedTuple):
    """What more tokens add to the time of a pass over one, as a share of it."""

    several: float  # for having more than one at all, which takes other kernels
    token: float  # for each


class Runner(Protocol):
    """A causal model with one KV cache. Writing at a position discards everything after it."""

    identity: str  # changes whenever the keys and values would
    vocabulary: int
    context: int
    cost: PassCost
    storable: bool  # its KV cache has one shape in every layer, and can be read and written in fp16

    def reserve(self, length: int) -> None:
        """A hint that the cache is about to grow to this length."""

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

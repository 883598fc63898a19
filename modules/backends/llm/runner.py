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
    # The rotary frequencies. None where keys cannot be moved by rotation; `read` and `write` go unused then.
    frequencies: np.ndarray | None

    def reserve(self, length: int) -> None:
        """A hint that the cache is about to grow to this length."""

    def forward(self, tokens: Sequence[int], start: int, wanted: int) -> np.ndarray:
        """Encode `tokens` from position `start`, and give the logits after each of the last `wanted`."""

    def read(self, start: int, stop: int) -> np.ndarray:
        """The cache as fp16, shaped (layers, keys or values, heads, positions, channels)."""

    def write(self, cache: np.ndarray, start: int, shift: int) -> None:
        """Put what `read` gave at `start`, which is `shift` positions after where it was encoded."""


def rotation(frequencies: np.ndarray, shift: int) -> np.ndarray:
    """The matrix that moves row vectors of keys `shift` positions on."""
    cos, sin = np.diag(np.cos(shift * frequencies)), np.diag(np.sin(shift * frequencies))
    return np.block([[cos, sin], [-sin, cos]]).astype(np.float32)


def fingerprint(folder: Path, *settings: object) -> str:
    """A name for the checkpoint in `folder` under these settings, made without reading its weights."""
    files = sorted(path for path in folder.iterdir() if path.suffix in (".json", ".safetensors", ".bin"))
    stats = [(path.resolve().name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr((stats, settings)).encode()).hexdigest()[:24]

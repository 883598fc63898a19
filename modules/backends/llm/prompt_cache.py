"""Puts the fixed start of a prompt into a model's KV cache, encoding it only once."""

import hashlib
import io

import numpy as np

from visprog import DiskCache

from .runner import Runner

PASS_TOKENS = 128  # the most in one pass or one stored block, which bounds working memory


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

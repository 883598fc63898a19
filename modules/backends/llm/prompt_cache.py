"""Puts a prompt's instructions and examples into a model's KV cache, encoding as little as possible."""

import hashlib
import io
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from visprog import DiskCache

from .chat_format import Sections
from .runner import Runner

PASS_TOKENS = 128  # the most in one pass or one stored block, which bounds working memory


class Block(NamedTuple):
    """Tokens, encoded from position `start` after the text that `key` also covers."""

    key: str
    start: int
    tokens: list[int]


class PromptCache:
    """Keys and values by block, in memory and on disk.

    The fixed text is a chain of blocks. Each example is a block encoded directly after that chain, so it
    serves wherever it is later placed. Blocks always pass through fp16, so warm and cold runs agree.
    """

    def __init__(self, runner: Runner, disk: DiskCache, memory_bytes: int) -> None:
        self._runner, self._disk = runner, disk
        self._memory: LRUCache[str, np.ndarray] = LRUCache(memory_bytes, lambda cache: cache.nbytes)
        self._placed: list[str] = []  # the blocks that the runner's cache begins with

    def prepare(self, sections: Sections) -> None:
        """Store whatever `place` would have to encode."""
        self._runner.reserve(sections.length)
        fixed, examples = self._blocks(sections)
        self._place_fixed(fixed)
        if self._runner.frequencies is not None:
            for block in examples:
                self._obtain(block, fixed)

    def place(self, sections: Sections) -> int:
        """Fill the runner's cache with the fixed text and the examples, and give their length."""
        self._runner.reserve(sections.length)
        fixed, examples = self._blocks(sections)
        self._place_fixed(fixed)
        position = len(sections.fixed)
        if self._placed[len(fixed) :] != [block.key for block in examples]:
            del self._placed[len(fixed) :]
            # All are obtained before any is placed, as encoding one overwrites the first one's place.
            for block, cache in [(block, self._obtain(block, fixed)) for block in examples]:
                self._runner.write(cache, position, position - block.start)
                self._placed.append(block.key)
                position += len(block.tokens)
        return sections.length - len(sections.tail)

    def _blocks(self, sections: Sections) -> tuple[list[Block], list[Block]]:
        def block(after: str, start: int, tokens: list[int]) -> Block:
            return Block(hashlib.sha256(f"{after}{tokens}".encode()).hexdigest(), start, tokens)

        fixed, key = [], self._runner.identity
        for start in range(0, len(sections.fixed), PASS_TOKENS):
            fixed.append(block(key, start, sections.fixed[start : start + PASS_TOKENS]))
            key = fixed[-1].key
        return fixed, [block(key, len(sections.fixed), tokens) for tokens in sections.examples]

    def _place_fixed(self, fixed: list[Block]) -> None:
        for index, block in enumerate(fixed):
            if self._placed[index : index + 1] == [block.key]:
                continue
            del self._placed[index:]
            if self._runner.frequencies is None:
                self._runner.forward(block.tokens, block.start, 1)
            else:
                self._runner.write(self._obtain(block, fixed), block.start, 0)
            self._placed.append(block.key)

    def _obtain(self, block: Block, fixed: list[Block]) -> np.ndarray:
        cache = self._memory.get(block.key)
        if cache is None:
            stored = self._disk.get(block.key)
            cache = self._encode(block, fixed) if stored is None else np.load(io.BytesIO(stored))
        if cache.nbytes <= self._memory.maxsize:
            self._memory[block.key] = cache
        return cache

    def _encode(self, block: Block, fixed: list[Block]) -> np.ndarray:
        del self._placed[len(fixed) :]
        self._runner.forward(block.tokens, block.start, 1)
        cache = self._runner.read(block.start, block.start + len(block.tokens))
        stored = io.BytesIO()
        np.save(stored, cache)
        self._disk.put(block.key, stored.getvalue())
        return cache

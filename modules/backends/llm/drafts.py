"""Guesses how a reply goes on, from texts that it may be copying."""

from collections.abc import Iterator, Sequence

import numpy as np

_END = 0  # the byte that closes each draft
_FIRST_SHARE = 0.3  # of the jumps, those into the first draft
_SKIP = 0.1  # at the edge of a word, the chance of skipping a little way on
_JUMP = 0.08  # and of jumping to a word anywhere
_IN_WORD = 0.1  # both are this much rarer inside a word
_NOVEL = 0.01  # the weight of a byte that is copied from nowhere
_REACH = 0.9  # each further byte that is skipped makes the skip this much rarer
_SPAN = 40  # bytes in the longest skip


class Drafts:
    """Tracks where in the drafts the reply is copying from, as a probability for each byte.

    The longest match with the reply's end comes to hold most of it. Because some stays behind, the
    first draft is picked up again after a word that was replaced, added or left out.
    """

    def __init__(self, drafts: Sequence[str]) -> None:
        texts = [draft.encode(errors="replace") + bytes([_END]) for draft in drafts or [""]]
        self._bytes = np.frombuffer(b"".join(texts), np.uint8)
        letter = np.isin(self._bytes | 32, np.arange(ord("a"), ord("z") + 1)) | (self._bytes > 127)
        self._edges = np.where(letter & np.roll(letter, 1), _IN_WORD, 1.0)
        self._jumps = self._edges / self._edges.sum() * (1 - _FIRST_SHARE)
        first = self._edges[: len(texts[0])]
        self._jumps[: len(first)] += first / first.sum() * _FIRST_SHARE
        self._first = texts[0][:-1]
        self._skips = _REACH ** np.arange(_SPAN) * (1 - _REACH)
        self._read = 0
        self._place = np.zeros(len(self._bytes))
        self._place[0] = 1

    def following(self, reply: bytes) -> Iterator[tuple[int, float]]:
        """The likeliest next bytes, each with the chance that it and all before it are right.

        Each call's `reply` must extend the one before.
        """
        if self._first and self._first.startswith(reply):  # a guess at the whole reply, and right so far
            yield from ((byte, 1.0) for byte in self._first[len(reply) :])
            return
        for byte in reply[self._read :]:
            self._place = self._after(self._place, self._moved(self._place), byte)
        self._read = max(self._read, len(reply))
        place, chance = self._place, 1.0
        while True:
            moved = self._moved(place)
            votes = np.bincount(self._bytes, moved)
            byte = int(votes.argmax())
            if byte == _END:
                return
            chance *= votes[byte] / votes.sum()
            yield byte, chance
            place = self._after(place, moved, byte)

    def _moved(self, place: np.ndarray) -> np.ndarray:
        leaving = place * self._edges
        skipped = np.convolve(leaving, self._skips)[: len(place)] * self._edges
        return place - (_SKIP + _JUMP) * leaving + _SKIP * skipped + _JUMP * leaving.sum() * self._jumps

    def _after(self, place: np.ndarray, moved: np.ndarray, byte: int) -> np.ndarray:
        place = np.roll(moved * (self._bytes == byte), 1) + _NOVEL * place
        return place / place.sum()

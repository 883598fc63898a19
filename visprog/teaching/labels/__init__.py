"""Boxes that a person drew, from the files that hold them."""

from collections.abc import Sequence
from typing import TypeVar

from ...errors import InputError, choices_hint

T = TypeVar("T")

_HALVES = ("tuning", "held-out")


def half_of(things: Sequence[T], half: str | None) -> list[T]:
    """The tuning half is at the even positions, from 0, and the held-out half at the odd ones."""
    if half is None:
        return list(things)
    if half not in _HALVES:
        raise InputError(f"There is no half '{half}'. {choices_hint(half, _HALVES)}")
    return list(things[_HALVES.index(half) :: 2])

"""A small model copies a word piece by piece, and sometimes gets a piece wrong: "dinning" for "dining"."""

import re
from collections.abc import Container
from difflib import get_close_matches

from ..values import singular
from .examples import STRING
from .usage import strings_in

_WORD = re.compile(r"(?<!\\)\b[a-z]{4,}\b")
_ALIKE = 0.75


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def miscopied(program: str, request: str, known: Container[str]) -> dict[str, str]:
    """The words of its strings that are neither `known` nor in the request, each with the one meant."""
    said, written = words_in(request), set(_WORD.findall(strings_in(program)))
    unused = sorted(word for word in said if written.isdisjoint((word, singular(word))))
    slips = {}
    for word in sorted(written - said - set(map(singular, said))):
        forms = [
            other if word.endswith("s") else singular(other) for other in unused if other[:2] == word[:2]
        ]
        if word not in known and (close := get_close_matches(word, forms, 1, _ALIKE)):
            slips[word] = close[0]
    return slips


def respelled(program: str, slips: dict[str, str]) -> str:
    return STRING.sub(lambda text: _WORD.sub(lambda word: slips.get(word[0], word[0]), text[0]), program)

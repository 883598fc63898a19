"""What a question does not call for. A small model copies such things from its examples all the same."""

import re
from collections.abc import Collection, Sequence

from .examples import Example
from .retrieval import forms_in, phrases, rival_words

DECLINE = "decline"  # the module for a request that is not about the picture

# It counts "the people" as one person, wraps truth values in "yes" if ... else "no", and takes a set's
# complement for the set.
_ONLY_BY_EXAMPLE = frozenset({"the", "if", "-"})
_POINTING = frozenset({"that", "those", "image"})  # forms, which also stand for "this" and "photo"


def out_of_place(question: str, names: Collection[str], closest: Sequence[Example]) -> set[str]:
    """Forms that no close example uses, another relation than the question's, and declining a known topic."""
    rivals = rival_words(question)
    confused = {name for name in names if _key_word(name).removesuffix("most") in rivals}
    implied = {name for example in closest for name in example.names if not _says(example.question, name)}
    unused = _ONLY_BY_EXAMPLE.difference(*(example.symbols for example in closest))
    barred = {name for name in confused - implied if not _says(question, name)} | unused
    return barred | {DECLINE} if _about_the_picture(question, closest) else barred


def unnamed(question: str, examples: Sequence[Example]) -> set[str]:
    """The modules that examples use only when the question says their name, which this one does not."""
    names = {name for example in examples for name in example.names if not _says(question, name)}
    return {name for name in names if all(_says(e.question, name) for e in examples if name in e.names)}


def _about_the_picture(question: str, closest: Sequence[Example]) -> bool:
    """Whether it points to the picture, or shares a topic with the nearest example, which is about one."""
    if forms_in(question) & _POINTING or re.search(r"\bhere\b", question, re.IGNORECASE):
        return True
    return any(DECLINE not in e.names and _topics(question) & _topics(e.question) for e in closest[:1])


def _topics(question: str) -> set[str]:
    return {word for phrase in phrases(question) for word in phrase.split()}


def _key_word(name: str) -> str:
    return max(name.split("_"), key=len)


def _says(question: str, name: str) -> bool:
    return _key_word(name) in forms_in(question)

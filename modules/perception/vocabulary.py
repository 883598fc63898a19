"""Reading a noun phrase against a detector's classes."""

import functools
import itertools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from visprog import normalise, singular, with_article

ANYTHING = frozenset({"thing", "object", "item", "anything", "something", "everything", "one"})
_FILLERS = frozenset({"a", "an", "the", "any", "some", "other", "another", "all", "piece", "pair", "of"})


@functools.cache
def _data() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))


def _split(text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(",") if word.strip())


@functools.cache
def word_list(name: str) -> tuple[str, ...]:
    return _split(_data()[name])


@functools.cache
def _table(name: str) -> dict[str, tuple[str, ...]]:
    return {key: _split(words) for key, words in _data()[name].items()}


def _standard(word: str, table: str) -> str:
    return next((name for name, others in _table(table).items() if word in others), word)


def tidy(phrase: str) -> str:
    """Lower case and singular, without leading articles."""
    words = normalise(phrase.replace("_", " ")).split()
    while len(words) > 1 and words[0] in _FILLERS:
        del words[0]
    return " ".join(words) if words and words[-1] in word_list("plurals") else singular(" ".join(words))


def same_meaning(phrase: str) -> set[str]:
    """The words that a region may be called without ceasing to be `phrase`."""
    name = _standard(phrase, "synonyms")
    return {phrase, name, *_table("synonyms").get(name, ()), *_table("groups").get(phrase, ())}


def covers(noun: str, label: str) -> bool:
    """Whether whatever has that label is also a `noun`: a mug is a cup, a man a person, a car a vehicle."""
    names = {label, _standard(label, "synonyms")}
    names |= {"person"} if label in _table("people") else set()
    return not names.isdisjoint(same_meaning(noun))


def place_covered_by(phrase: str) -> str | None:
    """The part of a person that the thing hides when it is worn. A narrower phrase, "red hat", has none."""
    return next((place for place, worn in _table("coverings").items() if phrase in worn), None)


def signs_of_bare(place: str) -> tuple[str, ...]:
    return _table("bare").get(place, ())


def indefinite(phrase: str) -> str:
    """With "a" or "an", but for a plural such as "jeans"."""
    many = phrase.endswith("s") and not phrase.endswith(("ss", "us"))
    return phrase if many else with_article(phrase)


def standard_value(word: str) -> str:
    return _standard(word, "value_synonyms")


def attribute_of(word: str) -> str:
    """The common attribute that `word` is a value of, or "description"."""
    value = standard_value(word)
    return next((name for name, values in _table("attributes").items() if value in values), "description")


def rival_values(word: str) -> tuple[str, ...]:
    """For a value of a common attribute, the other values; else nothing."""
    values = _table("attributes").get(attribute_of(word), ())
    return tuple(other for other in values if other != standard_value(word))


def is_noun(phrase: str, classes: Sequence[str]) -> bool:
    """Whether the phrase is a known name for a kind of thing, with perhaps an adjective before it."""
    groups = _table("groups")
    known = {*classes, *groups, *_table("people"), *(name for names in groups.values() for name in names)}
    *before, head = phrase.split()
    return len(before) < 2 and not "".join(before).endswith("ing") and bool(same_meaning(head) & known)


def is_holder(label: str) -> bool:
    return not same_meaning(tidy(label)).isdisjoint(word_list("holders"))


@dataclass(frozen=True)
class Noun:
    """A phrase, split into what a detector looks for and the words that are judged afterwards."""

    head: str
    modifiers: str = ""
    classes: tuple[str, ...] = ()  # of a closed-set detector; none if it does not know the head
    rivals: tuple[str, ...] = ()  # other kinds of the same class
    group: bool = False  # the head covers classes that have names of their own


def _is_adjective(word: str) -> bool:
    return bool(rival_values(word)) or word in (*word_list("sizes"), "and")


@functools.cache
def _by_name(classes: tuple[str, ...]) -> dict[str, str]:
    names = {tidy(name): name for name in classes}
    return {_standard(own, "synonyms"): name for own, name in names.items()} | names


def read_noun(phrase: str, classes: Sequence[str]) -> Noun:
    """The head is the longest end of `phrase` that names some of `classes`, or else all but adjectives."""
    known, words = _by_name(tuple(classes)), phrase.split()
    for start in range(len(words)):
        head, modifiers = " ".join(words[start:]), " ".join(words[:start])
        if name := known.get(head) or known.get(_standard(head, "synonyms")):
            return Noun(head, modifiers, (name,))
        if members := tuple(known[name] for name in _table("groups").get(head, ()) if name in known):
            return Noun(head, modifiers, members, group=True)
        if head in _table("people") and "person" in known:
            return Noun(head, modifiers, (known["person"],), _table("people")[head])
    adjectives = list(itertools.takewhile(_is_adjective, words[:-1]))
    return Noun(" ".join(words[len(adjectives) :]), " ".join(adjectives))

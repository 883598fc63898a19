"""Reading a noun phrase against a detector's classes."""

import functools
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
    return singular(" ".join(words))


def same_meaning(phrase: str) -> set[str]:
    """The words that a region may be called without ceasing to be `phrase`."""
    name = _standard(phrase, "synonyms")
    return {phrase, name, *_table("synonyms").get(name, ()), *_table("groups").get(phrase, ())}


def covers(noun: str, label: str) -> bool:
    """Whether whatever has that label is also a `noun`: a mug is a cup, a man a person, a car a vehicle."""
    names = {label, _standard(label, "synonyms")}
    names |= {name for name, kinds in _data()["kinds"].items() if label in kinds}
    return not names.isdisjoint(same_meaning(noun))


def zone_of(phrase: str) -> str | None:
    """Where on a person the thing is worn, if it is a thing that people wear."""
    if is_colour(phrase):  # "the man in blue"
        return "body"
    if is_headwear(phrase):
        return "head"
    return next((zone for zone, worn in _table("worn").items() if _ends_in(phrase, worn)), None)


def is_headwear(phrase: str) -> bool:
    return _ends_in(phrase, word_list("headwear")) and not _ends_in(phrase, word_list("lids"))


def is_helmet(phrase: str) -> bool:
    """With no colour or other word that narrows it."""
    return phrase in word_list("helmets")


def is_part_of(phrase: str, owner: str) -> bool:
    return any(_ends_in(phrase, parts) and covers(name, owner) for name, parts in _table("parts").items())


def _ends_in(phrase: str, nouns: Sequence[str]) -> bool:
    return any(f" {phrase}".endswith(f" {noun}") for noun in nouns)


def indefinite(phrase: str) -> str:
    """With "a" or "an", but for a plural such as "jeans" or a colour."""
    many = phrase.endswith("s") and not phrase.endswith(("ss", "us"))
    return phrase if many or is_colour(phrase) else with_article(phrase)


def is_colour(phrase: str) -> bool:
    return attribute_of(phrase.rpartition(" ")[2]) == "color"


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


def is_noun(phrase: str) -> bool:
    """Whether the phrase is a known name for a kind of thing, with perhaps an adjective before it."""
    known = {*word_list("contrasts"), *_table("groups"), *_data()["kinds"]["person"]}
    *before, head = phrase.split()
    return len(before) < 2 and not "".join(before).endswith("ing") and bool(same_meaning(head) & known)


def is_holder(label: str) -> bool:
    return not same_meaning(tidy(label)).isdisjoint(word_list("holders"))


@dataclass(frozen=True)
class Noun:
    """A phrase whose head a closed-set detector knows."""

    head: str
    classes: tuple[str, ...]
    modifiers: str = ""
    rivals: tuple[str, ...] = ()  # other kinds of the same class
    group: bool = False  # the head covers classes that have names of their own


def read_noun(phrase: str, classes: Sequence[str]) -> Noun | None:
    """The longest end of `phrase` that names some of `classes`, and the words before it."""
    known = {tidy(name): name for name in classes}
    known |= {
        _standard(name, "synonyms"): own for name, own in known.items() if name not in _table("synonyms")
    }
    words = phrase.split()
    for start in range(len(words)):
        head, modifiers = " ".join(words[start:]), " ".join(words[:start])
        for name in (head, _standard(head, "synonyms")):
            if name in known:
                return Noun(head, (known[name],), modifiers)
        if members := tuple(known[name] for name in _table("groups").get(head, ()) if name in known):
            return Noun(head, members, modifiers, group=True)
        for name, kinds in _data()["kinds"].items():
            if head in kinds and name in known:
                return Noun(head, (known[name],), modifiers, _split(kinds[head]))
    return None


def contrasts_for(phrase: str) -> list[str]:
    """What else a region might be. Nothing here names the same thing as the phrase or its head."""
    words = phrase.split()
    own = {word for start in range(len(words)) for word in same_meaning(" ".join(words[start:]))}
    return [word for word in word_list("contrasts") + word_list("background") if word not in own]


def look_alikes(classes: Sequence[str]) -> set[str]:
    return {
        name for group in _table("look_alikes").values() if set(group) & set(classes) for name in group
    } - set(classes)

"""The logic within a phrase of adjectives and a noun: "non-metallic", "red or blue", "gold coloured"."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from visprog import Domain

from .vocabulary import ANYTHING, standard_value, word_list

_NOT = ("non", "not")


@dataclass(frozen=True)
class Phrase:
    words: str  # all of these must fit
    denied: tuple[str, ...] = ()  # none of these may
    choices: tuple[tuple[str, ...], ...] = ()  # one of each group must

    def chances(self, fit: Callable[[str], np.ndarray]) -> list[float]:
        """For each object, given how well each fits some plain words."""
        chances = fit(self.words)
        for word in self.denied:
            chances = chances * (1 - fit(word))
        for choice in self.choices:
            chances = chances * np.minimum(sum(map(fit, choice)), 1.0)
        return chances.tolist()

    def is_of(self, domain: Domain) -> bool:
        """Whether the domain's own words say all of it."""
        parts = (self.words, *self.denied, *(word for choice in self.choices for word in choice))
        return bool(domain.attributes) and all(set(domain.read(part)[1]) <= ANYTHING for part in parts)


def read_phrase(phrase: str, domain: Domain | None) -> Phrase:
    known = domain.words if domain else {}
    tokens = phrase.lower().replace(",", " ").split()
    tokens = [part for token in tokens for part in ([token] if token in known else token.split("-")) if part]
    tokens = [token for token in tokens if token not in word_list("idle")] or tokens
    words: list[str] = []
    denied, choices = [], []

    def next_word() -> str:
        """In a domain, its own word for a common value: "gray" for "silver"."""
        word = tokens.pop(0)
        return standard_value(word) if word not in known and standard_value(word) in known else word

    while tokens:
        if tokens[0].startswith("non") and tokens[0][3:] in (*known, *word_list("deniable")):
            tokens[:1] = ["non", tokens[0][3:]]
        word = next_word()
        if word in _NOT and tokens:
            denied.append(next_word())
        elif len(tokens) > 1 and tokens[0] == "or":
            choice = [word]
            while len(tokens) > 1 and tokens[0] == "or":
                del tokens[0]
                choice.append(next_word())
            choices.append(tuple(choice))
        else:
            words.append(word)
    return Phrase(" ".join(words), tuple(denied), tuple(choices))

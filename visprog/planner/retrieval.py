"""Choosing the examples nearest to a question in structure, not in topic."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from ..values import Domain, singular
from ..values.convert import read_number
from .examples import Example
from .prompts import prompt_data

CONTENT, NUMBER = "_", "#"
_TOPIC_WEIGHT = 0.6  # enough to break ties, and to find a plug-in's example by its own words

_CANDIDATES, _LONGEST_SKELETON, _SKELETON_WEIGHT = 100, 60, 8.0
_PIVOTS, _OTHER_LOGIC = frozenset({"not", "all"}), 0.7  # one such word changes the whole program


@functools.cache
def _structure_words() -> dict[str, str]:
    data = prompt_data("structure")
    groups = [group.split() for group in data["synonyms"]]
    return {word: word for word in data["words"].split()} | {word: g[0] for g in groups for word in g}


def outline(question: str, domain: Domain | None = None) -> list[tuple[str, str]]:
    """The question as (form, text) pieces. A run of content words is one piece, whose form hides it."""
    known = _structure_words()
    pieces: list[tuple[str, str]] = []
    for word in re.findall(r"[^\W_]+(?:-[^\W_]+)*|n't|[;,]", question.lower().replace("n't", " not")):
        if domain and word in domain.words:
            form = CONTENT
        else:
            form = known.get(word) or (CONTENT if read_number(word) is None else NUMBER)
        if form == CONTENT and pieces and pieces[-1][0] == CONTENT:
            pieces[-1] = (CONTENT, f"{pieces[-1][1]} {word}")
        else:
            pieces.append((form, word))
    return pieces


def phrases(question: str, domain: Domain | None = None) -> list[str]:
    """What the question is about: each run of content words, in the singular."""
    return [singular(text) for form, text in outline(question, domain) if form == CONTENT]


@functools.cache
def _skeleton_words() -> dict[str, str]:
    data = prompt_data("structure")["skeleton"]
    groups = [group.split() for group in data["groups"]]
    return {word: group[0] for group in groups for word in group} | dict.fromkeys(data["dropped"].split(), "")


def skeleton(question: str, domain: Domain | None = None) -> list[str]:
    forms, coarse = [form for form, _ in outline(question, domain)], _skeleton_words()
    words = (
        form if before in ("", ";") else coarse.get(form, form) for before, form in pairwise(["", *forms])
    )
    return [word for word in words if word][:_LONGEST_SKELETON]


def likeness(shape: Sequence[str], other: Sequence[str]) -> float:
    """Of two skeletons, from 0 to 1."""
    return SequenceMatcher(None, other, shape, autojunk=False).ratio()


@functools.lru_cache(4096)
def forms_in(question: str) -> frozenset[str]:
    return frozenset(form for form, _ in outline(question))


def rival_words(question: str) -> set[str]:
    """The words that skeletons confuse with the question's own: for "behind", "left", "above" and so on."""
    said, coarse = forms_in(question), _skeleton_words()
    groups = {coarse[word] for word in said if coarse.get(word)}
    return {word for word, group in coarse.items() if group in groups} - said


class Index:
    """TF-IDF over the 1- to 3-grams of each question's outline finds candidates, and skeletons order them.

    N-grams alone cannot tell a chain of two relations from a chain of three.
    """

    def __init__(self, examples: Sequence[Example], domain: Domain | None = None) -> None:
        self.examples, self.domain = examples, domain
        features = [self._features(example.question) for example in examples]
        frequency = Counter(feature for counts in features for feature in counts)
        self._rarity = {feature: math.log(1 + len(examples) / n) for feature, n in frequency.items()}
        self._postings: dict[tuple[str, ...], list[tuple[int, float]]] = defaultdict(list)
        for position, counts in enumerate(features):
            for feature, weight in self._vector(counts).items():
                self._postings[feature].append((position, weight))

    def ranked(self, question: str) -> list[Example]:
        """Every example, nearest first. Of equals, the earlier comes first."""
        scores = [0.0] * len(self.examples)
        for feature, weight in self._vector(self._features(question)).items():
            for position, own in self._postings[feature]:
                scores[position] += weight * own
        order = sorted(range(len(scores)), key=lambda n: -round(scores[n], 9))
        asked = skeleton(question, self.domain)
        for position in order[:_CANDIDATES]:
            other = skeleton(self.examples[position].question, self.domain)
            same_logic = _PIVOTS.intersection(other) == _PIVOTS.intersection(asked)
            weight = _SKELETON_WEIGHT * (1.0 if same_logic else _OTHER_LOGIC)
            scores[position] += weight * likeness(asked, other)
        return [self.examples[n] for n in sorted(order, key=lambda n: -round(scores[n], 9))]

    def _features(self, question: str) -> dict[tuple[str, ...], float]:
        pieces = outline(question, self.domain)
        forms = ["^", *(form for form, _ in pieces), "$"]
        counts: dict[tuple[str, ...], float] = dict(
            Counter(tuple(forms[i : i + n]) for n in (1, 2, 3) for i in range(len(forms) - n + 1))
        )
        topics = (word for form, text in pieces if form == CONTENT for word in text.split())
        own = self.domain.words if self.domain else ()
        return counts | {("topic", word[:6]): _TOPIC_WEIGHT for word in topics if word not in own}

    def _vector(self, counts: dict[tuple[str, ...], float]) -> dict[tuple[str, ...], float]:
        vector = {
            feature: n * self._rarity[feature] for feature, n in counts.items() if feature in self._rarity
        }
        norm = math.hypot(*vector.values())
        return {feature: weight / norm for feature, weight in vector.items()}

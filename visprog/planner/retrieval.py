"""Choosing the examples nearest to a request: by its structure or its topic, and adapting them to it."""

import functools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np

from ..language import format_constant
from ..values import Domain, singular, to_number, to_text
from ..values.convert import read_number
from .examples import STRING, Example
from .prompts import prompt_data

CONTENT, NUMBER = "_", "#"
_TOPIC_WEIGHT = 0.6  # enough to break ties between examples of one structure

_CANDIDATES, _LONGEST_SKELETON = 40, 60
_SKELETON_WEIGHTS = (1.5, 8.0)  # for a short request and for a long one, of which n-grams say less
_PIVOTS, _OTHER_LOGIC = frozenset({"not", "all"}), 0.7  # one such word changes the whole program
_WORD = re.compile(r"[^\W_]+(?:-[^\W_]+)*|[;,]")

Features = Mapping[Hashable, float]


@functools.cache
def _structure_words() -> dict[str, str]:
    data = prompt_data("structure")
    groups = [group.split() for group in data["synonyms"]]
    return {word: word for word in data["words"].split()} | {word: g[0] for g in groups for word in g}


@functools.lru_cache(16384)
def _form(word: str) -> str:
    return _structure_words().get(word) or (CONTENT if read_number(word) is None else NUMBER)


def words_of(text: str) -> list[str]:
    return _WORD.findall(re.sub("n['\u2019]t\\b", " not", text.lower()))


def outline(question: str, domain: Domain | None = None) -> list[tuple[str, str]]:
    """The question as (form, text) pieces. A run of content words is one piece, whose form hides it."""
    pieces: list[tuple[str, str]] = []
    for word in words_of(question):
        form = CONTENT if domain and word in domain.words else _form(word)
        if form == CONTENT and pieces and pieces[-1][0] == CONTENT:
            pieces[-1] = (CONTENT, f"{pieces[-1][1]} {word}")
        else:
            pieces.append((form, word))
    return pieces


@functools.cache
def _skeleton_words() -> dict[str, str]:
    data = prompt_data("structure")["skeleton"]
    groups = [group.split() for group in data["groups"]]
    return {word: group[0] for group in groups for word in group} | dict.fromkeys(data["dropped"].split(), "")


@functools.lru_cache(8192)
def _skeleton(forms: tuple[str, ...]) -> list[str]:
    coarse = _skeleton_words()
    words = (
        form if before in ("", ";") else coarse.get(form, form) for before, form in pairwise(["", *forms])
    )
    return [word for word in words if word][:_LONGEST_SKELETON]


class _TfIdf:
    """Cosine similarity to each of a fixed list of feature counts."""

    def __init__(self, documents: Sequence[Features]) -> None:
        self._size = len(documents)
        self._postings: dict[Hashable, dict[int, float]] = defaultdict(dict)
        for position, counts in enumerate(documents):
            for feature, n in counts.items():
                self._postings[feature][position] = n
        self._rarity = {f: math.log(1 + self._size / len(found)) for f, found in self._postings.items()}
        norms = [math.hypot(*(n * self._rarity[f] for f, n in counts.items())) for counts in documents]
        self._norms = np.array(norms) + 1e-9
        self._column = functools.cache(self._make_column)

    def _make_column(self, feature: Hashable) -> tuple[np.ndarray, np.ndarray]:
        found = self._postings[feature]
        return np.fromiter(found, int), np.fromiter(found.values(), float) * self._rarity[feature]

    def similarities(self, counts: Features) -> np.ndarray:
        weights = {f: n * self._rarity[f] for f, n in counts.items() if f in self._rarity}
        scores = np.zeros(self._size)
        for feature, weight in weights.items():
            positions, values = self._column(feature)
            scores[positions] += weight * values
        return scores / self._norms / (math.hypot(*weights.values()) or 1)


class StructureIndex:
    """TF-IDF over the 1- to 3-grams of each question's outline finds candidates, and skeletons order them.

    N-grams alone cannot tell a chain of two relations from a chain of three.
    """

    def __init__(self, examples: Sequence[Example], domain: Domain | None = None) -> None:
        self.examples, self.domain = examples, domain
        self._outlines = [outline(example.question, domain) for example in examples]
        self._vectors = _TfIdf([self._features(pieces) for pieces in self._outlines])

    def nearest(self, question: str, count: int) -> list[Example]:
        """Nearest first. Of equals, the earlier comes first."""
        pieces = outline(question, self.domain)
        scores = self._vectors.similarities(self._features(pieces)).round(9)
        candidates = np.argsort(-scores, kind="stable")[: max(count, _CANDIDATES)]
        asked = _skeleton(tuple(form for form, _ in pieces))
        chained = len(asked) - len(set(asked)) > 2  # the same n-grams recur in a chain of any length
        weight = max(_SKELETON_WEIGHTS) if chained else np.interp(len(asked), (6, 12), _SKELETON_WEIGHTS)
        matcher = SequenceMatcher(None, [], asked, autojunk=False)
        for position in candidates:
            other = _skeleton(tuple(form for form, _ in self._outlines[position]))
            matcher.set_seq1(other)
            same_logic = _PIVOTS.intersection(other) == _PIVOTS.intersection(asked)
            scores[position] += weight * (1.0 if same_logic else _OTHER_LOGIC) * matcher.ratio()
        return [self.examples[n] for n in sorted(candidates, key=lambda n: -scores[n])[:count]]

    def _features(self, pieces: list[tuple[str, str]]) -> Features:
        forms = ["^", *(form for form, _ in pieces), "$"]
        counts: dict[Hashable, float] = dict(
            Counter([*forms, *pairwise(forms), *zip(forms, forms[1:], forms[2:], strict=False)])
        )
        topics = (word for form, text in pieces if form == CONTENT for word in text.split())
        own = self.domain.words if self.domain else ()
        return counts | {(None, word[:6]): _TOPIC_WEIGHT for word in topics if word not in own}


class TopicIndex:
    """Finds an example by the words that it, or the description of what it calls, shares with a request."""

    def __init__(self, examples: Sequence[Example], about: Sequence[str], domain: Domain | None) -> None:
        self.examples, self.domain = examples, domain
        texts = (f"{example.question} {more}" for example, more in zip(examples, about, strict=True))
        self._vectors = _TfIdf([self._features(text) for text in texts])

    def scored(self, question: str) -> list[tuple[Example, float]]:
        """Every example and its similarity, nearest first."""
        scores = self._vectors.similarities(self._features(question))
        return [(self.examples[n], float(scores[n])) for n in np.argsort(-scores, kind="stable")]

    def _features(self, text: str) -> Features:
        """Runs of four letters, so that "rusty" meets "rust_level"."""
        own = self.domain.words if self.domain else ()
        words = [f" {word} " for word in words_of(text) if _form(word) == CONTENT and word not in own]
        return {word[n : n + 4]: 1.0 for word in words for n in range(len(word) - 3)}


def drafts(question: str, nearest: Sequence[Example], domain: Domain | None) -> tuple[str, ...]:
    """Guesses at the program, for the LLM to check many tokens a pass. They change only its speed."""
    pieces = outline(question, domain)
    phrases = (singular(text) for form, text in pieces if form == CONTENT)
    finds = [f'find("{phrase}")' for phrase in phrases]
    adapted = [_adapt(example, question, pieces, domain) for example in nearest[:4]]
    return (*adapted, *finds, f'ask(image, "{question}")')


def _adapt(example: Example, question: str, pieces: list[tuple[str, str]], domain: Domain | None) -> str:
    """The example's program with its question's phrases and numbers replaced by this question's, in order."""
    own = outline(example.question, domain)

    def swaps(kind: str) -> list[tuple[str, str]]:
        old, new = ([text for form, text in side if form == kind] for side in (own, pieces))
        return list(zip(old, new, strict=False))

    nouns = {singular(old): singular(new) for old, new in reversed(swaps(CONTENT))}
    numbers = {
        to_text(to_number(old)): to_text(to_number(new)) for old, new in swaps(NUMBER) if len(new) < 12
    }

    def swap(match: re.Match[str]) -> str:
        if match[0].isdigit():
            return numbers.get(match[0], match[0])
        text = match[0][1:-1]
        return format_constant(question if text == example.question else nouns.get(text, text))

    return re.sub(rf"{STRING.pattern}|\b\d+\b", swap, example.program)

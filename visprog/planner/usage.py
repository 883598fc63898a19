"""What right programs do with each word of a request, as counted in examples."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

from ..values import singular
from .examples import STRING, Example
from .prompts import prompt_data
from .retrieval import words_of

_OFTEN = 0.15  # a word that this share of programs leave out may be left out
_LEAST_SEEN, _LIFT, _ALWAYS = 6, 3.0, 0.97
_COMMON = 4  # uses of a word
_OWN = 0.93  # a symbol in this share of a word's programs is the way to say it
_SLIP = 0.75  # how alike a mistyped word is to the right one


@functools.lru_cache(16384)
def stem(word: str) -> str:
    """Enough to match "boxes" with "box", "riding" with "rides" and "wooden" with "wood"."""
    word = prompt_data("fit")["spellings"].get(singular(word), singular(word))
    short = re.sub(r"(ing|ed|en|ic|ical|al|ly|e|y)$", "", word.replace("our", "or"))
    return re.sub(r"(.)\1$", r"\1", short) if len(short) > 2 else word


def stems_of(text: str) -> list[str]:
    return [stem(word) for word in words_of(re.sub("[-_]", " ", text)) if word.isalnum()]


def strings_in(program: str) -> str:
    return " ".join(STRING.findall(program))


def symbols_in(program: str) -> set[str]:
    """Its names, operators and numbers."""
    return set(re.findall(r"[A-Za-z_]\w*|\d+|[-+*/%|&<>=!]+|\{", STRING.sub("", program)))


class Usage:
    def __init__(self, examples: Iterable[Example]) -> None:
        self._seen: Counter[str] = Counter()
        self._unsaid: dict[str, list[set[str]]] = defaultdict(list)  # the symbols of each program without it
        self.symbols: Counter[str] = Counter()
        self._total = 0
        self._signs = functools.cache(self._count_signs)
        for example in examples:
            written, symbols = set(stems_of(strings_in(example.program))), symbols_in(example.program)
            if not written and len(symbols) == 1:  # a refusal leaves every word out
                continue
            self._total += 1
            self.symbols.update(symbols)
            asked = set(stems_of(example.question))
            # A question that is passed on whole says nothing of which words matter, but they are words.
            self._seen.update(dict.fromkeys(asked, 0) if asked <= written else asked)
            for word in asked - written:
                self._unsaid[word].append(symbols)

    def alike(self, said: str, written: str) -> bool:
        """Whether two stems are one, but for a missing space or a slip in typing the one that was said."""
        shorter, longer = sorted((len(said), len(written)))
        if said == written or (shorter > 3 and longer - shorter > 2 and (said in written or written in said)):
            return True
        mistyped = shorter > 2 and not self.is_common(said)
        return mistyped and SequenceMatcher(None, said, written).ratio() >= _SLIP

    def is_common(self, word: str) -> bool:
        return self._seen[word] >= _COMMON

    def is_slip(self, word: str) -> bool:
        """Whether the common words that are spelt nearly like it may all go unsaid."""
        close = get_close_matches(word, filter(self.is_common, self._seen), 2, _SLIP)
        return bool(close) and all(map(self.may_go_unsaid, close))

    def may_go_unsaid(self, word: str) -> bool:
        """Whether programs often have the word in none of their strings, as with "the" and "biggest"."""
        return len(self._unsaid.get(word, ())) >= max(_OFTEN * self._seen[word], 2)

    def _count_signs(self, word: str) -> tuple[set[str], bool]:
        """The symbols that are much commoner with the word than without, and whether it always has one."""
        programs = self._unsaid.get(word, ())
        counts = Counter(itertools.chain.from_iterable(programs))
        signs = {s for s, n in counts.items() if n / len(programs) >= _LIFT * self.symbols[s] / self._total}
        if len(programs) >= _LEAST_SEEN and (own := {s for s in signs if counts[s] >= _OWN * len(programs)}):
            return own, True
        repeated = {s for s in signs if counts[s] > 1}
        marked = sum(not repeated.isdisjoint(symbols) for symbols in programs)
        return signs, len(programs) >= _LEAST_SEEN and marked >= _ALWAYS * len(programs)

    def usual_signs(self, word: str) -> set[str]:
        """Those of its signs that programs often have."""
        programs = self._unsaid.get(word, ())
        return {
            s for s in self._signs(word)[0] if sum(s in each for each in programs) >= _OFTEN * len(programs)
        }

    def is_said_by(self, word: str, symbols: set[str]) -> bool:
        """False if programs nearly always say the word with symbols of which none is here."""
        signs, always = self._signs(word)
        return not always or not signs.isdisjoint(symbols)

"""Requests with their programs, composed at random from the patterns in patterns/*.txt.

    [most]
    3* largest @ | {biggest|bigger} @ => largest(@)

    [edit]
    blur the <most kind> and erase the <kind2:s> => blur(<most kind>); erase(<kind2>)

Under a [category], each line is a weight, wordings with ` | ` between them, and their program. With no
program, the wording stands for it too. `{a|b}` is either one. `<kind>` is a draw from that category: its
wording on the left, and its program on the right. `<kind2>` is a different draw, `<kind:s>` is the plural,
and `<kind:a>` has an article. `<most kind>` and `<most "one">` put a draw or a text in the place of `@`.
`<any>` is any noun, and ` // ` comes before a follow-up.
"""

import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from visprog import plural

_LINE = re.compile(r"(?:([\d.]+)\* )?(.*?)(?: => (.*))?")
_EITHER = re.compile(r"\{([^{}]*)\}")
_SLOT = re.compile(r'<(\w+(?::[sa])?)(?: (\w+(?::[sa])?)| "([^<>]*)")?>')
_QUESTION = re.compile(r"(how|wh\w+|is|are|was|were|do|does|did|has|have|can|could|would)\b", re.IGNORECASE)
_LEAST_ERROR = 0.12  # added to each pattern's, so that one that is learnt is still drawn at times
_MEMORY = 0.75  # of a pattern's error, what one more lesson leaves


@dataclass(eq=False)
class Pattern:
    wording: str
    program: str | None
    weight: float
    error: float = 0.35  # how often the planner lately got a request with it wrong


class Composed(NamedTuple):
    request: str
    program: str
    patterns: list[Pattern]


class Composer:
    """It draws most often the patterns that the planner still gets wrong."""

    def __init__(self, any_noun: Callable[[random.Random], str]) -> None:
        self.any_noun = any_noun
        self.categories: dict[str, list[Pattern]] = defaultdict(list)
        for path in sorted(Path(__file__).with_name("patterns").glob("*.txt")):
            for line in path.read_text("utf-8").splitlines():
                if heading := re.fullmatch(r"\[(\w+)\]", line):
                    category = self.categories[heading[1]]
                elif line and not line.startswith("#") and (parts := _LINE.fullmatch(line)):
                    wordings = parts[2].split(" | ")
                    weight = float(parts[1] or 1) / len(wordings)
                    category += [Pattern(wording, parts[3], weight) for wording in wordings]

    def turns(self, category: str, draw: random.Random) -> list[Composed]:
        """One request, or a request and its follow-up."""
        requests, programs, patterns = self._drawn(category, draw)
        pairs = zip(requests.split("//"), programs.split(" // "), strict=True)
        return [Composed(_as_typed(request, draw), program, patterns) for request, program in pairs]

    def _drawn(self, category: str, draw: random.Random) -> Composed:
        if category == "any":
            noun = self.any_noun(draw)
            return Composed(noun, noun, [])
        choices = self.categories[category]
        [pattern] = draw.choices(choices, [each.weight * (each.error + _LEAST_ERROR) for each in choices])
        slots: dict[str, Composed] = {}

        def part(slot: str, side: int) -> str:
            name, _, form = slot.partition(":")
            while name not in slots:
                new = self._drawn(name.rstrip("23"), draw)
                if all(
                    new.program != old.program
                    for n, old in slots.items()
                    if n.rstrip("23") == name.rstrip("23")
                ):
                    slots[name] = new
            text = str(slots[name][side])
            return plural(text) if form == "s" else f"a{'n' * (text[0] in 'aeiou')} {text}" if form else text

        def filled(text: str, side: int) -> str:
            while slot := _SLOT.search(text):
                filler = part(slot[2], side) if slot[2] else "@" if slot[3] is None else slot[3]
                text = text[: slot.start()] + part(slot[1], side).replace("@", filler) + text[slot.end() :]
            return text

        wording = pattern.wording
        while _EITHER.search(wording):
            wording = _EITHER.sub(lambda either: draw.choice(either[1].split("|")), wording)
        request = filled(wording, 0)
        program = filled(pattern.program or wording, 1)
        return Composed(request, program, [pattern, *(p for slot in slots.values() for p in slot.patterns)])


def record(patterns: Iterable[Pattern], loss: float) -> None:
    """`loss` is that of a whole program that was composed of these."""
    for pattern in patterns:
        pattern.error = _MEMORY * pattern.error + (1 - _MEMORY) * (1 - math.exp(-loss))


def _as_typed(request: str, draw: random.Random) -> str:
    request = re.sub(r" (?=[,.;:?!)])|(?<=\() ", "", " ".join(request.split())).replace("I 'd", "I'd")
    if draw.random() < 0.2:
        return request
    request = re.sub(r"(^|[.?!] )([a-z])", lambda start: start[1] + start[2].upper(), request)
    return request if request[-1] in ".?!" else request + ("?" if _QUESTION.match(request) else ".")

"""Holding a program to the phrases of its question, where a domain's examples show their order.

On long questions a small model drops, repeats and swaps noun phrases. The grammar is narrowed to the programs
that look for each phrase where the nearest example does, with no operator that it lacks. Which modules are
called, and how they nest, stays the model's choice.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..values import Domain
from .examples import Example
from .grammar import MENTION, TERMINALS, Rules
from .retrieval import likeness, phrases, skeleton

_ALIKE = 0.85  # of two skeletons: below this, an example says too little about the question
_MOST_PHRASES = 8
_FIND = re.compile(r'\bfind\("([^"\\]*)"\)')
_SYMBOL = re.compile(r'"(?:\\.|[^"\\])*"|\)[?*]?|[(|]|[\w-]+')
# The grammar's symbols that join two parts, each with the operators that it stands for.
_JOINING = {f'" {operator} "': {operator} for operator in ("|", "&", "-", "and", "or")} | {
    name: set(re.findall(r'" (\S+) "', TERMINALS[name])) for name in ("order", "equality", "sign")
}


class Mentions(NamedTuple):
    phrases: tuple[str, ...]  # what to look for, in order
    joining: frozenset[str]  # the symbols that may join them


def mentions_for(question: str, nearest: Sequence[Example], domain: Domain) -> list[Mentions]:
    """For each example closest to the question's structure, what its program would look for here."""
    asked, shape, found = phrases(question, domain), skeleton(question, domain), []
    alike = [likeness(shape, skeleton(example.question, domain)) for example in nearest]
    for example, share in zip(nearest, alike, strict=True):
        own, sought = phrases(example.question, domain), _FIND.findall(example.program)
        if sought and len(own) == len(asked) <= _MOST_PHRASES and share >= max(_ALIKE, *alike):
            places = {text: itertools.cycle([n for n, p in enumerate(own) if p == text]) for text in own}
            order = tuple(asked[next(places[text])] if text in places else text for text in sought)
            found.append(Mentions(order, frozenset(s for s in _JOINING if _JOINING[s] & example.symbols)))
    return list(dict.fromkeys(found))


def mentioning(rules: Rules, choices: Sequence[Mentions]) -> Rules:
    """The part of a grammar in which the MENTION symbols spell one of `choices`."""
    plain = _without_groups(rules)
    # llguidance reads a rule with no recursion as one word and never backs up, so a call on the image
    # would shut out the same call on objects.
    plain["image"].append(['"("', "image", '")"'])
    narrowed: Rules = {"root": [], **{name: rules[name] for name in TERMINALS}}
    for number, (order, joining) in enumerate(choices):
        barred = _JOINING.keys() - joining
        own = {name: [body for body in bodies if barred.isdisjoint(body)] for name, bodies in plain.items()}
        if root := _add_spans(own, order, f"o{number}", narrowed):
            narrowed["root"].append(root)
    return narrowed


def _add_spans(
    plain: dict[str, list[list[str]]], order: Sequence[str], prefix: str, rules: Rules
) -> str | None:
    """Add a copy of each rule for each run of phrases that it can cover, and give the root's name."""
    alive: set[tuple[str, int, int]] = set()

    def bodies(symbols: Sequence[str], start: int, stop: int) -> Iterator[list[tuple[str, int, int]]]:
        if not symbols:
            yield from [[]] * (start == stop)
            return
        first = symbols[0]
        for end in range(start, stop + 1):
            if (first, start, end) in alive if first in plain else end - start == (first == MENTION):
                yield from ([(first, start, end), *rest] for rest in bodies(symbols[1:], end, stop))

    def ways(name: str, start: int, stop: int) -> Iterator[list[tuple[str, int, int]]]:
        return (body for symbols in plain[name] for body in bodies(symbols, start, stop))

    for length in range(len(order) + 1):
        for start in range(len(order) - length + 1):
            spans = {(name, start, start + length) for name in plain}
            while more := {span for span in spans - alive if any(True for _ in ways(*span))}:
                alive |= more

    @functools.cache
    def spell(symbol: str, start: int, stop: int) -> str:
        if symbol == MENTION:
            return " ".join(map(json.dumps, ["find(", f'"{order[start]}"', ")"]))
        if symbol in plain:
            pending.append((symbol, start, stop))
        return f"{prefix}-{symbol}-{start}-{stop}" if symbol in plain else symbol

    pending: list[tuple[str, int, int]] = []
    root = spell("root", 0, len(order)) if ("root", 0, len(order)) in alive else None
    for span in pending:  # it grows meanwhile
        rules[spell(*span)] = [" ".join(spell(*part) for part in body) or '""' for body in ways(*span)]
    return root


def _without_groups(rules: Rules) -> dict[str, list[list[str]]]:
    """Each alternative as a list of symbols, with a rule of its own for every bracketed part."""
    plain: dict[str, list[list[str]]] = {}

    def read(symbols: Iterator[str]) -> tuple[list[list[str]], str]:
        alternatives: list[list[str]] = [[]]
        for symbol in symbols:
            if symbol.startswith(")"):
                return alternatives, symbol[1:]
            if symbol == "|":
                alternatives.append([])
            elif symbol == "(":
                inner, repeat = read(symbols)
                name = f"part{len(plain)}"
                plain[name] = [[*body, *[name] * (repeat == "*")] for body in inner] + [[]] * bool(repeat)
                alternatives[-1].append(name)
            else:
                alternatives[-1].append(symbol)
        return alternatives, ""

    for name in [name for name in rules if name not in TERMINALS]:
        plain[name] = read(iter(_SYMBOL.findall(" | ".join(rules[name]))))[0]
    return plain

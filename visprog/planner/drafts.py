"""Guesses at the program, for the LLM to check many tokens a pass. They change its speed, not its reply."""

import re
from collections.abc import Sequence

from ..language import format_constant
from ..values import Domain, singular, to_number, to_text
from .examples import STRING, Example
from .retrieval import CONTENT, NUMBER, outline, phrases


def drafts(question: str, nearest: Sequence[Example], domain: Domain | None) -> tuple[str, ...]:
    pieces = outline(question, domain)
    finds = [f'find("{phrase}")' for phrase in phrases(question, domain)]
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

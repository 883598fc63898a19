"""Short answers and their probabilities, from a model that predicts one token at a time."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from visprog import BackendError

Tokens = tuple[int, ...]

MAX_ANSWER_TOKENS = 20


def checked(predicted: np.ndarray) -> np.ndarray:
    """A model's output, refused if it is NaN, which would otherwise become an arbitrary answer."""
    if np.isnan(predicted).any():
        raise BackendError(
            "The vision model computed NaN: its weights are damaged, or too large for this precision. "
            "Run it with --precision fp32."
        )
    return predicted


def best_sequences(
    predict: Callable[[Sequence[Tokens]], np.ndarray],
    ends: Collection[int],
    width: int,
    max_tokens: int,
    negligible: float = 0.001,
) -> list[tuple[Tokens, float]]:
    """Up to `width` sequences with their probabilities, by beam search; a width of 1 is greedy decoding.

    `predict` gives the log-probabilities of the next token for each of some equally long prefixes.
    A prefix is dropped below the `negligible` share of the best finished sequence's probability.
    """
    finished: list[tuple[Tokens, float]] = []
    beam: list[tuple[Tokens, float]] = [((), 0.0)]
    for _ in range(max_tokens):
        totals = predict([tokens for tokens, _ in beam]) + np.array([[score] for _, score in beam])
        count = min(width - len(finished), totals.size)
        rows, columns = np.unravel_index(np.argpartition(-totals, count - 1, axis=None)[:count], totals.shape)
        steps = [(beam[r][0], int(c), float(totals[r, c])) for r, c in zip(rows, columns, strict=True)]
        finished += [(tokens, score) for tokens, token, score in steps if token in ends]
        beam = [((*tokens, token), score) for tokens, token, score in steps if token not in ends]
        floor = max((score for _, score in finished), default=-math.inf) + math.log(negligible)
        beam = [(tokens, score) for tokens, score in beam if score > floor]
        if not beam:
            break
    return [(tokens, math.exp(score)) for tokens, score in finished + beam]


def ranked(answers: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Best first. Different tokens can spell one answer, whose probabilities then add up."""
    totals: dict[str, float] = {}
    for answer, probability in answers:
        totals[answer] = min(totals.get(answer, 0.0) + probability, 1.0)
    return dict(sorted(totals.items(), key=lambda entry: -entry[1]))


def shares(options: Sequence[str], log_probabilities: Sequence[float]) -> dict[str, float]:
    """The options' probabilities, scaled to sum to 1."""
    by_option = dict(zip(options, log_probabilities, strict=True))
    peak = max(by_option.values(), default=0.0)
    total = sum(math.exp(score - peak) for score in by_option.values())
    return {option: math.exp(score - peak) / total for option, score in by_option.items()}


def open_request(question: str) -> str:
    """Gets a chat model to answer as briefly as a VQA model does."""
    return f"{question}\nReply with one word or a short phrase, not a sentence."


def choice_request(question: str, options: Sequence[str]) -> str:
    return f"{question}\nReply with exactly one of these, and nothing else: {', '.join(options)}."


def tidy(reply: str) -> str:
    """The first line of a reply, in lower case and without the marks around it."""
    lines = reply.rpartition("</think>")[2].strip().splitlines()
    return lines[0].strip(" .!*`\"'").lower() if lines else ""

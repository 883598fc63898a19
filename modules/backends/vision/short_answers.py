"""Getting a chat model to answer as briefly as a VQA model does."""

from collections.abc import Sequence

MAX_ANSWER_TOKENS = 20


def open_request(question: str) -> str:
    return f"{question}\nReply with one word or a short phrase, not a sentence."


def choice_request(question: str, options: Sequence[str]) -> str:
    return f"{question}\nReply with exactly one of these, and nothing else: {', '.join(options)}."


def tidy(reply: str) -> str:
    """The first line of a reply, in lower case and without the marks around it."""
    lines = reply.rpartition("</think>")[2].strip().splitlines()
    return lines[0].strip(" .!*`\"'").lower() if lines else ""

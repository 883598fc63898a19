"""What a chat model said, apart from its reasoning, in the many shapes that servers send it."""

import re
from typing import Any, NamedTuple

# llama-server, vLLM and SGLang pass this to the chat template. Templates that cannot think ignore it.
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class Reply(NamedTuple):
    text: str
    truncated: bool
    tokens: tuple[Any, ...] = ()  # the logprobs of the text's first line, if the server gave them


def read_reply(choice: Any, constrained: bool) -> Reply:
    """`constrained` says that a grammar was sent."""
    content, truncated = choice.message.content, choice.finish_reason == "length"
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if _is_text(part))
    if not content and constrained and not truncated:  # a template may open a thought that a grammar fills
        content = getattr(choice.message, "reasoning_content", None)
    # The opening tag can be in the prompt, and the closing one past the end of the budget.
    text = str(content or "").rpartition("</think>")[2].strip()
    text = "" if text.startswith("<think>") else text
    return Reply(text, truncated, _first_line(text, getattr(choice.logprobs, "content", None) or []))


def _is_text(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") not in ("thinking", "reasoning")


def _first_line(text: str, tokens: list[Any]) -> tuple[Any, ...]:
    """Some servers list the reasoning's tokens first, so the text is sought from the end."""
    tokens = [token for token in tokens if not re.fullmatch(r"<.*>", token.token)]
    start = "".join(token.token for token in tokens).rfind(text)
    stop, position, found = start + len(text.partition("\n")[0]), 0, []
    for token in tokens if start >= 0 else ():
        if position < stop and position + len(token.token) > start:
            found.append(token)
        position += len(token.token)
    return tuple(found)

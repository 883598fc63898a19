"""A prompt as the tokens of one model."""

import bisect
import datetime
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from visprog import BackendError, Prompt

_MARK = "\U0010fffd"  # a private-use character, put before each user message to find it after rendering


class Sections(NamedTuple):
    """A prompt's tokens, in order."""

    fixed: list[int]  # the instructions and the core, up to the text of the next user message
    tail: list[int]  # the nearest examples, the history, the request, and the opening of the reply

    @property
    def length(self) -> int:
        return len(self.fixed) + len(self.tail)


def read_settings(folder: Path, name: str) -> dict[str, Any]:
    """One of a model's JSON files; empty if the model has none of that name."""
    try:
        return json.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise BackendError(f"Cannot read {folder / name}: {error}. Fetch the model again.") from error


class ChatFormat:
    """The tokenizer and chat template in a model's folder, read without transformers."""

    def __init__(self, folder: Path, model: str, adapter: Path | None = None) -> None:
        settings = read_settings(folder, "tokenizer_config.json")
        file = (adapter or folder) / "chat_template.jinja"
        older = read_settings(folder, "chat_template.json") or settings
        template = file.read_text("utf-8") if file.exists() else older.get("chat_template")
        if isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}.get("default")
        if not template:
            raise BackendError(f"{model} has no chat template. Choose an instruction-tuned LLM.")
        try:
            self.definition = (folder / "tokenizer.json").read_text("utf-8")
            self.tokenizer = Tokenizer.from_str(self.definition)
        except Exception as error:  # tokenizers raises nothing narrower
            raise BackendError(f"{model} has no usable tokenizer.json: {error}. Fetch it again.") from error
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self._model, self._source = model, template
        self._template: jinja2.Template | None = None
        self._named = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        added = self.tokenizer.get_added_tokens_decoder().values()
        self._control = re.compile("|".join([_MARK, *(re.escape(t.content) for t in added if t.special)]))
        listed = read_settings(folder, "generation_config.json").get("eos_token_id")
        ends = [self.tokenizer.token_to_id(self._named.get("eos_token", ""))]
        ends += listed if isinstance(listed, list) else [listed]
        self.ends: list[int] = [token for token in dict.fromkeys(ends) if token is not None]
        if not self.ends:
            raise BackendError(f"{model} names no token that ends a reply. Choose an instruction-tuned LLM.")

    def sections(self, prompt: Prompt) -> Sections:
        chat = prompt.messages()
        for message in chat:
            text = self.inert(message["content"])
            message["content"] = _MARK + text.strip() if message["role"] == "user" else text
        pieces = self.render(chat).split(_MARK)
        # Tokenised whole and then cut, so that the tokens are the ones that the model was trained on.
        encoding = self.tokenizer.encode("".join(pieces), add_special_tokens=False)
        tokens, stops = encoding.ids, [stop for _, stop in encoding.offsets]
        cut = bisect.bisect_right(stops, sum(map(len, pieces[: len(prompt.core) + 1])))
        cut = min(cut, len(tokens) - 1)  # the reply needs a pass over at least one
        return Sections(tokens[:cut], tokens[cut:])

    def inert(self, text: str) -> str:
        """Text is only data: a control token spelled out in it must not end its turn."""
        return self._control.sub(lambda found: " ".join(found[0].strip(_MARK)), text)

    def render(self, chat: list[dict[str, Any]]) -> str:
        try:
            self._template = self._template or _environment().from_string(self._source)
            return self._template.render(
                messages=chat, add_generation_prompt=True, enable_thinking=False, **self._named
            )
        except jinja2.TemplateError as error:
            if chat[0]["role"] != "system":
                raise BackendError(f"The chat template of {self._model} failed: {error}") from error
        # Some models have no system role.
        first = {"role": "user", "content": f"{chat[0]['content']}\n\n{chat[1]['content']}"}
        return self.render([first, *chat[2:]])


def _environment() -> jinja2.Environment:
    """What transformers gives a chat template. It is code from a download, hence the sandbox."""

    def refuse(message: str) -> None:
        raise jinja2.TemplateError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    # Today's date in a prompt would change the plans, and void the KV cache, every midnight.
    environment.globals.update(raise_exception=refuse, strftime_now=datetime.date(2025, 1, 1).strftime)
    return environment

"""An OpenAI-compatible server: its client, and what to tell the user when it fails."""

import contextlib
import ipaddress
import logging
import os
import re
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

import openai

from visprog import BackendConfig, BackendError, Declined, InputError

T = TypeVar("T")

# What OpenAI itself is asked for when no model is named.
CHAT_MODEL, IMAGE_MODEL = "gpt-6-luna", "gpt-image-2.6-flare"

_OPENAI = "https://api.openai.com/v1"
_SHORTEST_SECRET = 6  # anything shorter is a placeholder, and hiding it would mangle ordinary words
_TOO_LONG = re.compile(r"context.{0,12}(length|size|window)|too long|too many tokens|maximum.{0,20}length")
_SPENT = re.compile(r"could not finish|output limit was reached")
_FILTERED = ("content_filter", "content_policy_violation", "moderation_blocked")  # codes of errors
_RENAMED = {"max_tokens": "max_completion_tokens"}

# llama-server, vLLM and SGLang pass this to the chat template. Templates that cannot think ignore it.
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class Reply(NamedTuple):
    text: str
    truncated: bool
    tokens: tuple[Any, ...] = ()  # the logprobs of the text's first line, if the server gave them


class Endpoint:
    """One model on one server. `config.timeout` bounds each call, with all of its retries."""

    def __init__(self, config: BackendConfig, openai_model: str = "") -> None:
        """`openai_model` is used when no model is named and the server is OpenAI's own."""
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        url = config.url or os.environ.get("OPENAI_BASE_URL") or _OPENAI
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError("The endpoint's URL is not valid. It should look like http://localhost:8080/v1.")
        self.is_openai = parts.hostname == urlsplit(_OPENAI).hostname
        if self.is_openai and not key:
            raise BackendError(
                "OpenAI needs a key. Set OPENAI_API_KEY, or pass --llm-url for another server."
            )
        if not (key.isascii() and key.isprintable()):
            raise InputError("OPENAI_API_KEY holds characters that no key has. Copy the key again.")

        query = dict(parse_qsl(parts.query))
        in_url = [parts.password or parts.username or "", *re.findall(r"=([^&]+)", parts.query)]
        secrets = {key, *in_url, *map(unquote, in_url)}
        self._secrets = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.address = self.redact(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}")
        self.timeout = config.timeout
        self.dropped: set[str] = set()  # parameters that the server refused; they are not sent again
        self._model = config.model or (openai_model if self.is_openai else "")
        self._local = _is_loopback(parts.hostname or "")
        self._connection: dict[str, Any] = {
            "base_url": f"{parts.scheme}://{parts.netloc}{path}",
            "default_query": query,
            "api_key": key or "none",
        }
        self.client = self._connect()
        for name in ("httpx", "httpx2", "openai._base_client"):  # they log each request's URL
            logging.getLogger(name).addFilter(self._redact_record)

    def _connect(self) -> openai.OpenAI:
        direct = _direct_client() if self._local else None
        return openai.OpenAI(**self._connection, timeout=self.timeout, http_client=direct)

    @property
    def model(self) -> str:
        """The configured model, or else the only one that the server lists."""
        if not self._model:
            listed = self.call(lambda: [model.id for model in self.client.models.list().data or []])
            if len(listed) != 1:
                names = self.redact(", ".join(map(str, listed[:10]))) or "no models"
                raise BackendError(f"{self.address} lists {names}. Name the one to use, as in --llm MODEL.")
            self._model = listed[0]
        return self._model

    def chat(self, messages: list[Any], **parameters: Any) -> Reply:
        """The model's reply. Parameters need not be ones that OpenAI knows.

        One that the server refuses by name is left out and added to `dropped`.
        """
        model = self.model

        def send() -> Any:
            while True:
                renamed = {_RENAMED.get(k, k) if k in self.dropped else k: v for k, v in parameters.items()}
                body = {name: value for name, value in renamed.items() if name not in self.dropped}
                try:
                    return self.client.chat.completions.create(
                        model=model, messages=messages, extra_body=body
                    )
                except openai.APIStatusError as error:
                    if error.status_code not in (400, 403, 422):
                        raise
                    if _SPENT.search(_said(error).lower()):  # it names max_tokens, but does not refuse it
                        return Reply("", truncated=True)
                    refused = _refused(error, list(body))
                    if refused is None:
                        raise
                    self.dropped.add(refused)

        response = self.call(send)
        if isinstance(response, Reply):
            return response
        choices = getattr(response, "choices", None)
        if not isinstance(choices, list) or not choices or getattr(choices[0], "message", None) is None:
            raise self._not_an_api(getattr(response, "error", None) or response)
        choice = choices[0]
        if refusal := getattr(choice.message, "refusal", None) or choice.finish_reason == "content_filter":
            reason = self.redact(refusal) if isinstance(refusal, str) else "its content filter"
            raise Declined(f"{model} declined to reply ({reason}). Reword the question.")
        reply = _read_reply(choice, constrained="grammar" in parameters)
        return reply._replace(text=self.redact(reply.text))

    def call(self, request: Callable[[], T]) -> T:
        """Run a request on `client`, which tries twice more when the server is busy or hangs up."""
        with self.faults():
            try:
                return _within(self.timeout, request)
            except TimeoutError:
                abandoned, self.client = self.client, self._connect()
                abandoned.close()  # or it would go on trying, at the user's cost
                raise

    @contextlib.contextmanager
    def faults(self) -> Iterator[None]:
        """Turn the client's errors into ours. The originals may hold a key, so they are not chained."""
        try:
            yield
        except (openai.APITimeoutError, TimeoutError):
            raise BackendError(
                f"{self.address} did not reply within {self.timeout:g} s. "
                "Check the server, or raise --llm-timeout."
            ) from None
        except openai.APIConnectionError as error:
            raise BackendError(
                f"Cannot reach {self.address}: {self._quote(error.__cause__ or error)}. "
                "Check that the server is running and that the URL is right."
            ) from None
        except openai.APIStatusError as error:
            cause, fix = self._diagnose(error)
            said = self._quote(_said(error)) or "no reason given"
            kind = Declined if error.code in _FILTERED else BackendError
            raise kind(f"{self.address} {cause} (HTTP {error.status_code}: {said}). {fix}") from None
        except (openai.OpenAIError, ValueError, AttributeError) as error:  # a body of the wrong shape
            raise self._not_an_api(error) from None

    def redact(self, text: str) -> str:
        """The text without the key, whether whole or partly starred out by the server."""
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return re.sub(r"\bsk-[\w-]*\*+[\w-]*", "[hidden]", text)

    def _diagnose(self, error: openai.APIStatusError) -> tuple[str, str]:
        status = error.status_code
        if error.code in _FILTERED:
            return "declined this input", "Reword the question, or choose another model."
        if status == 401:
            return "refused the key", "Set OPENAI_API_KEY to a key that it accepts."
        if status == 403:
            return "does not allow this", "Check that the account of OPENAI_API_KEY may use this model."
        if status == 402:
            return "wants payment", "Add credit to the account, or choose another endpoint."
        if status == 404:
            what = f"the model '{self._model}'" if self._model else "a list of models"
            return (
                f"does not have {what}",
                "Check the model's name (--llm) and the URL, which often ends in /v1.",
            )
        if status == 429:
            wait = error.response.headers.get("retry-after", "")
            when = f"in {wait} s" if wait.isdecimal() else "later"
            return "is limiting requests", f"Try again {when}, or check the account's quota."
        if status == 413 or _TOO_LONG.search(_said(error).lower()):
            return "found the prompt too long", "Give the server a longer context, or choose another model."
        if status >= 500:
            return "failed", "Try again, or look at the server's log."
        return "refused the request", "Check that the model can do this job."

    def _not_an_api(self, reply: object) -> BackendError:
        return BackendError(
            f"{self.address} sent a reply that is not in OpenAI's format ({self._quote(reply)}). "
            "Check the URL, which often ends in /v1."
        )

    def _quote(self, said: object) -> str:
        return " ".join(self.redact(str(said)).split())[:300].rstrip(".")

    def _redact_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self.redact(record.getMessage()), ()
        return True


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified  # servers print 0.0.0.0 as their address


def _direct_client() -> Any:
    """A proxy cannot reach this machine's own servers, and should not see what is sent to them."""
    return openai.DefaultHttpxClient(trust_env=False, verify=ssl.create_default_context())


def _within(seconds: float, request: Callable[[], T]) -> T:
    """The client's timeout is for each read, so a server that trickles bytes would never trip it."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(request())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result(seconds)


def _said(error: openai.APIStatusError) -> str:
    body = error.body
    return str((body.get("message") or body if isinstance(body, dict) else body) or "")


def _refused(error: openai.APIStatusError, sent: list[str]) -> str | None:
    """The parameter that the error names first, unless the fault is the prompt's length."""
    if error.param in sent:
        return error.param
    said = _said(error)
    named = re.search(rf"\b({'|'.join(map(re.escape, sent))})\b", said) if sent else None
    return named[0] if named and not _TOO_LONG.search(said.lower()) else None


def _read_reply(choice: Any, constrained: bool) -> Reply:
    """What a chat model said, apart from its reasoning. `constrained` says that a grammar was sent."""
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

"""Ask a running `visprog serve`, whose models are already loaded."""

import http.client
import io
import json
import os
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

import numpy as np
import PIL.Image

from ..engine import Result
from ..errors import BackendError, InputError, VisprogError
from ..report.privacy import results
from ..trace import ImagesValue, ImageValue, RecordValue, StepRecord, json_value, parse_trace
from ..values import Image, Images, ImageSource
from .access import SIGNATURE, TOKEN_VARIABLE, check_token, is_loopback

SILENCE = 60.0  # seconds; a server at work sends a sign of life every few


def ask_server(
    url: str,
    question: str,
    images: Sequence[ImageSource | Image],
    *,
    method: str = "program",
    candidates: Sequence[str] = (),
    votes: int = 1,
    local_flags: Iterable[str] = (),
    on_step: Callable[[StepRecord], None] | None = None,
) -> "ServerResult":
    """`Engine.ask` on the server at `url`. The token, if it needs one, comes from VISPROG_TOKEN.

    It returns a `Result`, so `to_dict()`, `save_trace()`, `report()`, `notes` and `image` work as after
    a local run; a failed run has `failure` set. Bad input raises InputError, and a server that is busy
    or cannot be reached raises BackendError.

    `local_flags` names the flags that the user gave and that a request cannot carry, such as
    ["--llm", "--no-cache"]. Any is refused, so that none is silently ignored.
    """
    if flags := ", ".join(local_flags):
        raise InputError(
            f"{flags} cannot be used with --server: a server keeps the models and settings that it "
            "started with. Give settings to `visprog serve`, or leave out --server."
        )
    server = Connection(url)
    largest = json.loads(server.fetch("/api/status"))["limits"]["upload_bytes"]
    request = {
        "question": question,
        "images": [{"id": server.upload(image, largest)} for image in images],
        "method": method,
        "candidates": list(candidates),
        "votes": votes,
    }
    return server.follow("/api/ask", request, on_step)


class ServerResult(Result):
    """A run whose pictures live on a server. It is for `ask --server` to print and save, not to correct."""

    def __init__(self, server: "Connection", reply: Mapping[str, Any]) -> None:
        self.server, self.id = server, reply["id"]
        self.trace = parse_trace(json.dumps(reply["trace"]), "The server's reply")
        declined = any(step.meaning.kind == "refusal" and step.error for step in self.trace.steps)
        kind = InputError if declined else VisprogError
        self.failure = kind(self.trace.error) if self.trace.status == "error" else None

    @cached_property
    def value(self) -> Any:
        """An Image or Images at full resolution, a plain value, a dict, or the records of the objects."""
        value = self.trace.value_of(self.trace.result)
        if isinstance(value, ImageValue | ImagesValue):
            return self.image or Images(tuple(self.images))
        if isinstance(value, RecordValue):
            return json_value(value)
        return value and (value.items if value.type == "objects" else value.value)

    @property
    def image(self) -> Image | None:
        made = self.trace.value_of(self.trace.picture or self.trace.result)
        return self.images[0] if isinstance(made, ImageValue) and self.images else None

    @cached_property
    def drafts(self) -> list[Image]:
        pictures = [self.trace.pictures[each.picture] for each in results(self.trace)]
        return [
            replace(self.server.image(self.id, n), name=p.name, slot=p.slot) for n, p in enumerate(pictures)
        ]

    def illustrate(self, heat_maps: bool = False) -> "ServerResult":
        trace = self.server.follow(f"/api/runs/{self.id}/illustrate", {"heat_maps": heat_maps}).trace
        # The server does not know that a doubt was accepted here.
        self.trace = trace.model_copy(update={"status": self.trace.status, "error": self.trace.error})
        return self


class Connection:
    def __init__(self, url: str) -> None:
        try:
            parts = urllib.parse.urlsplit(url if "://" in url else f"http://{url}")
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or parts.username:
            raise InputError("--server needs an address such as http://127.0.0.1:8000.")
        self.url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"
        token = os.environ.get(TOKEN_VARIABLE)
        self._headers = {"Authorization": f"Bearer {check_token(token)}"} if token else {}
        proxies = urllib.request.ProxyHandler({} if is_loopback(parts.hostname) else None)
        self._opener = urllib.request.build_opener(proxies, _NoRedirects)

    def fetch(self, path: str, body: bytes | None = None) -> bytes:
        return b"".join(self._lines(path, body, "application/octet-stream"))

    def upload(self, source: ImageSource | Image, largest: int) -> str:
        if isinstance(source, str | os.PathLike) and os.path.isfile(source) and os.access(source, os.R_OK):
            path = Path(source)
            name, size, read = path.name, path.stat().st_size, path.read_bytes
        else:  # for a path that cannot be read, the loader says why
            image = Image.open(source)
            data = source if isinstance(source, bytes) else image.encode()
            name, size, read = image.name, len(data), lambda: data
        if size > largest:
            raise InputError(
                f"{name} has {size:,} bytes, and the server takes up to {largest:,}. "
                "Scale it down, or start the server with a higher --max-upload-mb."
            )
        query = urllib.parse.urlencode({"name": name}, errors="replace")
        return json.loads(self.fetch(f"/api/images?{query}", read()))["id"]

    def image(self, run: str, index: int = 0) -> Image:
        """A run's image result. The loader would put a cut-out on white, so its opacity is read apart."""
        data = self.fetch(f"/api/runs/{run}/image?index={index}&anyway=true")
        picture = PIL.Image.open(io.BytesIO(data), formats=["PNG"])
        alpha = np.asarray(picture.getchannel("A")) if picture.mode == "RGBA" else None
        return replace(Image.open(picture.convert("RGB")), alpha=alpha)

    def follow(
        self,
        path: str,
        request: Mapping[str, Any],
        on_step: Callable[[StepRecord], None] | None = None,
    ) -> ServerResult:
        body = json.dumps({**request, "stream": True, "trace": True}).encode()
        for event in map(json.loads, self._lines(path, body, "application/json")):
            if event["event"] == "step" and on_step:
                on_step(StepRecord.model_validate(event["step"]))
            elif event["event"] == "error":
                raise _error(event["code"], event["error"])
            elif event["event"] == "result":
                return ServerResult(self, event["result"])
        raise BackendError(f"The server at {self.url} stopped before it answered. Start it again.")

    def _lines(self, path: str, body: bytes | None, kind: str) -> Iterable[bytes]:
        request = urllib.request.Request(self.url + path, body, self._headers | {"Content-Type": kind})
        stranger = f"{self.url} does not answer as a visprog server does ({{}}). Check the address."
        try:
            with self._opener.open(request, timeout=SILENCE) as reply:
                if SIGNATURE not in reply.headers:
                    raise BackendError(stranger.format(f"HTTP {reply.status}"))
                yield from reply
        except HTTPError as error:
            if SIGNATURE not in error.headers:
                raise BackendError(stranger.format(f"HTTP {error.code}")) from None
            raise _error(error.code, json.load(error)["error"]) from None
        except (OSError, http.client.HTTPException) as error:
            raise BackendError(
                f"No answer from the server at {self.url}: {getattr(error, 'reason', error)}. "
                "Start one with `visprog serve`, or leave out --server."
            ) from None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token to another address."""

    def redirect_request(self, *_: Any) -> None:
        return None


def _error(code: int, message: str) -> VisprogError:
    return BackendError(message) if code == 429 or code >= 500 else InputError(message)

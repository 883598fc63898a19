"""What every HTTP request must pass before the application sees it."""

import asyncio
import contextlib
import hmac
import json
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .access import SIGNATURE, TOKEN_VARIABLE, Refusal, is_loopback
from .worker import describe

_BODIES_AT_ONCE = 8  # of the largest size; smaller ones share the same room
_SMALL_BYTES = 2**16  # such a body never waits behind uploads
_ROOM_SECONDS = 50  # less than the client's patience
_STALL_SECONDS = 30
_LINGER_SECONDS = 2
_POLICY = "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_REPLY_HEADERS = {
    SIGNATURE: "1",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Checks Host, Origin and the token, bounds the body, and turns every error into JSON."""

    def __init__(self, app: ASGIApp, token: str | None, largest: int) -> None:
        self.app, self.token, self.largest = app, token, largest
        self.held = 0  # bytes, set aside for the bodies of the requests that are not yet answered
        self._freed = asyncio.Event()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        room, started, read = 0, False, False

        async def reply(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, headers = True, MutableHeaders(scope=message)
                inline = " 'unsafe-inline'" if scope["path"] == "/docs" else ""  # FastAPI writes that page
                headers.setdefault("Content-Security-Policy", f"default-src 'self'{inline}; {_POLICY}")
                for name, value in _REPLY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._admit(scope)
            room = await self._make_room(Headers(scope=scope))
            unread: list[Message] = [{"type": "http.request", "body": await self._read(receive)}]
            read = True

            async def replay() -> Message:
                return unread.pop() if unread else await receive()

            await self.app(scope, replay, reply)
        except Exception as error:
            if started:
                raise
            await _refuse(error, reply, None if read else receive)
        finally:
            self.held -= room
            self._freed.set()

    def _admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self.token:
            # Another site can point its own name at loopback, and so pass the check of Origin.
            if not is_loopback(_hostname(host)):
                raise Refusal(
                    403, f"The Host '{host}' is refused. Use 127.0.0.1 or localhost, or set a token."
                )
            if scope.get("client") and not is_loopback(scope["client"][0]):
                raise Refusal(403, f"Other machines are refused until the server has a {TOKEN_VARIABLE}.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Refusal(403, f"A page from the Origin '{origin}' may not use this server.")
        # The pages hold no data, and must load to ask for the token.
        if not scope["path"].startswith("/api/"):
            return
        if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise Refusal(403, "A page from another site may not use this server.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self.token.encode())
        ):
            raise Refusal(
                401,
                f"The token is {'wrong' if given else 'missing'}. Send 'Authorization: Bearer TOKEN' "
                f"with the server's token, or set {TOKEN_VARIABLE} for `visprog ask --server`.",
            )

    async def _make_room(self, headers: Headers) -> int:
        """Room for a whole body is set aside first: many half-read ones would each wait for the others."""
        size = self.largest if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        if size > self.largest:
            raise self._too_large()
        try:
            async with asyncio.timeout(_ROOM_SECONDS):
                while size > _SMALL_BYTES and self.held + size > _BODIES_AT_ONCE * self.largest:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise Refusal(429, "Too many large requests are waiting. Try again in a few seconds.") from None
        self.held += size
        return size

    def _too_large(self) -> Refusal:
        return Refusal(
            413,
            f"The request is over the limit of {self.largest:,} bytes. "
            "Scale the image down. To take larger ones, start the server with a higher --max-upload-mb.",
        )

    async def _read(self, receive: Receive) -> bytes:
        """A chunked body declares no length, so the bytes are counted as they come."""
        body = bytearray()
        while True:
            try:
                message = await asyncio.wait_for(receive(), _STALL_SECONDS)
            except TimeoutError:
                raise Refusal(408, f"No data came for {_STALL_SECONDS} seconds. Send it again.") from None
            if message["type"] == "http.disconnect":
                raise Refusal(400, "The connection closed before the request's end.")
            body += message.get("body", b"")
            if len(body) > self.largest:
                raise self._too_large()
            if not message.get("more_body"):
                return bytes(body)


def _hostname(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


async def _refuse(error: Exception, send: Send, unread: Receive | None) -> None:
    problem = describe(error)
    content = json.dumps(problem).encode()
    headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
    headers |= {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}}.get(problem["code"], {})
    await send({"type": "http.response.start", "status": problem["code"], "headers": Headers(headers).raw})
    await send({"type": "http.response.body", "body": content, "more_body": True})
    # A client that is still sending would see a broken pipe, not the reply, if the socket closed now.
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while unread and (await unread()).get("more_body"):
                pass
    await send({"type": "http.response.body"})

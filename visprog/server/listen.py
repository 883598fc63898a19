"""The listening socket, and the loop that serves on it."""

import asyncio
import socket

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..errors import InputError, describe_os_error
from .access import check_exposure

_IDLE_SECONDS = 30.0


class _Protocol(H11Protocol):
    """uvicorn closes a silent connection only after a reply. This does so before the first one too."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._close_when_idle()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)  # which stops the timer
        self._close_when_idle()

    def _close_when_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.timeout_keep_alive_task = self.loop.call_later(_IDLE_SECONDS, self.transport.close)


def open_socket(host: str, port: int, token: str | None) -> socket.socket:
    """Port 0 takes any free one."""
    check_exposure(host, token)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = describe_os_error(error).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from error
    # asyncio does this only for its own sockets. Without it, each reply's body waits about 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: ASGIApp) -> uvicorn.Server:
    """Start it with `.run([listener])`."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,  # the guard must see the real peer, not what a header claims
        http=_Protocol,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)

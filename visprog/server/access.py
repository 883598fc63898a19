"""Who may use a server, and which folders it may read."""

import ipaddress
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError

TOKEN_VARIABLE = "VISPROG_TOKEN"
SIGNATURE = "Visprog-Api"  # a header on every reply, by which the client knows a visprog server
_SHORTEST_TOKEN = 16
_MAKE_ONE = f'export {TOKEN_VARIABLE}=$(python -c "import secrets; print(secrets.token_urlsafe())")'


class Refusal(InputError):
    """A request that is refused with a status code other than 400."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def is_loopback(host: str | None) -> bool:
    """Judged by its spelling alone: a name that resolves to loopback now can point elsewhere later."""
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return (host or "").lower() == "localhost"


def check_token(token: str) -> str:
    if len(token) < _SHORTEST_TOKEN or not all("!" <= character <= "~" for character in token):
        raise InputError(
            f"The token must be at least {_SHORTEST_TOKEN} ASCII characters, with no spaces. "
            f"To make one: {_MAKE_ONE}"
        )
    return token


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen where other machines can connect, unless they must show a token."""
    if token:
        check_token(token)
    elif not is_loopback(host):
        raise InputError(f"Other machines can reach '{host}', so it needs a token. Run first: {_MAKE_ONE}")


class Folders:
    def __init__(self, roots: Iterable[str | Path] = ()) -> None:
        self.roots = list(dict.fromkeys(Path(os.path.realpath(os.path.expanduser(root))) for root in roots))
        for root in self.roots:
            if not os.path.isdir(root):
                raise InputError(f"{root} is not a folder. Give --folder one that exists.")

    def holds(self, path: str | Path) -> bool:
        """Whether `path`, with its symbolic links followed, lies in one of the folders."""
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(root) for root in self.roots)

    def resolve(self, path: str | Path) -> Path:
        """The real path of what a request names. A relative path is looked for in each folder.

        Outside the folders, the refusal is the same whether or not the file exists.
        """
        text = os.fspath(path)
        if re.match(r"[a-z][a-z0-9+.-]+://", text, re.IGNORECASE):
            raise InputError("The server fetches no URL. Send the image itself, or a path in its folders.")
        try:
            inside = [root / text for root in self.roots if self.holds(root / text)]
        except ValueError:
            raise InputError(f"{text[:200]!r} is not a valid path.") from None
        if not inside:
            raise Refusal(
                403, f"{text[:500]} is outside the server's folders. Start the server with --folder for it."
            )
        for candidate in inside:
            if os.path.exists(candidate):
                return Path(os.path.realpath(candidate))
        raise Refusal(404, f"There is no {text[:500]} in the server's folders. Check the path.")

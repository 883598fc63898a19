"""Names for code and files by their content.

Code is named when it is declared, not when it runs: by then its file may have been edited.
"""

import functools
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path

_LARGEST_READ = 32 * 1024**2  # a larger file goes by its size and time
_CODE_AND_DATA = (".py", ".toml", ".json", ".txt", ".safetensors")


def digest_path(path: str | Path, suffixes: tuple[str, ...] = ("",)) -> str | None:
    """A hash of a file, or of all the files in a folder and below. None if it cannot be read."""
    root, digest = Path(os.path.expanduser(path)), hashlib.sha256()
    try:
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            name = file.relative_to(root).as_posix()
            if file == root or (name.endswith(suffixes) and "/." not in f"/{name}" and file.is_file()):
                stat = file.stat()
                large = stat.st_size > _LARGEST_READ or not file.is_file()  # a pipe can be read only once
                digest.update(repr((name, stat.st_size, large and stat.st_mtime_ns)).encode())
                if not large:
                    with file.open("rb") as stream:
                        hashlib.file_digest(stream, lambda: digest)
    except (OSError, ValueError):
        return None
    return digest.hexdigest()[:16]


def file_digest(code: object) -> str | None:
    """A hash of the file that defines a function or class; None if there is none, as in a notebook."""
    file = getattr(sys.modules.get(getattr(code, "__module__", "")), "__file__", None)
    return digest_path(file) if file else None


def source_digest(function: Callable[..., object]) -> str | None:
    """A hash of a function's file and of its whole package, since a module calls its neighbours.

    None for a function with no file, or that closes over variables: its source does not tell all.
    """
    own = None if getattr(function, "__closure__", None) else file_digest(function)
    return own and own + package_digest(function.__module__.partition(".")[0])


@functools.cache
def package_digest(name: str) -> str:
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    return (file.name == "__init__.py" and digest_path(file.parent, _CODE_AND_DATA)) or ""

"""The two functions that most Python users need."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from .engine import Engine, Result
from .settings import Settings
from .storage import read_text
from .values import Image, ImageSource, Scene

_lock = threading.Lock()
_last: tuple[object, Engine] | None = None


def ask(
    question: str,
    *images: ImageSource | Image,
    method: str = "program",
    candidates: Sequence[str] = (),
    votes: int = 1,
    scene: Scene | None = None,
    after: Result | None = None,
    **settings: Any,
) -> Result:
    """Answer a question about one image or several. `settings` are those of `Settings.load`."""
    engine = cast(Engine, after.engine) if after and not settings else _engine(settings)
    return engine.ask(
        question, *images, method=method, candidates=candidates, votes=votes, scene=scene, after=after
    )


def run(
    program: str | Path, *images: ImageSource | Image, scene: Scene | None = None, **settings: Any
) -> Result:
    """Run a program, given as its text or as the Path of its file."""
    text = read_text(program, "program") if isinstance(program, Path) else program
    return _engine(settings).run(text, *images, scene=scene)


def _engine(given: dict[str, Any]) -> Engine:
    """The last engine, with its loaded models, while the settings and the files they name are the same."""
    global _last
    settings = Settings.load(**given)
    files = [
        Path(name)
        for name in (*settings.plugins, *settings.examples, *settings.concepts, settings.domain or "")
    ]
    endpoint = [os.environ.get(name) for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL")]
    state = (settings, endpoint, [path.stat().st_mtime_ns for path in files if path.is_file()])
    with _lock:
        if _last is None or _last[0] != state:
            _last = (state, Engine(settings))
        return _last[1]

"""The facts that `doctor` shows. Gathering them loads no model and uses no network."""

import importlib.metadata
import importlib.util
import os
import platform
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..engine import Engine
from ..registry import ROLES
from ..runtime.models.choices import Choice
from .stored import find_stored, size_of

_FOR_DEVELOPERS = ("dev", "test")


def examine(engine: Engine, failures: Sequence[str] = ()) -> dict[str, Any]:
    registry, choices = engine.registry, engine.models.choices
    _ = engine.library.plugins  # reading them warns of any example that is invalid
    problems = [*registry.problems, *failures]
    for role, choice in choices.items():
        if not choice.backend.installed and not choice.backend.default:  # a default one is just an extra
            problems.append(engine.models.unavailable[role])
    return {
        "version": importlib.metadata.version("visprog"),
        "python": platform.python_version(),
        "device": _device(engine.settings.device, problems),
        "roles": [_role(role, choices.get(role)) for role in ROLES],
        "extras": _extras(),
        "plugins": [{"origin": name, "modules": n} for name, n in Counter(registry.origins.values()).items()],
        "cache": _cache(engine.settings.cache_dir, problems),
        "stored": [
            {"kind": each.kind, "name": each.name, "bytes": each.size} for each in find_stored(engine)
        ],
        "planning_role": engine.models.planning_role,
        "problems": problems,
    }


def _device(wanted: str, problems: list[str]) -> dict[str, Any]:
    present, version = {"cpu": f"{platform.machine()}, {os.cpu_count()} cores"}, None
    try:
        if wanted in ("cuda", "mps") or importlib.util.find_spec("torch"):  # the default models do without it
            import torch

            version = str(torch.__version__)
            if torch.backends.mps.is_available():
                present["mps"] = "Apple GPU"
            if torch.cuda.is_available():
                present["cuda"] = torch.cuda.get_device_name()
    except (ImportError, OSError) as error:
        problems.append(f'torch does not import ({error}). In the checkout, run: pip install ".[torch]"')
    kind = list(present)[-1] if wanted == "auto" else wanted
    if kind not in present:
        problems.append(f"torch cannot use the device '{kind}' here. Use --device auto or cpu.")
    return {"type": kind, "name": present.get(kind, "not available"), "torch": version}


def _role(role: str, choice: Choice | None) -> dict[str, Any]:
    facts = dict.fromkeys(("backend", "model", "downloaded", "bytes", "licence"))
    if choice is None:
        return {"role": role, **facts, "state": "not configured"}
    backend, model = choice.backend, choice.config.model
    size = backend.store.size(model) if backend.store else size_of(Path(model)) if model else None
    if not backend.installed:
        state = f"needs {backend.package}"
    elif backend.remote:
        state = f"at {choice.host}"
    elif backend.store:
        state = "not downloaded" if size is None else "downloaded"
    else:
        state = "installed"
    return {
        "role": role,
        "backend": backend.name,
        "model": model or None,
        "downloaded": size is not None if backend.store else None,
        "bytes": size,
        # A back end knows the licence of its default model alone.
        "licence": (backend.licence or None) if model == backend.model else "see the model",
        "state": state,
    }


def _extras() -> list[dict[str, Any]]:
    from packaging.requirements import Requirement

    metadata = importlib.metadata.metadata("visprog")
    requirements = [Requirement(text) for text in metadata.get_all("Requires-Dist") or ()]
    extras = []
    for extra in sorted(set(metadata.get_all("Provides-Extra") or ()) - set(_FOR_DEVELOPERS)):
        needed = [
            each.name for each in requirements if each.marker and each.marker.evaluate({"extra": extra})
        ]
        if not needed:
            continue
        installed = all(any(importlib.metadata.distributions(name=name)) for name in needed)
        extras.append(
            {
                "name": extra,
                "installed": installed,
                "install": None if installed else f'pip install ".[{extra}]"',
            }
        )
    return extras


def _cache(folder: Path, problems: list[str]) -> dict[str, Any]:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))
    writable = existing.is_dir() and os.access(existing, os.W_OK)
    if not writable:
        problems.append(f"The cache {folder} cannot be written. Set VISPROG_CACHE_DIR to a folder that can.")
    parts = {part.name: size_of(part) or 0 for part in sorted(folder.glob("*")) if part.is_dir()}
    return {"folder": str(folder), "writable": writable, "bytes": sum(parts.values()), "parts": parts}

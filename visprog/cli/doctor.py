"""`doctor`: what this installation has and lacks, and fetching the rest."""

import importlib.metadata
import importlib.util
import os
import platform
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from packaging.requirements import Requirement

from ..engine import Engine
from ..errors import BackendError, VisprogError
from ..registry import ROLES
from ..runtime.choices import Choice
from ..settings import Settings
from ..values import Image
from .options import SHARED, AsJson, with_some_settings
from .stored import clear, find_stored, size_of
from .terminal import diverting_prints, log, show, show_json, table

_CLEARING = "To delete one, or a kind: visprog doctor --clear NAME"

_FOR_DEVELOPERS = ("dev", "test")


@with_some_settings(*(name for name in SHARED if name not in ("min_confidence", "no_cache", "step_timeout")))
def doctor(
    settings: Settings,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download and convert every role's model, for offline use.")
    ] = False,
    to_clear: Annotated[
        list[str] | None,
        typer.Option(
            "--clear", metavar="WHAT", help="Delete a stored item, a kind of them, or: cache. Repeatable."
        ),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop from the index the photos whose files are gone.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the device, each role's model, what is stored and what is missing."""
    with diverting_prints():
        engine = Engine(settings)
        if to_clear:
            log.info("Freed %s.", _size(clear(engine, to_clear)))
        if prune:
            log.info("Photos dropped from the index: %s.", f"{engine.models.index.prune():,}")
        failures = _fetch(engine) if fetch else []
        health = _examine(engine, failures)
    if as_json:
        show_json(health)
    else:
        show(_text(health))
    if failures:
        raise typer.Exit(BackendError.exit_code)


def _fetch(engine: Engine) -> list[str]:
    """Load each local model once, which converts it. One that fails does not stop the rest."""
    failures = []
    for role, choice in engine.models.choices.items():
        if choice.backend.remote or (choice.backend.default and not choice.backend.installed):
            continue
        try:
            if choice.backend.store:
                choice.backend.store.fetch(choice.config.model)
            loaded = engine.models.backend(role)
            if role == engine.models.planning_role:
                engine.prepare()
            if role == "matcher":  # its two halves convert apart, each on first use
                loaded.embed_texts(["a photo"])
                loaded.embed_images([Image(np.zeros((32, 32, 3), np.uint8))])
            if role == "open_detector":
                loaded.look([Image(np.zeros((32, 32, 3), np.uint8))])
        except VisprogError as error:
            log.error("Error: %s", error)
            failures.append(f"{role}: {error}")
        loaded = None
        engine.models.loaded.pop(role, None)  # together they may not fit in memory
    return failures


def _text(health: dict[str, Any]) -> str:
    device, cache = health["device"], health["cache"]
    header = ("Role", "Back end", "Model", "State", "Size", "Licence")
    roles = [
        (r["role"], r["backend"], r["model"], r["state"], _size(r["bytes"]), r["licence"])
        for r in health["roles"]
    ]
    extras = [
        (e["name"], "installed" if e["installed"] else "missing", e["install"]) for e in health["extras"]
    ]
    plugins = [(p["origin"], f"{p['modules']} module{'s' * (p['modules'] != 1)}") for p in health["plugins"]]
    stored = [(each["name"], each["kind"], _size(each["bytes"])) for each in health["stored"]]
    sections = [
        f"visprog {health['version']}, Python {health['python']}, torch {device['torch'] or 'absent'}\n"
        f"Device: {device['type']} ({device['name']})\n"
        f"Cache:  {cache['folder']} ({_size(cache['bytes'])})\n"
        f"Programs are written by the {health['planning_role']}.",
        table(header, roles),
        f"{table(('Stored', 'Kind', 'Size'), stored)}\n{_CLEARING}" if stored else "Nothing is stored.",
        table(("Extra", "State", "To install, in the checkout"), extras),
        table(("Plug-in", "Gives"), plugins),
        "\n".join(f"Problem: {problem}" for problem in health["problems"]) or "No problems found.",
    ]
    if any(role["downloaded"] is False for role in health["roles"]):
        sections.append("A model downloads on first use. To fetch them all now, run: visprog doctor --fetch")
    return "\n\n".join(sections)


def _size(size: int | None) -> str:
    if size is None:
        return ""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _examine(engine: Engine, failures: Sequence[str]) -> dict[str, Any]:
    """The facts to show. Gathering them loads no model and uses no network."""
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
    metadata = importlib.metadata.metadata("visprog")
    requirements = [Requirement(text) for text in metadata.get_all("Requires-Dist") or ()]
    extras = []
    for extra in sorted(set(metadata.get_all("Provides-Extra") or ()) - set(_FOR_DEVELOPERS)):
        needed = [
            each.name for each in requirements if each.marker and each.marker.evaluate({"extra": extra})
        ]
        installed = all(any(importlib.metadata.distributions(name=name)) for name in needed)
        command = None if installed else f'pip install ".[{extra}]"'
        extras.append({"name": extra, "installed": installed, "install": command})
    return extras


def _cache(folder: Path, problems: list[str]) -> dict[str, Any]:
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if os.path.exists(path))
    writable = existing.is_dir() and os.access(existing, os.W_OK)
    if not writable:
        problems.append(f"The cache {folder} cannot be written. Set VISPROG_CACHE_DIR to a folder that can.")
    parts = {part.name: size_of(part) or 0 for part in sorted(folder.glob("*")) if part.is_dir()}
    return {"folder": str(folder), "writable": writable, "bytes": sum(parts.values()), "parts": parts}

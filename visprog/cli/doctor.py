"""`doctor`: what this installation has and lacks, and fetching the rest."""

from typing import Annotated, Any

import numpy as np
import typer

from ..engine import Engine
from ..errors import BackendError, VisprogError
from ..settings import Settings
from ..values import Image
from .health import examine
from .options import SHARED, AsJson, with_some_settings
from .stored import clear
from .terminal import diverting_prints, log, show, show_json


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
        health = examine(engine, failures)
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
        _table([header, *roles]),
        _table([("Stored", "Kind", "Size"), *stored])
        + "\nTo delete one, or a kind: visprog doctor --clear NAME"
        if stored
        else "Nothing is stored.",
        _table([("Extra", "State", "To install, in the checkout"), *extras]),
        _table([("Plug-in", "Gives"), *plugins]),
        "\n".join(f"Problem: {problem}" for problem in health["problems"]) or "No problems found.",
    ]
    if any(role["downloaded"] is False for role in health["roles"]):
        sections.append("A model downloads on first use. To fetch them all now, run: visprog doctor --fetch")
    return "\n\n".join(sections)


def _table(rows: list[Any]) -> str:
    """Plain columns, so that a model's name is never wrapped or cut."""
    cells = [[cell or "" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _size(size: int | None) -> str:
    if size is None:
        return ""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"

"""`modules`: the list of modules, for the terminal, for programs and as the reference page."""

import inspect
import sys
from collections import defaultdict
from typing import Annotated, Any

import typer

from ..errors import InputError, choices_hint
from ..language import REQUIRED
from ..registry import Module, Registry
from ..registry.registry import BUILT_IN
from ..settings import Settings
from .options import AsJson, with_some_settings
from .terminal import diverting_prints, show, show_json

_PREFACE = """\
# Modules

Every built-in module, by family. `visprog modules NAME` gives one's method and limits, and
`visprog modules --markdown` writes this page.

An `object` parameter takes a set of objects, from which `the` picks one. `image = image` defaults to the
program's input. A module marked † is not offered to the planner, but any program can call it."""


@with_some_settings("plugins", "quiet")
def modules(
    settings: Settings,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Describe one in full.")] = None,
    as_json: AsJson = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the reference page of the built-in modules.")
    ] = False,
) -> None:
    """List the modules that a program can call."""
    if markdown and (name or as_json):
        raise InputError("--markdown prints the whole reference page. Leave out the name and --json.")
    with diverting_prints():
        registry = Registry.load(settings.plugins)
    if name and name not in registry.modules:
        raise InputError(f"There is no module '{name}'. {choices_hint(name, registry.modules)}")
    if markdown:
        show(_reference(registry))
    elif as_json:
        show_json(
            [_record(registry, each) for each in registry.modules.values() if name in (None, each.name)]
        )
    elif name:
        module = registry.modules[name]
        examples = [f"{question}\n    {program}" for question, program in module.examples.items()]
        show("\n\n".join([str(module.signature), module.doc, *examples, f"From: {registry.origins[name]}"]))
    else:
        for family, members in _families(registry).items():
            entries = (f"  {each.signature}\n      {each.signature.summary}" for each in members)
            show("\n".join([f"{family}:", *entries, ""]))


def _family(registry: Registry, module: Module) -> str:
    """A built-in module's file or folder, or else its plug-in."""
    origin = registry.origins[module.name]
    return module.function.__module__.split(".")[1] if origin == BUILT_IN else origin


def _families(registry: Registry) -> dict[str, list[Module]]:
    families = defaultdict(list)
    for module in registry.modules.values():
        families[_family(registry, module)].append(module)

    def order(family: str) -> tuple[bool, bool, str]:
        first = families[family][0]
        return registry.origins[first.name] != BUILT_IN, first.name.isupper(), family

    return {family: families[family] for family in sorted(families, key=order)}


def _record(registry: Registry, module: Module) -> dict[str, Any]:
    signature = module.signature
    return {
        "name": module.name,
        "signature": str(signature),
        "parameters": [
            {"name": each.name, "type": each.kind, "required": each.default is REQUIRED}
            for each in signature.parameters
        ],
        "returns": signature.returns or "any",
        "summary": signature.summary,
        "description": module.doc,
        "family": _family(registry, module),
        "origin": registry.origins[module.name],
        "planned": module.planned,
        "examples": dict(module.examples),
    }


def _reference(registry: Registry) -> str:
    parts = [_PREFACE]
    for family, members in _families(registry).items():
        if registry.origins[members[0].name] != BUILT_IN:
            continue
        package = members[0].function.__module__.partition(".")[0]
        about = (inspect.getdoc(sys.modules[f"{package}.{family}"]) or "").split("\n\n")[0]
        rows = [
            f"| `{_cell(str(each.signature))}`{'' if each.planned else ' †'} "
            f"| {_cell(each.signature.summary)} |"
            for each in members
        ]
        table = "\n".join(["| Module | Meaning |", "| --- | --- |", *rows])
        parts += [f"## {family.replace('_', ' ').capitalize()}", about, table]
    return "\n\n".join(parts)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")

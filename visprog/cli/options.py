"""The flags that several commands share."""

import functools
import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import typer

from ..errors import InputError
from ..settings import Settings, parse_option
from ..values import Zone
from .terminal import log

Command = Callable[..., None]

EXTENDING, MODELS, RUNNING = "Extending", "Models", "Running"


def option(panel: str, text: str, metavar: str | None = None, *names: str, **limits: Any) -> Any:
    """A flag in one panel of --help. With no `names`, it is named after its parameter."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, **limits)


def _flag(panel: str, name: str, kind: Any, metavar: str | None, text: str) -> Any:
    return Annotated[kind, option(panel, text, metavar, name)]


_ONE, _MANY, _NUMBER = str | None, list[str] | None, float | None
_FLAGS = {
    "plugins": _flag(EXTENDING, "--plugin", _MANY, "FILE.py", "Load a plug-in file. Repeatable."),
    "domain": _flag(EXTENDING, "--domain", _ONE, "NAME_OR_FILE", "A kind of picture: clevr, or a TOML file."),
    "concepts": _flag(EXTENDING, "--concepts", _MANY, "FILE", "What `visprog teach` wrote. Repeatable."),
    "examples": _flag(EXTENDING, "--examples", _MANY, "FILE", "More examples for the planner. Repeatable."),
    "llm": _flag(MODELS, "--llm", _ONE, "MODEL", "The language model: local, openai, or an endpoint's."),
    "llm_url": _flag(MODELS, "--llm-url", _ONE, "URL", "An OpenAI-compatible endpoint."),
    "llm_timeout": _flag(MODELS, "--llm-timeout", _NUMBER, "SECONDS", "How long to wait for the endpoint."),
    "models": _flag(MODELS, "--model", _MANY, "ROLE=SPEC", "A role's BACKEND, MODEL or BACKEND:MODEL."),
    "options": _flag(MODELS, "--set", _MANY, "ROLE.OPTION=VALUE", "An option of a role's back end."),
    "profile": _flag(MODELS, "--profile", _ONE, "NAME", "A set of models, such as gpu."),
    "device": _flag(MODELS, "--device", _ONE, "DEVICE", "auto, cpu, cuda or mps."),
    "precision": _flag(MODELS, "--precision", _ONE, "KIND", "auto, or fp32 for the slow reference."),
    "zones": _flag(RUNNING, "--zone", _MANY, "NAME=X,Y,X,Y,...", "A line or polygon, in fractions."),
    "effort": _flag(RUNNING, "--effort", _ONE, "LEVEL", "fast, normal or thorough: how hard to look."),
    "min_confidence": _flag(RUNNING, "--min-confidence", _NUMBER, "P", "Below this, the status is unsure."),
    "step_timeout": _flag(RUNNING, "--step-timeout", _NUMBER, "SECONDS", "Fail a step that takes longer."),
    "no_cache": _flag(RUNNING, "--no-cache", bool, None, "Use no stored plans or step results."),
    "quiet": _flag(RUNNING, "--quiet", bool, None, "Print only the result, warnings and errors."),
}
SHARED = tuple(_FLAGS)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _settings(**flags: Any) -> Settings:
    if flags.pop("quiet", False):
        log.setLevel(logging.WARNING)
    if flags.pop("no_cache", False):
        flags["cache"] = False
    models = dict(_pairs(flags.pop("models", None), "--model", "ROLE=SPEC", "vqa=blip"))
    options: dict[str, dict[str, Any]] = {}
    form, example = "ROLE.OPTION=VALUE", "detector.size=640"
    for key, value in _pairs(flags.pop("options", None), "--set", form, example):
        role, _, option = key.partition(".")
        if not option:
            raise InputError(f"--set takes {form}, as in --set {example}; '{key}' names no option.")
        options.setdefault(role.lower(), {})[option] = parse_option(value)
    drawn = _pairs(flags.pop("zones", None), "--zone", "NAME=X,Y,X,Y[,X,Y...]", "gate=0.5,0,0.5,1")
    zones = {name: Zone.checked(name, points.split(",")).points for name, points in drawn}
    return Settings.load(models=models, zones=zones, options=options, **flags)


def _pairs(items: list[str] | None, flag: str, form: str, example: str) -> Iterable[tuple[str, str]]:
    for item in items or ():
        key, _, value = item.partition("=")
        if not key.strip() or not value.strip():
            raise InputError(f"{flag} takes {form}, as in {flag} {example}, not '{item}'.")
        yield key.strip(), value.strip()


def with_flags(
    bundle: str, flags: Mapping[str, Any], make: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Give a command these flags. Its parameter `bundle` gets what `make` makes of their values."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            made = make(**{name: arguments.pop(name) for name in flags})
            command(**arguments, **{bundle: made})

        keyword = inspect.Parameter.KEYWORD_ONLY
        own = inspect.signature(command).parameters.values()
        parameters = [each.replace(kind=keyword) for each in own if each.name != bundle]
        for name, annotation in flags.items():
            default = False if annotation.__origin__ is bool else None
            parameters.append(inspect.Parameter(name, keyword, default=default, annotation=annotation))
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate


def with_some_settings(*names: str) -> Callable[[Command], Command]:
    """Like `with_settings`, for a command to which only the flags in `names` apply."""
    names += ("concepts",) * ("domain" in names)
    return with_flags("settings", {name: _FLAGS[name] for name in names}, _settings)


# Adds every shared flag to a command, and passes it `settings: Settings` in their place.
with_settings = with_some_settings(*SHARED)

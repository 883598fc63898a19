"""Settings: arguments and flags first, then VISPROG_* variables, then visprog.toml."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from .errors import InputError, choices_hint
from .storage import read_text

CONFIG_NAME = "visprog.toml"
CONFIG_FORMAT = 1

# What pasting from a chat or a web page leaves behind, which TOML's own message does not name.
_PASTED = {
    "```": "Remove the code fences (```).",
    "[\u00a0\u202f\u3000]": "It has a no-break or wide space. Type that line's spaces again.",
}


@dataclass(frozen=True)
class Settings:
    models: Mapping[str, str] = field(default_factory=dict)  # by role: BACKEND, MODEL or BACKEND:MODEL
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # for each role's back end
    llm_url: str | None = field(default=None, repr=False)  # it can hold a password
    llm_timeout: float = 60.0
    device: str = "auto"
    precision: str = "auto"
    profile: str | None = None
    cache: bool = True  # whether plans and results are stored and reused
    cache_dir: Path = field(default_factory=lambda: platformdirs.user_cache_path("visprog"))
    cache_size_mb: float = 2000
    plugins: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    domain: str | None = None
    min_confidence: float = 0.0
    effort: str = "normal"  # fast, normal or thorough
    concepts: tuple[str, ...] = ()  # files that `visprog teach` wrote

    @classmethod
    def load(cls, **given: Any) -> "Settings":
        """Settings from every source. `llm="..."` is short for `models={"llm": "..."}`; None is unset."""
        merged: dict[str, Any] = {"models": {}, "options": {}}
        arguments = {name: value for name, value in given.items() if value not in (None, (), [])}
        for origin, layer in (_from_file(), ("the environment", _from_environment()), ("", arguments)):
            where = f" in {origin}" if origin else ""
            for name, value in layer.items():
                if name not in _READERS:
                    raise InputError(f"There is no setting '{name}'{where}. {choices_hint(name, _READERS)}")
                try:
                    value = _READERS[name](value)
                except (ValueError, TypeError) as error:
                    stop = "" if str(error).endswith(("?", ".")) else "."
                    raise InputError(f"The setting {name}{where} must be {error}{stop}") from None
                if name in ("llm", "models"):
                    merged["models"] |= {"llm": value} if name == "llm" else value
                elif name == "options":
                    for role, options in value.items():
                        merged["options"][role] = merged["options"].get(role, {}) | options
                else:
                    merged[name] = value
        return cls(**merged)


def parse_option(text: str) -> Any:
    """An option's value from the command line: a number or a truth value if it spells one, else text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def read_toml(path: str | Path, kind: str, newest: int) -> dict[str, Any]:
    """A versioned TOML file, with its top-level names in lower case."""
    text = read_text(path, kind)
    try:
        data = {name.lower(): value for name, value in tomllib.loads(text).items()}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hints = (hint for sign, hint in _PASTED.items() if re.search(sign, text))
        hint = next(hints, 'Text goes in straight quotes, as in name = "value".')
        raise InputError(f"The {kind} {path} is not valid TOML: {error}. {hint}") from None
    version = data.pop("format", newest)
    if not isinstance(version, int) or version < 1:
        raise InputError(f"The {kind} {path} has format {version!r}. Write format = {newest}.")
    if version > newest:
        raise InputError(
            f"The {kind} {path} has format {version}; this visprog reads up to {newest}. Upgrade it."
        )
    return data


def _from_file() -> tuple[str, dict[str, Any]]:
    named = os.environ.get("VISPROG_CONFIG")
    usual = (Path(CONFIG_NAME), platformdirs.user_config_path("visprog") / CONFIG_NAME)
    path = Path(named) if named else next((path for path in usual if os.path.isfile(path)), None)
    if path is None:
        return "", {}
    layer = {k.replace("-", "_"): v for k, v in read_toml(path, "configuration", CONFIG_FORMAT).items()}
    for name in ("plugins", "examples", "concepts", "cache_dir", "domain"):  # paths are relative to the file
        value = layer.get(name)
        if isinstance(value, list):
            layer[name] = [path.parent / Path(str(item)).expanduser() for item in value]
        elif isinstance(value, str) and (name != "domain" or value.endswith(".toml")):
            layer[name] = path.parent / Path(value).expanduser()
    return str(path), layer


def _from_environment() -> dict[str, Any]:
    variables = {k[8:].lower(): v for k, v in os.environ.items() if k.startswith("VISPROG_") and v}
    layer: dict[str, Any] = {
        k: v for k, v in variables.items() if k in _READERS.keys() - {"models", "options"}
    }
    for name in layer.keys() & {"plugins", "examples", "concepts"}:
        layer[name] = layer[name].split(os.pathsep)
    return layer | {"models": {role: variables[role] for role in ROLE_NAMES if role in variables}}


def _text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"text, not {value!r}")
    return str(value).strip()


def _number(low: float, high: float) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        try:
            if low <= float(value) <= high:
                return float(value)
        except (ValueError, TypeError, OverflowError):
            pass
        raise ValueError(f"a number from {low:g} to {high:g}, not {value!r}")

    return read


def _one_of(*choices: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if str(value).strip().lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}, not {value!r}")
        return str(value).strip().lower()

    return read


def _switch(value: Any) -> bool:
    return _one_of("true", "false", "1", "0", "yes", "no", "on", "off")(value) in ("true", "1", "yes", "on")


def _paths(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, value if isinstance(value, list | tuple) else [value]))


def _table(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"a table, not {value!r}")
    return {str(name).lower(): item for name, item in value.items()}


def by_role(read: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def read_all(value: Any) -> dict[str, Any]:
        return {role: read(item) for role, item in _table(value).items()}

    return read_all


ROLE_NAMES = (
    "llm",
    "planner",
    "detector",
    "segmenter",
    "matcher",
    "vqa",
    "vlm",
    "features",
    "entailment",
    "depth",
    "faces",
    "inpainter",
    "ocr",
)
read_models = by_role(_text)
read_options = by_role(_table)
_READERS: dict[str, Callable[[Any], Any]] = {
    "models": read_models,
    "options": read_options,
    "llm": _text,
    "llm_url": _text,
    "llm_timeout": _number(0.01, 86400),
    "device": _one_of("auto", "cpu", "cuda", "mps"),
    "precision": _one_of("auto", "fp32"),
    "profile": _text,
    "cache": _switch,
    "cache_dir": lambda value: Path(_text(value)).expanduser(),
    "cache_size_mb": _number(1, 1e9),
    "plugins": _paths,
    "examples": _paths,
    "domain": _text,
    "min_confidence": _number(0, 1),
    "effort": _one_of("fast", "normal", "thorough"),
    "concepts": _paths,
}

"""Settings: arguments and flags first, then VISPROG_* variables, then visprog.toml."""

import logging
import os
import re
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, TypeAdapter, ValidationError

from .consent import approved, config_folder
from .errors import InputError, choices_hint
from .storage import read_text

log = logging.getLogger("visprog")

CONFIG_NAME = "visprog.toml"
CONFIG_FORMAT = 1

# What pasting from a chat or a web page leaves behind, which TOML's own message does not name.
_PASTED = {
    "```": "Remove the code fences (```).",
    "[\u00a0\u202f\u3000]": "It has a no-break or wide space. Type that line's spaces again.",
}


# Each has a variable, such as VISPROG_VQA. A plug-in's role has none: plug-ins load after the settings.
ROLE_NAMES = (
    "llm planner detector open_detector segmenter matcher vqa vlm "
    "features entailment depth faces inpainter ocr"
)
_FILE_LISTS = ("plugins", "examples", "concepts")
_TABLES = {"models", "options", "zones"}

# A file that came with someone else's photos must not run code, send data out, or plant stored results.
_GUARDED = ("plugins", "llm_url", "cache_dir", "download_limit_mb")

# The text that ends each annotation is what an error says that the value must be.
_AnyCase = BeforeValidator(lambda value: str(value).strip().lower())
_Name = Annotated[str, StringConstraints(to_lower=True)]
_Text = Annotated[str, BeforeValidator(lambda v: str(v).strip() if isinstance(v, str | os.PathLike) else v)]
_Files = Annotated[
    tuple[_Text, ...],
    BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v]),
    "text, or a list of it",
]


@dataclass(frozen=True)
class Settings:
    """`models` gives a role BACKEND, MODEL or BACKEND:MODEL, and `options` go to each role's back end."""

    models: Annotated[Mapping[_Name, _Text], "a table of text"] = field(default_factory=dict)
    options: Annotated[Mapping[_Name, Mapping[_Name, Any]], "a table of tables"] = field(default_factory=dict)
    llm_url: Annotated[_Text | None, "text"] = field(default=None, repr=False)  # it can hold a password
    llm_timeout: Annotated[float, Field(ge=0.01, le=86400), "a number from 0.01 to 86400"] = 60.0
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], _AnyCase, "one of auto, cpu, cuda, mps"] = "auto"
    precision: Annotated[Literal["auto", "fp32"], _AnyCase, "one of auto, fp32"] = "auto"
    profile: Annotated[_Text | None, "text"] = None
    cache: Annotated[bool, _AnyCase, "true or false"] = True  # whether plans and results are stored
    cache_dir: Annotated[Path, AfterValidator(Path.expanduser), "a path"] = field(
        default_factory=lambda: platformdirs.user_cache_path("visprog")
    )
    cache_size_mb: Annotated[float, Field(ge=1, le=1e9), "a number from 1 to 1e+09"] = 2000
    # A larger model downloads only if the person named it or agrees.
    download_limit_mb: Annotated[float, Field(ge=0), "a number of megabytes"] = 1536
    plugins: _Files = ()
    examples: _Files = ()
    domain: Annotated[_Text | None, "text"] = None
    min_confidence: Annotated[float, Field(ge=0, le=1), "a number from 0 to 1"] = 0.0
    effort: Annotated[Literal["fast", "normal", "thorough"], _AnyCase, "one of fast, normal, thorough"] = (
        "normal"
    )
    step_timeout: Annotated[float | None, Field(gt=0, le=1e6), "a number of seconds above 0"] = None
    concepts: _Files = ()  # files that `visprog teach` wrote
    zones: Annotated[Mapping[str, tuple[float, ...]], "a table of lists of numbers"] = field(
        default_factory=dict
    )
    suggested: tuple[str, ...] = ()  # not a setting: the models that only an unapproved file names

    @classmethod
    def load(cls, **given: Any) -> "Settings":
        """Settings from every source. `llm="..."` is short for `models={"llm": "..."}`; None is unset."""
        merged: dict[str, Any] = {"models": {}, "options": {}}
        arguments = {name: value for name, value in given.items() if value not in (None, (), [], {})}
        for layer in (_from_file(), _from_environment(), _checked(arguments, "")):
            models, options = layer.pop("models"), layer.pop("options")
            suggested = tuple(spec for spec in merged.get("suggested", ()) if spec not in models.values())
            merged |= {"suggested": suggested} | layer
            merged["models"] |= models
            for role in options:
                merged["options"][role] = merged["options"].get(role, {}) | options[role]
        return cls(**merged)


_TYPES: dict[str, Any] = Settings.__annotations__ | {"llm": Annotated[_Text, "text"]}
del _TYPES["suggested"]


def _checked(layer: Mapping[str, Any], where: str) -> dict[str, Any]:
    """One source's settings as typed values, with `llm` among the `models`."""
    checked: dict[str, Any] = {"models": {}, "options": {}}
    for name, value in layer.items():
        if name not in _TYPES:
            raise InputError(f"There is no setting '{name}'{where}. {choices_hint(name, _TYPES)}")
        try:
            value = _read(name, value)
        except ValueError as error:
            raise InputError(f"The setting {name}{where}{str(error).removeprefix(name)}.") from None
        if name in ("llm", "models"):
            checked["models"] |= {"llm": value} if name == "llm" else value
        else:
            checked[name] = value
    return checked


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_TYPES[name])


def _read(name: str, value: object) -> Any:
    try:
        return _adapter(name).validate_python(value)
    except ValidationError:
        shown = "" if name in ("llm_url", "options") else f", not {value!r}"  # those can hold a password
        raise ValueError(f"{name} must be {_TYPES[name].__metadata__[-1]}{shown}") from None


read_models, read_options = partial(_read, "models"), partial(_read, "options")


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


def _from_file() -> dict[str, Any]:
    named, own = os.environ.get("VISPROG_CONFIG"), config_folder() / CONFIG_NAME
    path = Path(named) if named else next(filter(os.path.isfile, (Path(CONFIG_NAME), own)), None)
    if path is None:
        return _checked({}, "")
    layer = {k.replace("-", "_"): v for k, v in read_toml(path, "configuration", CONFIG_FORMAT).items()}
    for name in (*_FILE_LISTS, "cache_dir", "domain"):  # paths are relative to the file
        value = layer.get(name)
        if isinstance(value, list):
            layer[name] = [path.parent / Path(str(item)).expanduser() for item in value]
        elif isinstance(value, str) and (name != "domain" or value.endswith(".toml")):
            layer[name] = path.parent / Path(value).expanduser()
    layer = _checked(layer, f" in {path}")
    return layer if named or path.absolute() == own else _if_approved(path, layer)


def _if_approved(path: Path, layer: dict[str, Any]) -> dict[str, Any]:
    """The settings of a file that merely lies in the current folder. The guarded ones need approval."""
    names = [name for name in _GUARDED if layer.get(name)] + ["domain"] * _sets_models(layer.get("domain"))
    models = [role for role, spec in layer["models"].items() if reaches_out(role, spec)]
    urls = [role for role, options in layer["options"].items() if "url" in options]
    guarded = ", ".join([*names, *(f"models.{r}" for r in models), *(f"options.{r}.url" for r in urls)])
    risk = f"{path.absolute()} sets {guarded}, which can run code or send your data out."
    if guarded and approved(path, f"{risk} Do you trust this file?"):
        return layer
    if guarded:
        log.warning("%s That is ignored. If you trust the file, set VISPROG_CONFIG=%s", risk, path)
    for name in names:
        del layer[name]
    for role in models:
        del layer["models"][role]
    for role in urls:
        del layer["options"][role]
    return layer | {"suggested": tuple(layer["models"].values())}


def reaches_out(role: str, spec: str) -> bool:
    """Whether a choice of model may be an endpoint, or a file of this machine, which can hold code."""
    backend, _, model = spec.partition(":")
    files = (os.path.expanduser(name) for name in (spec, model))
    return role == "llm" or backend.lower() == "openai" or any(map(os.path.exists, files))


def _sets_models(domain: str | None) -> bool:
    if not domain or not os.path.isfile(domain):
        return False
    return not {"models", "options"}.isdisjoint(read_toml(domain, "domain file", sys.maxsize))


def _from_environment() -> dict[str, Any]:
    variables = {k[8:].lower(): v for k, v in os.environ.items() if k.startswith("VISPROG_") and v}
    layer: dict[str, Any] = {k: v for k, v in variables.items() if k in _TYPES.keys() - _TABLES}
    for name in layer.keys() & _FILE_LISTS:
        layer[name] = layer[name].split(os.pathsep)
    layer["models"] = {role: variables[role] for role in ROLE_NAMES.split() if role in variables}
    return _checked(layer, " in the environment")

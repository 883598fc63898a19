"""Domain files."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..errors import InputError, choices_hint
from ..settings import read_models, read_options, read_toml
from ..values import Attribute, Domain, Perception
from .prompts import prompts_folder

DOMAIN_FORMAT = 1


def _lower_keys(data: object) -> object:
    return {name.lower(): value for name, value in data.items()} if isinstance(data, dict) else data


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    _in_any_case = model_validator(mode="before")(staticmethod(_lower_keys))


class _AttributeSection(_Section):
    values: list[str] = Field(min_length=2, max_length=200)
    synonyms: dict[str, list[str]] = {}
    looks: dict[str, list[str]] = {}
    noun: bool = False
    threshold: float | None = Field(None, gt=0)


class _DomainFile(_Section):
    name: str | None = None
    attributes: dict[str, _AttributeSection] = {}
    captions: list[str] = Field(list(Domain.captions), min_length=1)
    background: list[str] = []
    perception: Annotated[Perception, BeforeValidator(_lower_keys)] = Perception()
    models: dict[str, object] = {}
    options: dict[str, object] = {}
    examples: str = ""
    core: int = Field(0, ge=0)


def load_domain(name_or_file: str) -> Domain:
    shipped = {path.stem: path for path in (prompts_folder() / "domains").glob("*.toml")}
    path = Path(name_or_file) if os.path.isfile(name_or_file) else shipped.get(name_or_file.lower())
    if path is None:
        hint = choices_hint(name_or_file, shipped)
        raise InputError(
            f"There is no domain or file '{name_or_file}'. {hint} Or give the path of a TOML file."
        )
    try:
        file = _DomainFile.model_validate(read_toml(path, "domain file", DOMAIN_FORMAT))
        if not file.model_fields_set:
            raise ValueError("it is empty")
        if not all(caption.count("{}") == 1 for caption in file.captions):
            raise ValueError("each caption needs one {} for the object")
        return Domain(
            name=file.name or path.stem,
            attributes=tuple(_attribute(name, section) for name, section in file.attributes.items()),
            captions=tuple(file.captions),
            background=tuple(file.background),
            perception=file.perception,
            options=read_options(file.options),
            models=read_models(file.models),
            examples=file.examples,
            core=file.core,
        )
    except ValidationError as error:
        problem = _first_problem(error)
    except (ValueError, TypeError) as error:
        problem = str(error)
    problem += "" if problem.endswith((".", "?")) else "."
    raise InputError(f"The domain file {path} is not valid: {problem} docs/domains.md gives the format.")


def _first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    *tables, key = map(str, first["loc"])
    place = ".".join([*tables, key])
    if first["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: {first['msg'].removeprefix('Value error, ')}"
    sections = {
        "attributes": _AttributeSection.model_fields,
        "perception": [f.name for f in fields(Perception)],
    }
    known = sections[tables[0]] if tables else _DomainFile.model_fields
    return f"there is no key {place}. {choices_hint(key, known)}"


def _attribute(name: str, section: _AttributeSection) -> Attribute:
    def words(table: dict[str, list[str]]) -> dict[str, tuple[str, ...]]:
        return {
            value.strip().lower(): tuple(w.strip().lower() for w in more) for value, more in table.items()
        }

    values, synonyms, looks = (
        words({value: [] for value in section.values}),
        words(section.synonyms),
        words(section.looks),
    )
    for unknown in (synonyms.keys() | looks.keys()) - values.keys():
        raise ValueError(f"'{unknown}' is not among the values of {name}")
    if section.threshold is not None and len(values) != 2:
        raise ValueError(f"{name} has a threshold, so it needs two values, the smaller first")
    return Attribute(name.lower(), values | synonyms, looks, section.noun, section.threshold)

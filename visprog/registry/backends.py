"""How a back end is declared, and what it is given when it loads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError, choices_hint
from .roles import ROLES
from .sources import file_digest


@dataclass(frozen=True)
class BackendConfig:
    """Everything that a back end needs in order to load."""

    model: str
    cache_dir: Path  # for converted weights and the like
    device: str = "auto"  # auto, cpu, cuda or mps
    precision: str = "auto"  # auto is the fastest that keeps accuracy; fp32 is the reference
    url: str | None = None
    timeout: float = 60.0
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelStore:
    """Where a back end's model files come from, for `doctor` and the caches. Each takes a model's name."""

    size: Callable[[str], int | None]  # its bytes on this machine, or None when it is not here; no network
    fetch: Callable[[str], object]  # downloads it, unless it is here
    revision: Callable[[str], str | None] | None = None  # what `fetch` gives; None until a download tells
    remove: Callable[[str], object] | None = None  # deletes the download
    missing: Callable[[str], int] | None = None  # the bytes that `fetch` would download


@dataclass(frozen=True)
class Backend:
    """One way to fill a role. Users choose it with `NAME`, or `NAME:MODEL` for another model."""

    role: str
    name: str
    load: Callable[[BackendConfig], Any]
    model: str = ""  # its default model
    default: bool = False  # used when the configuration names none for the role
    licence: str = ""  # of the default model
    extra: str | None = None  # the pip extra that it needs
    package: str | None = None  # a module that the extra installs
    store: ModelStore | None = None  # where its models download from
    remote: bool = False  # it sends its input to an endpoint
    version: int = 1  # raise it when results change, so that cached ones are dropped
    profiles: Mapping[str, str] = field(default_factory=dict)  # the model that it offers each profile
    efforts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # its default model's options
    files: Sequence[str | Path] = ()  # files of its own that its results depend on, such as an adapter
    source: str | None = field(init=False, compare=False)  # a hash of the file that defines `load`

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise InputError(f"There is no role '{self.role}'. {choices_hint(self.role, ROLES)}")
        object.__setattr__(self, "source", file_digest(self.load))

    @property
    def installed(self) -> bool:
        return not self.package or find_spec(self.package.partition(".")[0]) is not None


def backend(role: str, name: str, **details: Any) -> Callable[[Callable[[BackendConfig], Any]], Backend]:
    """Declare a class, or a function, that makes a back end from a `BackendConfig`."""
    return lambda load: Backend(role, name, load, **details)

"""What a result depends on: the one answer for plans, models' results, steps and resumed jobs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...registry import ROLES, Registry
from ...registry.sources import digest_path, package_digest
from ...settings import Settings
from ...trace.schema import ModelRecord
from ...values import Domain
from ..choices import Choice
from .codec import fingerprint

_SECRET = re.compile(r"(keys?|token)(?![a-z])|secret|passw|auth|credential|url")


def is_secret(option: str) -> bool:
    return bool(_SECRET.search(option.lower()))


@dataclass
class Setup:
    """All that an engine was made from. Files are named as they were then, since it has read them."""

    settings: Settings
    registry: Registry
    domain: Domain | None
    choices: dict[str, Choice]
    ready: Mapping[str, Any]  # back ends that were given, not chosen
    files: dict[str, list[str | None]] = field(init=False)
    code: str = field(default_factory=lambda: package_digest("visprog"))

    def __post_init__(self) -> None:
        named = {"set of concepts": self.settings.concepts, "examples file": self.settings.examples}
        self.files = {name: [*map(digest_path, paths)] for name, paths in named.items()}

    def depends_on(
        self, kind: Literal["model", "step", "job"], roles: Iterable[str] = ROLES
    ) -> dict[str, Any]:
        """What a result depends on besides its own input, as JSON, under names that a refused resume quotes.

        A plan is a model's result whose input is the prompt. A job's description is written down, so it
        holds no secret, and it leaves out the device and visprog's own code: a job may move, or outlast
        an upgrade.
        """
        parts: dict[str, Any] = {}
        for role in roles:
            if record := self.record(role):
                parts[f"{role} model"] = record.model_dump(exclude_defaults=True)
            if role in self.choices and role not in self.ready:
                choice = self.choices[role]
                backend, config = choice.backend, choice.config
                parts[f"{role} revision"] = choice.weights
                if kind != "job":
                    options = sorted((name, str(value)) for name, value in config.options.items())
                    parts[role] = [backend.version, backend.source, config.device, config.url, options]
        if kind == "model":
            return parts
        domain = self.domain
        parts |= {
            "domain": domain and f"{domain.name} {fingerprint(domain.attributes)[:8]}",
            "domain file": domain and fingerprint(domain)[:16],
            "set of concepts": self.files["set of concepts"],
            "effort": self.settings.effort,
        }
        if kind == "step":
            return parts | {"visprog": self.code}
        return parts | {
            "examples file": self.files["examples file"],
            "plug-in source": self.registry.plugin_sources(),
            "minimum confidence": self.settings.min_confidence,
            "set of zones": dict(self.settings.zones),
        }

    def look_key(self, role: str) -> str:
        """Names a model in the index, which must outlast an upgrade and a move to another device.

        So visprog's own back ends go by their `version` alone, and only a plug-in's also by its source.
        """
        choice, record = self.choices[role], self.record(role)
        own = getattr(choice.backend.load, "__module__", "").startswith("visprog_modules.")
        assert record
        model = [record.backend, record.model, record.precision, record.host, sorted(record.options.items())]
        code = choice.backend.version, own or choice.backend.source
        return fingerprint([role, model, choice.weights, *code])[:12]

    def record(self, role: str) -> ModelRecord | None:
        """What fills a role, with no secret in it."""
        if role in self.ready:
            return ModelRecord(backend="python", model=type(self.ready[role]).__name__)
        if not (choice := self.choices.get(role)):
            return None
        config = choice.config
        return ModelRecord(
            backend=choice.backend.name,
            model=config.model,
            precision=config.precision,
            host=choice.host,
            options={name: str(value) for name, value in config.options.items() if not is_secret(name)},
        )

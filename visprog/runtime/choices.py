"""Which back end and model fill each role, given the settings."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from ..consent import agrees
from ..errors import InputError, Unavailable, choices_hint
from ..registry import ROLES, Backend, BackendConfig, Registry
from ..registry.sources import digest_path
from ..settings import Settings
from ..values import Domain


@dataclass(frozen=True)
class Choice:
    backend: Backend
    config: BackendConfig
    asked_for: bool = False  # the user or the domain said how to fill the role
    names_model: bool = False  # they, or a profile, named its model
    download_limit: float = math.inf  # in bytes; there is none for a model that the person named

    def load(self) -> Any:
        """The back end itself. A download over the limit first needs the person's agreement."""
        store, model, role = self.backend.store, self.config.model, self.backend.role
        size = store.missing(model) if store and store.missing and self.download_limit < math.inf else 0
        needed = f"The {role} needs {model}, a download of {size / 1e9:.1f} GB."
        if size > self.download_limit and not agrees(f"{needed} Download it?"):
            raise Unavailable(f"{needed} To agree, set VISPROG_DOWNLOAD_LIMIT_MB={math.ceil(size / 1e9)}000.")
        return self.backend.load(self.config)

    @cached_property
    def weights(self) -> str | None:
        """Names the files behind the model's name. None until a download tells which they are."""
        backend, model = self.backend, self.config.model
        found = digest_path(model) if model and not backend.remote else None
        if not found and backend.store and backend.store.revision:
            found = backend.store.revision(model)
            if found is None:
                return None
        return " ".join(filter(None, (found, *map(digest_path, backend.files))))

    @property
    def host(self) -> str | None:
        """Where a remote back end is, without the credentials, path or query that a URL can hold."""
        if not self.backend.remote:
            return None
        try:
            return (
                urlsplit(self.config.url).netloc.rpartition("@")[2] if self.config.url else "api.openai.com"
            )
        except ValueError:
            return "an invalid URL"


def choose_backends(settings: Settings, registry: Registry, domain: Domain | None) -> dict[str, Choice]:
    """A choice for every role that has one. Nothing is loaded."""
    profiles = {name for backend in registry.backends.values() for name in backend.profiles}
    if settings.profile not in (None, "default", *profiles):
        hint = choices_hint(settings.profile or "", ["default", *profiles])
        raise InputError(f"There is no profile '{settings.profile}'. {hint}")
    named = {*settings.models, *settings.options, *((*domain.models, *domain.options) if domain else ())}
    for role in named - ROLES.keys():
        raise InputError(f"There is no role '{role}'. {choices_hint(role, ROLES)}")
    url = settings.llm_url or os.environ.get("OPENAI_BASE_URL") or None
    choices = {}
    for role in ROLES:
        offered = {name: backend for (r, name), backend in registry.backends.items() if r == role}
        spec = settings.models.get(role) or (domain.models.get(role) if domain else None) or ""
        endpoint = role == "llm" and _wants_endpoint(spec, settings)
        backend, model = _pick(role, spec, offered, settings.profile, endpoint)
        if backend is None:
            continue
        usual = backend.efforts.get(settings.effort, {}) if model in ("", backend.model) else {}
        options = {
            **usual,
            **(domain.options.get(role, {}) if domain else {}),
            **settings.options.get(role, {}),
        }
        own_url = options.pop("url", url) if backend.remote else None
        config = BackendConfig(
            model=model or ("" if own_url else backend.model),  # another server does not have OpenAI's models
            cache_dir=settings.cache_dir,
            device=settings.device,
            precision=settings.precision,
            url=own_url,
            timeout=settings.llm_timeout,
            options=options,
        )
        own = spec and spec not in settings.suggested and model
        limit = math.inf if own else settings.download_limit_mb * 1024**2
        choices[role] = Choice(backend, config, bool(spec), bool(model), limit)
    return choices


def _wants_endpoint(spec: str, settings: Settings) -> bool:
    """Other programs set OpenAI's variables too, so they count only once the person has named an LLM."""
    if settings.llm_url or not spec:
        return bool(settings.llm_url)
    local = "/" in spec or os.path.exists(spec)  # no model of OpenAI's has a slash in its name
    return bool(os.environ.get("OPENAI_BASE_URL") or (os.environ.get("OPENAI_API_KEY") and not local))


def _pick(
    role: str, spec: str, offered: dict[str, Backend], profile: str | None, endpoint: bool
) -> tuple[Backend | None, str]:
    name, colon, model = spec.partition(":")
    if name not in offered and not os.path.exists(spec) and name.lower() in offered:
        name = name.lower()
    if name in offered:
        return offered[name], model
    if endpoint and (remote := next((b for b in offered.values() if b.remote), None)):
        return remote, spec  # which may hold a colon of its own, as in llama3:8b
    if colon and len(name) > 1 and not os.path.exists(spec):
        raise InputError(f"There is no {role} back end '{name}'. {choices_hint(name, offered)}")
    for backend in offered.values():
        if not spec and profile and profile in backend.profiles:
            return backend, backend.profiles[profile]
    default = next((b for b in offered.values() if b.default), None)
    return default or (next(iter(offered.values()), None) if spec else None), spec

"""What a job's results depend on in its engine."""

from collections.abc import Iterable
from typing import Any

from ..engine import Engine
from ..registry import ROLES
from ..runtime import model_records
from ..runtime.caching.codec import fingerprint


def describe_engine(engine: Engine, roles: Iterable[str] = ROLES) -> dict[str, Any]:
    """The models, domain and minimum confidence, for a job's description. It holds no secret."""
    models = model_records(engine.models, list(roles))
    domain = engine.domain
    return {
        **{f"{role} model": record.model_dump(exclude_defaults=True) for role, record in models.items()},
        "domain": domain and f"{domain.name} {fingerprint(domain.attributes)[:8]}",
        "minimum confidence": engine.settings.min_confidence,
    }

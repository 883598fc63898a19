"""What a job's results depend on in its engine, and whether a stored job is the same one."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..engine import Engine
from ..registry import ROLES

_PLANNING = "planning role"  # which the first release did not write


def describe_engine(engine: Engine, roles: Iterable[str] = ROLES) -> dict[str, Any]:
    """The engine's part of a job's description. It holds no secret."""
    planning = engine.models.planning_role
    used = [role for role in roles if role != "planner"] + [planning]
    return {_PLANNING: planning} | engine.models.setup.depends_on("job", used)


def first_difference(then: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """The name of the first part of a stored description that forbids resuming, if any does."""
    if _PLANNING in now and _PLANNING not in then:  # it compares only on the keys that it has
        return next((name for name in then if _as_released(then[name]) != _as_released(now.get(name))), None)
    for name in {**then, **now}:
        unknown = name.endswith(" revision") and None in (then.get(name), now.get(name))  # not downloaded
        if then.get(name) != now.get(name) and not unknown:
            return name
    return None


def _as_released(part: Any) -> Any:
    """The first release took options such as max_tokens for secrets, and left them out."""
    if not isinstance(part, dict):
        return part
    options = part.get("options", {}).items()
    return part | {"options": {name: value for name, value in options if not re.search("token|key", name)}}

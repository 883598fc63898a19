"""Running programs: the interpreter, the models behind the roles, and their caches."""

from .corrections import Correction, plan_overrides
from .interpreter import Interpreter
from .models.models import Models, model_records
from .records import Execution, Outcome
from .what_if import find_weakest, settle

__all__ = [
    "Correction",
    "Execution",
    "Interpreter",
    "Models",
    "Outcome",
    "find_weakest",
    "model_records",
    "plan_overrides",
    "settle",
]

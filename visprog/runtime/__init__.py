"""Running programs: the interpreter, the models behind the roles, and their caches."""

# ruff: noqa: F401

from .corrections import Correction, plan_overrides
from .execution import Execution, Outcome
from .interpreter import Interpreter
from .models import Models, model_records
from .what_if import find_weakest, settle

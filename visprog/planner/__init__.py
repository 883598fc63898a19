"""An LLM writes the program, from in-context examples and under a grammar."""

from .domains import load_domain
from .examples import Example, append_example, format_examples, read_examples
from .library import Library
from .plan import Earlier, Plan, checked_question
from .planner import Planner

__all__ = [
    "Earlier",
    "Example",
    "Library",
    "Plan",
    "Planner",
    "append_example",
    "checked_question",
    "format_examples",
    "load_domain",
    "read_examples",
]

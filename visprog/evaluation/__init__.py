"""Measures accuracy, calibration, speed and explanations on a data set. docs/evaluation.md describes it."""

from .datasets import Source, clevr_examples
from .measures import Measures
from .mode import Mode
from .run import evaluate
from .summary.comparison import compare, format_comparison
from .summary.text import format_summary

__all__ = [
    "Measures",
    "Mode",
    "Source",
    "clevr_examples",
    "compare",
    "evaluate",
    "format_comparison",
    "format_summary",
]

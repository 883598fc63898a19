"""Measures accuracy, calibration, speed and explanations on a data set. docs/evaluation.md describes it."""

from .datasets import Source as Source
from .datasets import clevr_examples as clevr_examples
from .measures import Measures as Measures
from .mode import Mode as Mode
from .run import evaluate as evaluate
from .summary.comparison import compare as compare
from .summary.comparison import format_comparison as format_comparison
from .summary.text import format_summary as format_summary

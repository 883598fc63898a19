"""Learns concepts from a person's boxes. docs/teaching.md describes it."""

from ..concepts import save_concepts
from .learning import teach
from .lesson import Lesson
from .likeness import more_like
from .rounds import Change, Round, engine_for, last_round, learn, undo_learning

__all__ = [
    "Change",
    "Lesson",
    "Round",
    "engine_for",
    "last_round",
    "learn",
    "more_like",
    "save_concepts",
    "teach",
    "undo_learning",
]

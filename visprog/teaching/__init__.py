"""Learns concepts from a person's boxes. docs/teaching.md describes it."""

from ..concepts import save_concepts
from .learning import Lesson, teach
from .linear import more_like
from .relearning import Change, last_round, learn, undo_learning

__all__ = ["Change", "Lesson", "last_round", "learn", "more_like", "save_concepts", "teach", "undo_learning"]

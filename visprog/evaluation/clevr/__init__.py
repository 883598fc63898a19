"""CLEVR's functional programs and scene graphs, in this project's terms."""

from .functional import convert_program, question_type
from .world import scene_from_clevr

__all__ = ["convert_program", "question_type", "scene_from_clevr"]

"""Perception, shared by the modules: from a known scene, a domain's attributes, or the open vocabulary."""

from . import oracle
from .finding import search
from .identifying import attribute_values
from .judging import matches, worth_judging

__all__ = ["attribute_values", "matches", "oracle", "search", "worth_judging"]

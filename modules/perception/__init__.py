"""Perception, shared by the modules: from a known scene, a domain's attributes, or the open vocabulary."""

from .finding import search
from .judging import attribute_values, matches, relation_holds

__all__ = ["attribute_values", "matches", "relation_holds", "search"]

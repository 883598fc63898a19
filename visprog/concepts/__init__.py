"""Taught concepts at run time: their file, their names and their small models. `teaching` makes them."""

from .concept import Concept, Concepts, name_key
from .concepts_file import load_concepts, save_concepts

__all__ = ["Concept", "Concepts", "load_concepts", "name_key", "save_concepts"]

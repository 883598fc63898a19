"""Taught concepts at run time: their file, their names and their small models. `teaching` makes them."""

from .concept import Concept
from .files import load_concepts, save_concepts
from .names import Concepts, name_key

__all__ = ["Concept", "Concepts", "load_concepts", "name_key", "save_concepts"]

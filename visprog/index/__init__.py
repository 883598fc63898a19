"""The index: what the models saw in each photo, kept for good and found again by the file's content."""

from .looks import Index
from .vectors import STILL, Embedding, Vectors

__all__ = ["STILL", "Embedding", "Index", "Vectors"]

from .shapes import bitmap_of, polygons

__all__ = ["bitmap_of", "polygons"]

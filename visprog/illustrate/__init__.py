"""What a report shows that takes models to make: masks for the cited objects, and heat maps."""

from .additions import add_heat_maps, add_masks, probability_without

__all__ = ["add_heat_maps", "add_masks", "probability_without"]

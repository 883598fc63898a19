"""The built-in back ends. Declaring them imports nothing heavy: each adapter loads on first use."""

from . import editing_models, feature_models, language_models, vision_models

__all__ = ["editing_models", "feature_models", "language_models", "vision_models"]

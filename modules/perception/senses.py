"""The questions that models answer, and that a known scene graph answers in their place (see oracle.py)."""

from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from visprog import Scene

P = ParamSpec("P")
R = TypeVar("R")


class Sense(Generic[P, R]):
    """Decorates a function whose last argument is the Context."""

    def __init__(self, by_models: Callable[P, R]) -> None:
        self._by_models = by_models
        self._by_scene: Callable[..., R]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        context: Any = args[-1]
        if context.scene:
            return self._by_scene(context.scene, *args, **kwargs)
        return self._by_models(*args, **kwargs)

    def in_scene(self, by_scene: Callable[Concatenate[Scene, P], R]) -> Callable[Concatenate[Scene, P], R]:
        """Decorates the function that gives the same from a scene graph."""
        self._by_scene = by_scene
        return by_scene

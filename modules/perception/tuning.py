"""The domain's settings for perception, or the usual ones."""

from visprog import Context, Object, Perception


def tuning(context: Context) -> Perception:
    return context.domain.perception if context.domain else Perception()


def perspective(item: Object, context: Context) -> float:
    """How much larger an object would look in the middle of the picture; 1 when no horizon is known."""
    horizon = tuning(context).horizon
    if horizon is None:
        return 1.0
    return max(0.5 - horizon, 0.05) / max(item.box.center[1] / item.image.original.height - horizon, 0.05)

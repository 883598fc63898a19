from .crops import logits  # noqa: F401

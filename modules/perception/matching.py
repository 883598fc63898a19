"""Putting crops and phrases to the matcher."""

from collections.abc import Sequence

import numpy as np

from visprog import Context, Image

from .weighing import sigmoid, softmax  # noqa: F401

CAPTION = "a photo of a {}."


def shares(crops: Sequence[Image], phrases: Sequence[str], context: Context) -> np.ndarray:
    """For each crop (row), the probability that each phrase (column) is the one that fits it."""
    return softmax(logits(crops, phrases, context))


def logits(
    crops: Sequence[Image], phrases: Sequence[str], context: Context, captions: Sequence[str] = (CAPTION,)
) -> np.ndarray:
    """How well each crop (row) fits each phrase (column), averaged over the captions."""
    if not crops:
        return np.zeros((0, len(phrases)))
    texts = [caption.replace("{}", phrase) for phrase in phrases for caption in captions]
    words = np.array(context.matcher.embed_texts(texts)).reshape(len(phrases), len(captions), -1).mean(1)
    words /= np.linalg.norm(words, axis=1, keepdims=True) + 1e-9
    return np.array(context.matcher.embed_images(list(crops))) @ words.T * context.matcher.logit_scale()

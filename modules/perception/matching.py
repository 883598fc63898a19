"""Putting crops and phrases to the matcher."""

from collections.abc import Sequence

import numpy as np

from visprog import Context, Image

CAPTION = "a photo of a {}."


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


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)


def sigmoid(score: np.ndarray | float) -> np.ndarray:
    return 0.5 + np.tanh(np.asarray(score) / 2) / 2


def logit(probability: np.ndarray | float) -> np.ndarray:
    p = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(p / (1 - p))

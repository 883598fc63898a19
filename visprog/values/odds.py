"""Between probabilities and log odds."""

import numpy as np


def sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    return 0.5 + np.tanh(np.asarray(log_odds) / 2) / 2


def logit(probability: np.ndarray | float) -> np.ndarray:
    p = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(p / (1 - p))


def softmax(scores: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)

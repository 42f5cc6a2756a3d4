"""From token vectors of shape (n_texts, n_tokens, width) to one vector for each text.

Batches hold no padding. ``start`` counts the tokens of a prefix that the model leaves out.
"""

from collections.abc import Callable

import numpy as np


def _weighted_mean(tokens: np.ndarray, start: int) -> np.ndarray:
    positions = np.arange(start + 1, tokens.shape[1] + 1, dtype=np.float32)
    return np.average(tokens[:, start:], axis=1, weights=positions)


#: By their names in sentence-transformers, and in the order in which it joins them.
POOLINGS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "cls": lambda tokens, start: tokens[:, start],
    "max": lambda tokens, start: tokens[:, start:].max(axis=1),
    "mean": lambda tokens, start: tokens[:, start:].mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens, start: (
        tokens[:, start:].sum(axis=1) / (tokens.shape[1] - start) ** 0.5
    ),
    "weightedmean": _weighted_mean,
    "lasttoken": lambda tokens, start: tokens[:, -1],
}

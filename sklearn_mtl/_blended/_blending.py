"""Learning, from held-out rows, how to weigh kinds of evidence."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from .._runtime import Array

#: Towards 0 the loss below becomes the log-loss, which mostly tends to hopeless rows; at 1 it is
#: the expected error, which is hard to minimise.
_FOCUS = 0.7
#: The pull towards the default weights, in rows' worth of evidence: of whole sources, and of kinds.
_SOURCE_CAUTION, _KIND_CAUTION = 3.0, 15.0


def blend(
    evidence: Array,
    truth: Array,
    row_weights: Array,
    default: Array,
    sources: Array,
    caution: float = 1.0,
) -> Array:
    """Return weights for rows x candidates x kinds that rank the ``truth`` first.

    The ``default`` weights of each of the kinds' ``sources`` are first scaled together, so that a
    few rows can silence a useless one. Then each kind is adjusted by itself. ``caution``
    multiplies the pull towards the defaults.
    """
    found = truth.any(axis=1)
    if not found.any():
        return default
    evidence, truth, row_weights = evidence[found], truth[found], row_weights[found]
    by_source = default[:, None] * (sources[:, None] == np.unique(sources))
    ones = np.ones(by_source.shape[1])
    trust = _fit(
        evidence @ by_source, truth, row_weights, ones, caution * _SOURCE_CAUTION, lowest=0
    )
    return _fit(evidence, truth, row_weights, by_source @ trust, caution * _KIND_CAUTION)


def _fit(
    evidence: Array,
    truth: Array,
    row_weights: Array,
    default: Array,
    caution: float,
    lowest: float | None = None,
) -> Array:
    """Maximise ``sum p^q / q`` (Zhang and Sabuncu 2018), less a penalty on leaving ``default``.

    p is the softmax's total over a row's true candidates.
    """
    evidence = evidence - evidence.mean(axis=1, keepdims=True)
    spread = evidence.std(axis=(0, 1), dtype=np.float64) + 1e-6
    flat, start = (evidence / spread).reshape(truth.size, -1), default * spread
    row_weights = row_weights / row_weights.mean()

    def objective(weights: Array) -> tuple[float, Array]:
        chances = softmax((flat @ weights).reshape(truth.shape), axis=1)
        hit = np.maximum((chances * truth).sum(axis=1, keepdims=True), 1e-300)
        reward, away = row_weights[:, None] * hit**_FOCUS, weights - start
        slopes = reward * chances * (1 - truth / hit)
        value = caution / 2 * away @ away - reward.sum() / _FOCUS
        return value, caution * away + slopes.ravel() @ flat

    bounds, options = [(lowest, None)] * len(start), {"ftol": 1e-7}
    return minimize(objective, start, jac=True, bounds=bounds, options=options).x / spread


def fair_bonus(scores: Array, truth: Array, is_favoured: Array) -> float:
    """Return what favoured candidates must gain to win as many rows as they are true for."""
    best_favoured = scores.max(axis=1, where=is_favoured, initial=-1e6)
    shortfalls = scores.max(axis=1, where=~is_favoured, initial=-1e6) - best_favoured
    bonus = float(np.quantile(shortfalls, (truth & is_favoured).any(axis=1).mean()))
    return bonus if abs(bonus) < 1e5 else 0.0

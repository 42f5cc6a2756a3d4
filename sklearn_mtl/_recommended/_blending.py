"""Learning, from held-out rows, how to weigh kinds of evidence and turn their sum into chances."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from .._typing import Array

#: Towards 0 the loss below becomes the log-loss, which mostly tends to hopeless rows; at 1 it is
#: the expected error, which is hard to minimise.
_FOCUS = 0.7
#: The pull towards the default weights, in rows' worth of evidence.
_CAUTION = 4.0


def blend(evidence: Array, truth: Array, row_weights: Array, default: Array) -> Array:
    """Return weights for rows x candidates x kinds that rank the ``truth`` first.

    With p the softmax's total over a row's true candidates, they maximise ``sum p^q / q``
    (Zhang and Sabuncu 2018), less a penalty on their distance from ``default``.
    """
    found = truth.any(axis=1)
    evidence, truth, row_weights = evidence[found], truth[found], row_weights[found]
    if not len(truth):
        return default
    evidence = evidence - evidence.mean(axis=1, keepdims=True)
    spread = evidence.std(axis=(0, 1)) + 1e-6
    evidence, start = evidence / spread, default * spread
    row_weights = row_weights / row_weights.mean()

    def objective(weights: Array) -> tuple[float, Array]:
        chances = softmax(evidence @ weights, axis=1)
        hit = np.maximum((chances * truth).sum(axis=1, keepdims=True), 1e-300)
        reward, away = row_weights[:, None] * hit**_FOCUS, weights - start
        slopes = reward * chances * (1 - truth / hit)
        value = _CAUTION / 2 * away @ away - reward.sum() / _FOCUS
        return value, _CAUTION * away + np.tensordot(slopes, evidence)

    return minimize(objective, start, jac=True, method="L-BFGS-B").x / spread


def temper(scores: Array, tempering: Array) -> Array:
    """Scale each row by ``exp(a) (1 + lead)^b``, where lead is its best score less its mean.

    With b under 0 this takes the edge off large leads, which are the most overconfident.
    """
    deficits = scores - scores.max(axis=1, keepdims=True)
    slopes = np.exp(tempering[0]) * (1 - deficits.mean(axis=1, keepdims=True)) ** tempering[1]
    return deficits * slopes.astype(scores.dtype)


def best_tempering(scores: Array, truth: Array, row_weights: Array, start: Array) -> Array:
    """Return the ``(a, b)`` of `temper` whose softmax has the lowest Brier score."""
    log_leads = np.log1p(scores.max(axis=1) - scores.mean(axis=1))
    row_weights = row_weights / row_weights.mean()

    def objective(tempering: Array) -> tuple[float, Array]:
        logits, away = temper(scores, tempering), tempering - start
        chances = softmax(logits, axis=1)
        errors = chances - truth
        value = row_weights @ np.vecdot(errors, errors)
        errors -= np.vecdot(chances, errors)[:, None]
        slopes = 2 * row_weights * np.vecdot(chances * errors, logits)
        return value + away @ away / 4, np.r_[slopes.sum(), slopes @ log_leads] + away / 2

    bounds, options = [(-8, 4), (-1, 0)], {"ftol": 1e-5, "maxfun": 30}
    return minimize(objective, start, jac=True, bounds=bounds, options=options).x


def logistic_weights(inputs: Array, truth: Array, start: Array) -> Array:
    """Regress ``truth`` on ``inputs`` by the logistic loss, with a light pull to ``start``."""

    def objective(weights: Array) -> tuple[float, Array]:
        logits, away = inputs @ weights, weights - start
        value = np.logaddexp(0, logits).sum() - logits[truth].sum() + away @ away / 2
        return value, (expit(logits) - truth) @ inputs + away

    return minimize(objective, start, jac=True, method="L-BFGS-B").x


def best_thresholds(logits: Array, truth: Array, columns: Array, log_sizes: Array) -> Array:
    """Return the thresholds ``a + b log(size)`` with the best macro-F1.

    ``logits`` and ``truth`` are flat, and ``columns`` gives the class of each of their entries.
    """

    def count(chosen: Array) -> Array:
        return np.bincount(columns[chosen], minlength=len(log_sizes))

    def macro_f1(thresholds: Array) -> float:
        chosen = logits > thresholds[columns]
        return np.mean(2 * count(chosen & truth) / np.maximum(count(chosen) + count(truth), 1))

    lines = [a + b * log_sizes for b in np.arange(0, 0.7, 0.1) for a in np.arange(0, -5, -0.25)]
    return max(lines, key=macro_f1)

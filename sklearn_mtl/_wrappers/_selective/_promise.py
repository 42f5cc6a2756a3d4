"""The lowest threshold of confidence that a sample shows to be safe.

At a threshold that accepts n rows, of which e are wrong, "the precision is under p" has the p-value
P(Binomial(n, 1 - p) <= e). It holds given the rows' confidences, though each row then has its own
chance of an error (Hoeffding, 1956, for e = 0 or e <= n (1 - p) - 1). So the thresholds to test,
and their order, may depend on the confidences, but never on the labels.

They are tested from the highest down by the fallback procedure (Wiens, 2003). The risk,
1 - confidence, is shared between two starts. A test that passes hands its level on to the next, and
one that fails loses it. The chance that any test passes wrongly is then at most the risk. A single
start would lose everything to one early error, and a share for every test would waste most of it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from ..._runtime import Array

#: Each test is this much further down the ranking than the last.
_STEP = 1.03
#: One start is at this share of the rows. The other is the test that is likeliest to pass if the
#: confidences are true probabilities. Wrong ones cost only coverage.
_START = 0.1


class Tally(NamedTuple):
    """What each threshold accepts, from the highest down."""

    thresholds: Array
    #: The accepted share of the rows' weight, and the share of that which is wrong.
    coverage: Array
    error_rates: Array
    #: The error rates that the confidences foretell.
    foretold: Array
    #: How many independent rows the accepted ones are worth.
    counts: Array
    #: The share of all codes that are at or above the threshold. It rises as codes get deeper.
    progress: Array


def tally(confidences: Array, is_wrong: Array, weights: Array, groups: Array) -> Tally:
    """Count at every threshold, at which a row takes the first of its codes that reaches it.

    ``confidences`` and ``is_wrong`` have a column for each code, and confidences rise along a row.
    Copies of a row share a number in ``groups``. They all weigh in the error rate, but count as
    one row of evidence. Weights that are no counts lower the evidence as in Kish's formula.
    """
    are_counts = (weights == weights.round()).all()
    weights = weights / weights.max()
    totals = np.bincount(groups, weights)[groups]
    order = np.argsort(-confidences, axis=None, kind="stable")
    ranked = confidences.ravel()[order]
    # No threshold separates equal confidences.
    ends = np.flatnonzero(np.r_[ranked[1:] < ranked[:-1], True] & (ranked > -np.inf))

    def running(by_row: Array, by_code: Array) -> Array:
        return np.cumsum((by_row[:, None] * by_code).ravel()[order])[ends]

    n_codes = confidences.shape[1]
    enters = np.arange(n_codes) == n_codes - 1
    accepted = running(weights, enters)

    def mean(by_code: Array) -> Array:
        changes = -np.diff(by_code.astype(float), axis=1, append=0)
        return (running(weights, changes) / accepted).clip(0, 1).round(12)

    if are_counts:
        counts = running(weights / totals, enters)
    else:
        counts = accepted**2 / np.maximum(running(weights * totals, enters), np.finfo(float).tiny)
    progress = running(weights / totals, np.ones(n_codes)) / (weights / totals).sum() / n_codes
    rates = mean(is_wrong), mean(1 - confidences.clip(0, 1))
    # Rounding undoes the noise of the sums, so that a weight acts exactly as copies do.
    return Tally(ranked[ends], accepted / weights.sum(), *rates, counts.round(6), progress.round(9))


def rows_needed(precision: float, confidence: float) -> int:
    """Return the fewest rows that can back the promise, if all are right."""
    return int(np.ceil(np.log1p(-confidence) / np.log(precision)))


def lowest_safe(tally: Tally, precision: float, confidence: float) -> int | None:
    """Return the position in the tally of the lowest threshold that passes, if any does."""
    if not len(tally.counts):
        return None
    n_steps = int(np.log(tally.counts[-1] + 1) / np.log(_STEP)) + 1
    tests = np.unique(tally.progress.searchsorted(tally.progress[-1] / _STEP ** np.arange(n_steps)))
    counts = tally.counts[tests]
    errors = counts * tally.error_rates[tests]
    is_testable = (errors == 0) | (errors <= counts * (1 - precision) - 1)
    p_values = np.where(is_testable, betainc(counts - errors, errors + 1, precision), 1)

    fewest = min(rows_needed(precision, confidence), counts[-1])
    leeway = (1 - precision - tally.foretold[tests]) * np.sqrt(counts)
    likeliest = np.where(counts >= fewest, leeway, -np.inf).argmax()
    fixed = counts.searchsorted(max(_START * counts[-1], fewest))
    shares = np.bincount([likeliest, fixed], minlength=len(tests)) / 2
    level, lowest = 0.0, None
    for test, p_value, share in zip(tests.tolist(), p_values, shares, strict=True):
        level += share * (1 - confidence)
        if level and p_value <= level:
            lowest = test
        else:
            level = 0.0
    return lowest

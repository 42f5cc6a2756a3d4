"""Turning scores into probabilities, and into labels, as held-out rows suggest."""

import math

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from .._runtime import Array

#: The link of `log_odds` that leaves scores as they are.
NO_LINK = (1.0, 0.0, 0.0, 1.0)
#: The log-odds at which a link bends, and its least slope.
_BEND, _FLATTEST = -1.5, 0.01
#: Of the labels beyond a row's best, a link is fitted to about this many.
_N_TAIL = 20
#: From the first rank of one bin to that of the next.
_BIN_GROWTH = 1.04
#: This share of the best macro-F1 is as good.
_NEARLY = 0.98
#: The pull towards no effect of a row's traits on its temperature, in rows' worth of evidence.
_TRAIT_CAUTION = 400.0


def temper(scores: Array, tempering: Array, counts: Array | None = None) -> Array:
    """Scale each row by ``exp(a) (1 + lead)^b``, where lead is its best score less its mean.

    With b under 0 this takes the edge off large leads, which are the most overconfident.
    """
    deficits = scores - scores.max(axis=1, keepdims=True)
    slopes = np.exp(tempering[0]) * (1 - _mean(deficits, counts)[:, None]) ** tempering[1]
    return deficits * slopes.astype(scores.dtype)


def _mean(scores: Array, counts: Array | None) -> Array:
    return (
        scores.sum(axis=1) / scores.shape[1] if counts is None else scores @ counts / counts.sum()
    )


def by_rank(scores: Array, truth: Array) -> tuple[Array, Array, Array]:
    """Return the mean scores and truth in bins of ranks, and the number of classes in each bin.

    A row's best classes have a bin each, and later bins widen, so there are few.
    """
    n_classes = scores.shape[1]
    growth = _BIN_GROWTH ** np.arange(np.log(n_classes) / np.log(_BIN_GROWTH))
    starts = np.unique(np.r_[0, growth[growth < n_classes].astype(int)])
    counts = np.diff(starts, append=n_classes)
    ranks = np.count_nonzero(scores > scores[truth][:, None], axis=1)
    is_true = starts.searchsorted(ranks, "right")[:, None] - 1 == np.arange(len(starts))
    sums = np.add.reduceat(np.sort(scores)[:, ::-1], starts, axis=1, dtype=np.float64)
    return sums / counts, is_true / counts, counts


def best_tempering(
    scores: Array, truth: Array, row_weights: Array, start: Array, counts: Array | None = None
) -> Array:
    """Return the ``(a, b)`` of `temper` whose softmax has the lowest Brier score.

    A column may stand for ``counts`` classes, as from `by_rank`.
    """
    log_leads = np.log1p(scores.max(axis=1) - _mean(scores, counts))
    row_weights, sizes = row_weights / row_weights.mean(), 1 if counts is None else counts

    def objective(tempering: Array) -> tuple[float, Array]:
        logits, away = temper(scores, tempering, counts), tempering - start
        masses = sizes * np.exp(logits)
        masses /= masses.sum(axis=1, keepdims=True)
        errors = masses / sizes - truth
        value = row_weights @ np.vecdot(sizes * errors, errors)
        errors -= np.vecdot(masses, errors)[:, None]
        slopes = 2 * row_weights * np.vecdot(masses * errors, logits)
        return value + away @ away / 4, np.r_[slopes.sum(), slopes @ log_leads] + away / 2

    bounds, options = [(-8, 4), (-1, 0)], {"ftol": 1e-5, "maxfun": 30}
    return minimize(objective, start, jac=True, bounds=bounds, options=options).x


def best_sharpening(
    logits: Array, is_hit: Array, traits: Array, row_weights: Array, counts: Array
) -> tuple[Array, float]:
    """Return w and c such that ``logits * exp(traits @ w + c)`` best foretell a row's hit.

    ``logits`` and ``counts`` are as from `by_rank`, with 0 for the best class. The loss is the
    log-loss of that class alone, since its probability decides which rows are accepted.
    """
    centre, spread = traits.mean(axis=0), traits.std(axis=0) + 1e-3
    inputs = np.c_[(traits - centre) / spread, np.ones(len(traits))]
    pulls, row_weights = (
        np.r_[np.full(len(centre), _TRAIT_CAUTION), 1],
        row_weights / row_weights.mean(),
    )

    def objective(weights: Array) -> tuple[float, Array]:
        rivals = logits[:, 1:] * np.exp(np.minimum(inputs @ weights, 5))[:, None]
        masses = counts[1:] * np.exp(rivals - rivals[:, :1])
        against = rivals[:, 0] + np.log(totals := masses.sum(axis=1))
        value = row_weights @ (np.logaddexp(0, against) - against * ~is_hit)
        slopes = row_weights * (expit(against) - ~is_hit) * np.vecdot(masses, rivals) / totals
        return value + pulls @ weights**2 / 2, slopes @ inputs + pulls * weights

    found = minimize(objective, np.zeros(len(pulls)), jac=True, method="L-BFGS-B").x
    return found[:-1] / spread, float(found[-1] - found[:-1] @ (centre / spread))


def level_confidence(scores: Array, truth: Array, row_weights: Array, tempering: Array) -> Array:
    """Move ``a`` a little, so that the best class's mean probability is its hit rate."""
    hit_rate = np.average(truth[np.arange(len(scores)), scores.argmax(axis=1)], weights=row_weights)
    tempered = temper(scores, tempering)

    def excess(shift: float) -> float:
        best = 1 / np.exp(tempered * math.exp(shift)).sum(axis=1)
        return abs(np.average(best, weights=row_weights) - hit_rate)

    shift = minimize_scalar(excess, bounds=(-0.2, 0.2), options={"xatol": 0.005}).x
    return np.add(tempering, (shift, 0))


def logistic_weights(inputs: Array, truth: Array, start: Array, counts: Array | int = 1) -> Array:
    """Regress ``truth`` on the last axis of ``inputs``, with a light pull to ``start``.

    Each entry stands for ``counts`` like it.
    """
    inputs, truth, counts = inputs.reshape(truth.size, -1), truth.ravel(), np.ravel(counts)

    def objective(weights: Array) -> tuple[float, Array]:
        logits, away = inputs @ weights, weights - start
        value = np.sum(counts * (np.logaddexp(0, logits) - logits * truth)) + away @ away / 2
        return value, (counts * (expit(logits) - truth)) @ inputs + away

    return minimize(objective, start, jac=True, method="L-BFGS-B").x


def log_odds(scores: Array, link: Array) -> Array:
    """Apply a rising line with one bend: its slope, its intercept, the bend and the slope after."""
    slope, intercept, bend, upper_slope = link.tolist()
    return slope * scores + intercept + (upper_slope - slope) * np.maximum(scores - bend, 0)


def with_tail(best: tuple[Array, Array], truth: Array) -> tuple[tuple[Array, ...], Array]:
    """Return the index of the ``best``, the true and some other labels, and what each stands for.

    Thousands of unlikely labels add up, so a link must fit them too.
    """
    step, counts = 1 + truth.shape[1] // _N_TAIL, np.zeros(truth.shape, np.int32)
    for row, first in enumerate(np.random.default_rng(0).integers(step, size=len(counts))):
        counts[row, first::step] = step
    counts[best] = counts[truth] = 1
    places = counts.nonzero()
    return places, counts[places]


def best_link(scores: Array, truth: Array, counts: Array | int = 1) -> Array:
    """Fit `log_odds`. The many unlikely labels would make a straight line too sure of the rest."""
    ones = np.ones_like(scores)
    slope, intercept = logistic_weights(
        np.dstack([scores, ones]), truth, np.array([1.0, 0.0]), counts
    )
    bend = (_BEND - intercept) / max(slope, _FLATTEST)
    above = np.maximum(scores - bend, 0)
    inputs, start = np.dstack([scores - above, ones, above]), np.array([slope, intercept, slope])
    slope, intercept, upper_slope = logistic_weights(inputs, truth, start, counts)
    return np.array([max(slope, _FLATTEST), intercept, bend, max(upper_slope, _FLATTEST)])


def best_threshold(scores: Array, truth: Array, columns: Array, average: str) -> float:
    """Return the threshold with the best F1, if each row also gets its best candidate.

    All three are rows x candidates. ``columns`` gives their classes.
    """
    is_best = scores == scores.max(axis=1, keepdims=True)
    if average == "micro":  # It is the macro-F1 of one class that has all the labels.
        columns = np.zeros_like(columns)

    def count(chosen: Array) -> Array:
        return np.bincount(columns[chosen], minlength=columns.max() + 1)

    def macro_f1(threshold: float) -> float:
        chosen = (scores > threshold) | is_best
        return np.mean(2 * count(chosen & truth) / np.maximum(count(chosen) + n_true, 1))

    # From a quarter as many labels as are true, to four times as many.
    n_true, shares = count(truth), truth.mean() * np.geomspace(0.25, 4, 33)
    thresholds = np.quantile(scores, 1 - np.minimum(shares, 1))
    results = np.array([macro_f1(threshold) for threshold in thresholds])
    # Macro-F1 has a broad top, whose low end buys a few rare labels with many wrong ones.
    goal = results.max() * (1 if average == "micro" else _NEARLY)
    return float(thresholds[np.argmax(results >= goal)])

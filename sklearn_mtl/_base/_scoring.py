"""Scores of a batch of rows against stored weights, and the best classes among them."""

from typing import Any

import numpy as np

from .._engine import prefetch
from .._runtime import Array, Matrix, Rows, as_rows, inlined, kernel, lean_kernel, to_fixed_tuple

_NO_INDEX = np.empty(0, np.int32)
#: For fewer dense rows than this, BLAS cannot repay converting the weights to their type.
_BLAS_ROWS = 8
#: Up to this many classes, a loop over them is too short for vector instructions.
_FEW_CLASSES = 15
#: With fewer classes, sparse columns are slower than dense ones.
_SHORT_COLUMN = 64
#: Full columns that are added in one pass over the scores.
_GROUP = 8
#: Scores that `_select` rules out at once, with vector instructions.
_STRETCH = 64


def scores(X: Matrix, coef: Matrix, intercept: Array) -> Array:
    """Return ``X @ coef.T + intercept`` in X's type. ``coef`` is CSC or in Fortran order."""
    intercept, n_classes = np.asarray(intercept, X.dtype), len(intercept)
    is_dense, size = isinstance(coef, np.ndarray), n_classes * X.shape[1]
    # Dense rows want BLAS. Enough rows repay converting the weights.
    prefers_dense = n_classes < _SHORT_COLUMN or isinstance(X, np.ndarray)
    if not is_dense and prefers_dense and size < min(2**22, 64 * X.size):
        coef, is_dense = coef.toarray("F"), True
    if is_dense and isinstance(X, np.ndarray) and (len(X) >= _BLAS_ROWS or size < 2**13):
        out = (X @ coef.T).astype(X.dtype, copy=False)
        out += intercept
        return out

    out = np.empty((X.shape[0], n_classes), X.dtype)
    if not is_dense:
        columns = coef.indptr, coef.indices, coef.data
        _multiply(as_rows(X), columns, bool(coef.has_canonical_format), intercept, out)
    elif n_classes > _FEW_CLASSES:
        _multiply(as_rows(X), (_NO_INDEX, _NO_INDEX, coef.ravel("F")), True, intercept, out)
    else:
        _multiply_few(as_rows(X), coef.ravel("F"), intercept, out)
    return out


def break_ties(probabilities: Array, scores: Array) -> Array:
    """Lower by one bit what rounding made as likely as a row's best class, so argmax finds it."""
    best, found = scores.argmax(axis=1), probabilities.argmax(axis=1)
    for i in np.flatnonzero(best != found):
        row = probabilities[i]
        is_tied = (row == row[best[i]]) & (scores[i] < scores[i, best[i]])
        row[is_tied] = np.nextafter(row[is_tied], 0)
    return probabilities


def top_k(scores: Array, k: int) -> tuple[Array, Array]:
    """Return the columns and values of each row's k best scores. Earlier columns win ties."""
    if k > min(64, max(16, scores.shape[1] / 4)):  # The kernel's insertion sort would gain nothing.
        columns = _least(-scores, k)
    else:
        columns = np.empty((len(scores), k), np.intp)
        _select(scores, columns)
    return columns, scores[np.arange(len(scores))[:, None], columns]


def _least(costs: Array, k: int) -> Array:
    """Return the first k columns of a stable argsort, without sorting the rest if it can."""
    if 2 * k > costs.shape[1]:
        return np.argsort(costs, axis=1, kind="stable")[:, :k]
    is_kept = costs <= np.partition(costs, k - 1, axis=1)[:, [k - 1]]
    for i in np.flatnonzero(np.count_nonzero(is_kept, axis=1) != k):  # Ties at the last place.
        is_kept[i] = False
        is_kept[i, np.argsort(costs[i], kind="stable")[:k]] = True
    places = np.flatnonzero(is_kept).reshape(-1, k)
    order = np.argsort(costs.take(places), axis=1, kind="stable")
    return np.take_along_axis(places, order, axis=1) % costs.shape[1]


# Positions are unsigned below. That spares numba's test for negative indices, so loops vectorise.


def _multiply(rows: Rows, columns: Rows, is_canonical: bool, intercept: Array, out: Array) -> None:
    """Set ``out = rows @ columns + intercept``. Without indices, ``columns`` is dense.

    In canonical columns the classes rise, so those of a full column need not be read.
    """
    indptr, _, values = rows
    longest = len(values) if len(out) == 1 else np.diff(indptr).max(initial=0)
    room = np.empty((2, longest), np.uint64), np.empty(longest, values.dtype)
    _add_columns(rows, columns, is_canonical, intercept, out, *room)


@lean_kernel
def _add_columns(
    rows: Rows,
    columns: Rows,
    is_canonical: bool,
    intercept: Array,
    out: Array,
    spans: Array,
    factors: Array,
) -> None:
    indptr, features, values = rows
    starts, classes, weights = columns
    n_classes, longest = out.shape[1], len(factors)
    # A row's full columns fill these from the front, and the others from the back.
    firsts, stops = spans[0], spans[1]

    for i in range(len(out)):
        total, n_full, back = out[i], 0, longest
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            j = np.int64(features[p])
            start, stop = j * n_classes, (j + 1) * n_classes
            if len(starts):
                start, stop = np.int64(starts[j]), np.int64(starts[j + 1])
            prefetch(weights, start)
            if is_canonical and stop - start == n_classes:
                firsts[n_full], factors[n_full] = start, values[p]
                n_full += 1
            elif stop > start:
                back -= 1
                firsts[back], stops[back], factors[back] = start, stop, values[p]
                prefetch(classes, start)

        for c in range(np.uint64(n_classes)):
            total[c] = intercept[c]
        _add_full(total, weights, firsts, factors, n_full)
        for s in range(back, longest):
            q, upcoming = firsts[s], firsts[min(s + 1, longest - 1)]
            if is_canonical:
                q = _scatter_fours(total, classes, weights, q, stops[s], factors[s], upcoming)
            for rest in range(q, stops[s]):
                total[np.uint32(classes[rest])] += factors[s] * weights[rest]


@inlined
def _add_full(total: Array, weights: Array, firsts: Array, factors: Array, n_columns: int) -> None:
    """Add full columns, several in each pass over the scores."""
    n_grouped = n_columns - n_columns % _GROUP
    for s in range(0, n_grouped, _GROUP):
        first, x = to_fixed_tuple(firsts[s:], _GROUP), to_fixed_tuple(factors[s:], _GROUP)
        for c in range(np.uint64(len(total))):
            score = total[c]
            for g in range(_GROUP):
                score += x[g] * weights[first[g] + c]
            total[c] = score
    for s in range(n_grouped, n_columns):
        start, factor = firsts[s], factors[s]
        for c in range(np.uint64(len(total))):
            total[c] += factor * weights[start + c]


@inlined
def _scatter_fours(
    total: Array, classes: Array, weights: Array, q: Any, stop: Any, x: Any, upcoming: Any
) -> Any:
    """Add x times a column of distinct classes, four at a time, and return where its rest starts.

    Meanwhile fetch the upcoming column: a rare word's comes from main memory.
    """
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    while q + three < stop:
        prefetch(classes, upcoming)
        prefetch(weights, upcoming)
        a, b = np.uint32(classes[q]), np.uint32(classes[q + one])
        c, d = np.uint32(classes[q + two]), np.uint32(classes[q + three])
        total[a], total[b], total[c], total[d] = (
            total[a] + x * weights[q],
            total[b] + x * weights[q + one],
            total[c] + x * weights[q + two],
            total[d] + x * weights[q + three],
        )
        q, upcoming = q + four, upcoming + four
    return q


@lean_kernel
def _multiply_few(rows: Rows, weights: Array, intercept: Array, out: Array) -> None:
    """Do as `_multiply` does for dense weights, with up to four classes' sums in registers."""
    indptr, features, values = rows
    n_classes = np.uint64(out.shape[1])
    for i in range(len(out)):
        entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
        for first in range(0, out.shape[1] - 3, 4):
            a, b = intercept[first], intercept[first + 1]
            c, d = intercept[first + 2], intercept[first + 3]
            for p in entries:
                q, x = np.uint64(features[p]) * n_classes + np.uint64(first), values[p]
                a, b = a + x * weights[q], b + x * weights[q + np.uint64(1)]
                c, d = c + x * weights[q + np.uint64(2)], d + x * weights[q + np.uint64(3)]
            out[i, first], out[i, first + 1], out[i, first + 2], out[i, first + 3] = a, b, c, d
        for last in range(n_classes - n_classes % np.uint64(4), n_classes):
            total = intercept[last]
            for p in entries:
                total += values[p] * weights[np.uint64(features[p]) * n_classes + last]
            out[i, last] = total


@kernel
def normalised_sigmoids(scores: Array) -> Array:
    """Return the logistic function of the scores, with each row scaled to sum to 1."""
    out, sigmoids = np.empty_like(scores), np.empty(scores.shape[1])
    for i in range(len(scores)):
        best, total = scores[i, 0], 0.0
        for score in scores[i]:
            best = max(best, score)
        # Below -40 the function is exp, so a shift that prevents underflow changes no ratio.
        origin, shift = (np.float64(best), -40.0) if best < -40 else (0.0, 0.0)
        for c in range(len(sigmoids)):
            sigmoids[c] = 1 / (1 + np.exp(origin - scores[i, c] - shift))
            total += sigmoids[c]
        for c in range(len(sigmoids)):
            out[i, c] = sigmoids[c] / total
    return out


@lean_kernel
def _select(scores: Array, best: Array) -> None:
    """Fill each row of ``best`` with the columns of the highest scores, best first."""
    k = best.shape[1]
    for i in range(len(scores)):
        row, kept, worst = scores[i], best[i], scores[i, 0]
        for start in range(0, len(row), _STRETCH):
            stop, n_better = min(start + _STRETCH, len(row)), 0
            for c in range(np.uint64(start), np.uint64(stop)):
                n_better += row[c] > worst
            for column in range(start, stop if n_better or start < k else start):
                if column < k or row[column] > worst:
                    place = min(column, k - 1)
                    while place and row[column] > row[kept[place - 1]]:
                        kept[place] = kept[place - 1]
                        place -= 1
                    kept[place] = column
                    worst = row[kept[min(column, k - 1)]]

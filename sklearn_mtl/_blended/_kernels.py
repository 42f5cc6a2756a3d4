"""The loops that turn scores into evidence and profiles, and blend the evidence."""

import math

import numpy as np

from .._runtime import Array, Rows, lean_kernel


@lean_kernel
def inherit(
    indptr: Array,
    ancestors: Array,
    shares: tuple[Array, Array],
    eldest: Array,
    scores: Array,
    log_probabilities: Array,
    out: Array,
) -> None:
    """Sum over each class's ancestors: their scores by each of two shares, and the logarithms.

    The first three are the arrays of CSR classes x ancestors. A class copies the sums of its
    ``eldest`` sibling. ``out`` is 3 x rows x classes.
    """
    even, near = shares
    for i in range(len(scores)):
        for c in range(len(indptr) - 1):
            if eldest[c] < c:
                for kind in range(3):
                    out[kind, i, c] = out[kind, i, eldest[c]]
                continue
            mean = nearest = path = 0.0
            for p in range(np.uint64(indptr[c]), np.uint64(indptr[c + 1])):
                ancestor = np.uint64(ancestors[p])
                mean += even[p] * scores[i, ancestor]
                nearest += near[p] * scores[i, ancestor]
                path += log_probabilities[i, ancestor]
            out[0, i, c], out[1, i, c], out[2, i, c] = mean, nearest, path


@lean_kernel
def vote(
    ballots: Rows, likeness: Array, voters: Array, powers: tuple[float, float], out: Array
) -> None:
    """Tally a vote for each power of the likeness, and then each class's greatest likeness.

    ``ballots`` is CSR rows x classes. ``out`` is 3 x rows x classes, and zero on entry.
    """
    (indptr, classes, weights), low, high = ballots, float(powers[0]), float(powers[1])
    for i in range(len(voters)):
        broad = narrow = 0.0
        for v in range(voters.shape[1]):
            broad += math.pow(likeness[i, v], low)
            narrow += math.pow(likeness[i, v], high)
        for v in range(voters.shape[1] if narrow else 0):
            own, voter = likeness[i, v], voters[i, v]
            shares = math.pow(own, low) / broad, math.pow(own, high) / narrow
            for p in range(indptr[voter], indptr[voter + 1]):
                c = classes[p]
                out[0, i, c] += shares[0] * weights[p]
                out[1, i, c] += shares[1] * weights[p]
                out[2, i, c] = max(out[2, i, c], own)


@lean_kernel
def add_scaled(total: Array, weight: float, kind: Array) -> None:
    """Do ``total += weight * kind`` for rows x classes, in one pass."""
    for i in range(len(total)):
        for c in range(total.shape[1]):
            total[i, c] += weight * kind[i, c]


@lean_kernel
def soften(
    scores: Array,
    parted: Array,
    size: int,
    temperature: float,
    scale: float,
    shares: Array,
    columns: Array,
    lengths: Array,
) -> int:
    """Write each row's profile, end to end, and return the number of entries.

    Its shares are ``exp(score / temperature)`` less that of the *floor*, which is the best score
    after the first ``size``. Its length is ``scale * sqrt(best - floor)``. A further score of 0,
    for no evidence, gives even a lone class something to stand out from.

    ``parted`` has the scores with the best ``size`` last, and the next best just before them.
    """
    n_classes, n = scores.shape[1], 0
    for i in range(len(scores)):
        top, last = 0.0, np.inf
        for c in range(n_classes - size, n_classes):
            top, last = max(top, parted[i, c]), min(last, parted[i, c])
        floor = min(max(parted[i, n_classes - size - 1] if size < n_classes else 0.0, 0.0), last)
        start, base = n, math.exp((floor - top) / temperature)
        squares = max(math.exp(-top / temperature) - base, 0.0) ** 2
        for c in range(n_classes):
            if scores[i, c] > floor and n < start + size:
                share = math.exp((scores[i, c] - top) / temperature) - base
                shares[n], columns[n], squares, n = share, c, squares + share * share, n + 1
        factor = scale * math.sqrt((top - floor) / squares) if squares > 0 else 0.0
        for p in range(start, n):
            shares[p] *= factor
        lengths[i] = n - start
    return n

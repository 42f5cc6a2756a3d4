"""The loops that turn the scores of ancestors, and of similar rows, into those of classes."""

import numpy as np

from .._runtime import Array, Rows, lean_kernel


@lean_kernel
def inherit(
    indptr: Array,
    ancestors: Array,
    shares: tuple[Array, Array],
    scores: Array,
    log_probabilities: Array,
    out: Array,
) -> None:
    """Sum over each class's ancestors: their scores by each of two shares, and the logarithms.

    The first three are the arrays of CSR classes x ancestors. ``out`` is 3 x rows x classes.
    """
    even, near = shares
    for i in range(len(scores)):
        for c in range(len(indptr) - 1):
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
    indptr, classes, weights = ballots
    for i in range(len(voters)):
        for kind, power in enumerate(powers):
            total = 0.0
            for value in likeness[i]:
                total += value**power
            for v in range(voters.shape[1] if total else 0):
                share = likeness[i, v] ** power / total
                for p in range(indptr[voters[i, v]], indptr[voters[i, v] + 1]):
                    out[kind, i, classes[p]] += share * weights[p]
        for v in range(voters.shape[1]):
            for p in range(indptr[voters[i, v]], indptr[voters[i, v] + 1]):
                out[2, i, classes[p]] = max(out[2, i, classes[p]], likeness[i, v])

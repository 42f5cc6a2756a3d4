"""The kernels that lead rows down a `Tree`.

A branch with score s is taken with probability ``expit(sharpness * s)``, and a class has the
probability P of its likeliest path. Its score is ``logit(P) / sharpness``: s itself for a child of
the root, and above 0 where P is above a half.

P only falls along a path. Forks are therefore opened best first, at most ``beam`` of each depth.
That opens the same forks as a beam search level by level, but can stop as soon as the k best
classes are certain.
"""

import math

import numpy as np

from ..._engine import prefetch
from ..._runtime import Array, Rows, inlined, lean_kernel

#: The score of the classes that a search does not reach. Those that it reaches score higher.
UNREACHED = -1e6
#: The features of a row that are looked up side by side.
_TOGETHER = 64
_EVEN_ODDS = math.log(0.5)


@inlined
def _log_expit(x: float) -> float:
    return min(x, 0.0) - math.log1p(math.exp(-abs(x)))


@inlined
def _score_branches(
    rows: Rows,
    i: int,
    by_feature: Rows,
    intercepts: Array,
    first: int,
    stop: int,
    spans: Array,
    out: Array,
) -> None:
    """Put row i's scores for the branches ``first:stop`` in ``out``.

    ``spans`` is scratch: where a feature's bisection stands, how much is left, and its end.
    """
    indptr, indices, data = rows
    starts, branches, weights = by_feature
    # Unsigned positions spare numba's test for negative indices.
    one, end, capacity = np.uint64(1), np.uint64(indptr[i + 1]), np.uint64(len(spans))
    width, last = np.uint64(stop - first), np.uint64(len(branches) - 1)
    for place in range(width):
        out[place] = intercepts[np.uint64(first) + place]
    for base in range(np.uint64(indptr[i]), end, capacity):
        # Each feature's weights are bisected for the first branch. The time goes on waiting for
        # memory, so many features take each step together.
        count, longest = min(capacity, end - base), np.uint64(0)
        for j in range(count):
            feature = np.uint64(indices[base + j])
            spans[j, 0], spans[j, 1] = starts[feature], starts[feature + one] - starts[feature]
            spans[j, 2] = starts[feature + one]
            if spans[j, 1] == len(intercepts):  # A full column needs no search.
                spans[j, 0], spans[j, 1] = spans[j, 0] + np.uint64(first), 0
            longest = max(longest, spans[j, 1])
        while first and longest:
            for j in range(count):
                q, length = spans[j, 0], spans[j, 1]
                half = length >> one
                # The sign as a mask. LLVM would make a comparison into a branch, and mispredict it.
                ahead = np.int64(branches[min(q + half, last)]) - first
                spans[j, 0], spans[j, 1] = q + (np.uint64(ahead >> 63) & (length - half)), half
            longest >>= one
        for j in range(count):
            prefetch(branches, spans[j, 0])
            prefetch(weights, spans[j, 0])
        for j in range(count):
            x, start = data[base + j], spans[j, 0]
            if start < start + width <= spans[j, 2] and branches[start + width - one] == stop - 1:
                for place in range(width):  # Every branch has a weight.
                    out[place] += x * weights[start + place]
                continue
            for q in range(start, spans[j, 2]):
                if branches[q] >= stop:
                    break
                out[np.uint64(branches[q] - first)] += x * weights[q]


@inlined
def _best_place(scores: Array, count: int) -> int:
    best, highest = 0, scores[0]
    for place in range(count):
        if scores[place] > highest:
            best, highest = place, scores[place]
    return best


@inlined
def _rank(classes: Array, scores: Array, label: int, score: float) -> None:
    """Insert a class into a ranking, or move it up. Earlier classes win ties."""
    place = 0
    while place < len(classes) - 1 and classes[place] != label:
        place += 1
    while place >= 0 and (score, -label) > (scores[place], -classes[place]):
        if place and (score, -label) > (scores[place - 1], -classes[place - 1]):
            classes[place], scores[place] = classes[place - 1], scores[place - 1]
        else:
            classes[place], scores[place] = label, score
        place -= 1


@inlined
def _precedes(cost: float, key: int, other_cost: float, other_key: int) -> bool:
    return cost < other_cost or (cost == other_cost and key < other_key)


@inlined
def _enqueue(costs: Array, keys: Array, size: int, cost: float, key: int) -> None:
    """Add to a heap of ``size`` entries, which has the least cost first."""
    place = size
    while place and _precedes(cost, key, costs[(place - 1) >> 1], keys[(place - 1) >> 1]):
        costs[place], keys[place] = costs[(place - 1) >> 1], keys[(place - 1) >> 1]
        place = (place - 1) >> 1
    costs[place], keys[place] = cost, key


@inlined
def _dequeue(costs: Array, keys: Array, size: int) -> None:
    """Drop the first entry of a heap, which leaves ``size``."""
    cost, key, place = costs[size], keys[size], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if _precedes(costs[child + 1], keys[child + 1], costs[child], keys[child]):
            child += 1  # If this is the entry that is being placed, the test below ends the loop.
        if not _precedes(costs[child], keys[child], cost, key):
            break
        costs[place], keys[place] = costs[child], keys[child]
        place = child
    costs[place], keys[place] = cost, key


def room_to_score(n_branches: int) -> tuple[Array, Array]:
    """Return the work arrays of `best_branches`."""
    return np.empty(n_branches), np.empty((_TOGETHER, 3), np.uint64)


def room_to_search(n_branches: int, n_forks: int) -> tuple[Array, ...]:
    """Return the work arrays of `search`. No branch enters its queue twice."""
    size = n_branches + 1
    return *room_to_score(2 * size), np.empty(size, np.int64), np.zeros((2, n_forks + 1), np.int64)


@lean_kernel
def search(
    known: Array | None,
    rows: Rows | None,
    by_feature: Rows,
    intercepts: Array,
    starts: Array,
    targets: Array,
    sharpness: float,
    beam: int,
    multi_label: bool,
    only_likely: bool,
    classes: Array,
    scores: Array,
    room: tuple[Array, ...],
) -> int:
    """Fill each row of ``classes`` and ``scores`` with the best classes; return the forks opened.

    Either ``known`` has each row's score for every branch, or ``rows`` are scored as needed.
    If ``classes`` has no columns, ``scores`` has one for every class. With ``multi_label``, forks
    with P above a half are opened even if the beam is full. With ``only_likely``, others are
    opened only as far as it takes to find the best class.
    """
    reals, spans, keys, counts = room
    costs, local, last_visit, n_opened = reals, reals[len(keys) :], counts[0], counts[1]
    visit = total = 0
    for i in range(len(scores)):
        for place in range(scores.shape[1]):
            scores[i, place] = UNREACHED
        for place in range(classes.shape[1]):
            classes[i, place] = place
        # In a DAG, a full beam can shut every way down. The greedy path always arrives.
        for width in (beam, 1):
            greedy = width == 1 and not multi_label
            visit, deepest, arrived, bound = visit + 1, 0, False, -np.inf
            costs[0], keys[0], n_queued = 0.0, 0, 1  # A key holds a fork above its depth.
            while n_queued:
                cost, fork, depth = costs[0], keys[0] >> 32, keys[0] & 0xFFFFFFFF
                n_queued -= 1
                _dequeue(costs, keys, n_queued)
                if -cost < bound:
                    break
                is_full = n_opened[depth] >= width and not (multi_label and -cost > _EVEN_ODDS)
                if is_full or last_visit[fork] == visit:
                    continue
                last_visit[fork], deepest, total = visit, max(deepest, depth), total + 1
                n_opened[depth] += 1

                first, stop = starts[fork], starts[fork + 1]
                if known is not None:
                    for at in range(np.uint64(stop - first)):
                        local[at] = known[i, np.uint64(first) + at]
                if rows is not None:
                    _score_branches(rows, i, by_feature, intercepts, first, stop, spans, local)
                best = _best_place(local, stop - first)
                for turn in range(stop - first):
                    # The best branch goes first, to raise the bound for the others.
                    place = best if turn == 0 else turn - (turn <= best)
                    margin = sharpness * local[np.uint64(place)]
                    if min(margin, 0.0) - cost < bound:  # Spares most classes the logarithms.
                        continue
                    target = targets[first + place]
                    if greedy and place != best and max(target, targets[first + best]) >= 0:
                        continue
                    log_p = _log_expit(margin) - cost
                    if target >= 0:
                        _enqueue(
                            costs, keys, n_queued, -log_p, (np.int64(target) << 32) + depth + 1
                        )
                        n_queued += 1
                        continue
                    score = local[np.uint64(place)]
                    if cost:
                        score = (log_p - math.log(-math.expm1(min(log_p, -1e-300)))) / sharpness
                    # NaN, from scores that overflow, fails the comparison.
                    score = score if score > UNREACHED else UNREACHED + 1
                    arrived = True
                    if classes.shape[1]:
                        _rank(classes[i], scores[i], ~target, score)
                        if scores[i, -1] > UNREACHED + 1:
                            bound = _log_expit(sharpness * scores[i, -1]) * (1 + 1e-9) - 1e-299
                    else:
                        scores[i, ~target] = max(scores[i, ~target], score)
                        if only_likely:
                            bound = max(bound, min(log_p, _EVEN_ODDS) * (1 + 1e-9))
            for depth in range(deepest + 1):
                n_opened[depth] = 0
            if arrived:
                break
    return total


@lean_kernel
def best_branches(
    rows: Rows,
    by_feature: Rows,
    intercepts: Array,
    starts: Array,
    chosen: Array,
    forks: Array,
    branches: Array,
    scores: Array,
    room: tuple[Array, Array],
) -> None:
    """Find the best branch of ``forks[j]`` for row ``chosen[j]``, and its score."""
    local, spans = room
    for j, fork in enumerate(forks):
        first, stop = starts[fork], starts[fork + 1]
        _score_branches(rows, chosen[j], by_feature, intercepts, first, stop, spans, local)
        best = _best_place(local, stop - first)
        branches[j], scores[j] = first + best, local[best]

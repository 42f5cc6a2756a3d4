"""The kernels of `StructuredAscent`. Its module describes the problem."""

import numpy as np

from ..._runtime import Array, Rows, inlined, kernel

#: How the taxonomy's distance enters a constraint.
UNIT, MARGIN, SLACK = range(3)

#: ``scale * (score[winner] - score[loser]) >= target - slack``, and its dual variable. A row's
#: first constraint is all zeros, which says that its slack is not negative.
CONSTRAINT = np.dtype(
    [("winner", "i4"), ("loser", "i4"), ("scale", "f4"), ("target", "f4"), ("dual", "f8")]
)
#: The most constraints that a visit adds to a row.
NEW_CONSTRAINTS = 8


@inlined
def _span(indptr: Array, i: int) -> range:
    # Unsigned positions spare numba's test for negative indices.
    return range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))


@inlined
def _dot(matrix: Rows, i: int, vector: Array) -> float:
    total = 0.0
    for p in _span(matrix[0], i):
        total += matrix[2][p] * vector[np.uint32(matrix[1][p])]
    return total


@inlined
def _add(matrix: Rows, i: int, step: float, vector: Array) -> None:
    for p in _span(matrix[0], i):
        vector[np.uint32(matrix[1][p])] += step * matrix[2][p]


@kernel
def sweep(
    rows: Rows,
    rare_products: Rows,
    winners: Rows,
    steps: Array,
    squared_norms: Array,
    costs: Array,
    rivals: Array,
    rescaling: int,
    factor: Rows,
    n_nodes: int,
    table: Array,
    constraints: Array,
    counts: Array,
    order: Array,
    update: bool,
    row_gaps: Array,
) -> float:
    """Visit the rows in ``order`` and, if ``update``, maximise the dual over each row's variables.

    ``steps`` stands for the values of ``rows`` in updates of the table. ``row_gaps`` receives each
    row's share of the duality gap, from before its step. Return the sum of the duals times their
    margins.
    """
    n_outputs, capacity = table.shape[1], constraints.shape[1]
    sums, changes = np.empty(n_outputs, np.float32), np.zeros(n_outputs, np.float32)
    is_held = np.zeros(n_outputs, np.bool_)
    node_scores, scratch = np.empty(n_nodes), np.zeros(n_nodes)
    violations, moves, gram = np.empty(capacity), np.empty(capacity), np.empty((capacity, capacity))
    lengths = np.zeros(n_outputs)
    for output in range(n_outputs):
        for p in _span(factor[0], output):
            lengths[output] += np.float64(factor[2][p]) ** 2
    total = 0.0
    for i in order:
        _sum_outputs(rows, rare_products, i, table, constraints, counts, sums)
        node_scores[:] = 0
        for output in range(n_outputs):
            _add(factor, output, sums[output], node_scores)

        own, count = constraints[i], counts[i]
        violations[0] = worst = gap = 0.0
        least = 0.0 if own[0].dual > 0 else np.inf
        for j in range(1, count):
            c = own[j]
            margin = _dot(factor, c.winner, node_scores) - _dot(factor, c.loser, node_scores)
            violations[j] = c.target - c.scale * margin
            worst, least = max(worst, violations[j]), min(least, violations[j])
            gap -= c.dual * violations[j]
            total += c.dual * c.scale * margin
            is_held[c.loser] = True

        # The worst of the other constraints are sorted into the free places behind those.
        size, room = count, min(capacity, count + NEW_CONSTRAINTS)
        for p in _span(winners[0], i):
            winner = winners[1][p]
            score = _dot(factor, winner, node_scores)
            _add(factor, winner, 1.0, scratch)
            for loser in range(rivals[winner, 0], rivals[winner, 1]):
                if loser == winner or is_held[loser]:
                    continue
                target = 1.0
                if rescaling != UNIT:
                    target = (lengths[winner] + lengths[loser]) / 2 - _dot(factor, loser, scratch)
                scale = target if rescaling == SLACK else 1.0
                violation = target - scale * (score - _dot(factor, loser, node_scores))
                worst = max(worst, violation)
                if violation <= least or room == count:
                    continue
                if size < room or violation > violations[size - 1]:
                    size = min(size + 1, room)
                    j = size - 1
                    while j > count and violation > violations[j - 1]:
                        own[j], violations[j] = own[j - 1], violations[j - 1]
                        j -= 1
                    c, violations[j] = own[j], violation
                    c.winner, c.loser, c.scale, c.target, c.dual = winner, loser, scale, target, 0
            _add(factor, winner, -1.0, scratch)
        for j in range(1, count):
            is_held[own[j].loser] = False
        row_gaps[i] = gap + costs[i] * worst
        if not update or size == 1:
            continue

        _fill_gram(factor, own, size, squared_norms[i], scratch, gram)
        _ascend(gram, own, size, violations, moves)
        counts[i] = 1
        for j in range(1, size):
            c = own[j]
            changes[c.winner] += c.scale * moves[j]
            _update(rows, steps, i, c.loser, -c.scale * moves[j], table)
            if c.dual > 0:
                own[counts[i]] = c
                counts[i] += 1
        for p in _span(winners[0], i):
            _update(rows, steps, i, winners[1][p], changes[winners[1][p]], table)
            changes[winners[1][p]] = 0
    return total


@inlined
def _sum_outputs(
    rows: Rows,
    rare_products: Rows,
    i: int,
    table: Array,
    constraints: Array,
    counts: Array,
    sums: Array,
) -> None:
    """Set ``sums = U x_i``: by the table for frequent features, by the duals for rare ones."""
    sums[:] = 0
    for p in _span(rows[0], i):
        feature, x = np.uint32(rows[1][p]), rows[2][p]
        for output in range(np.uint64(len(sums))):
            sums[output] += x * table[feature, output]
    for p in _span(rare_products[0], i):
        other = rare_products[1][p]
        for j in range(1, counts[other]):
            c = constraints[other, j]
            pull = rare_products[2][p] * c.scale * c.dual
            sums[c.winner] += pull
            sums[c.loser] -= pull


@inlined
def _update(rows: Rows, steps: Array, i: int, output: int, change: float, table: Array) -> None:
    if change:
        for p in _span(rows[0], i):
            table[np.uint32(rows[1][p]), np.uint32(output)] += np.float32(change) * steps[p]


@inlined
def _fill_gram(
    factor: Rows, own: Array, size: int, squared_norm: float, scratch: Array, gram: Array
) -> None:
    """Find how much each dual of a row lowers each violation. ``scratch`` is zero, and stays so."""
    gram[0, 0] = 0
    for j in range(1, size):
        c = own[j]
        _add(factor, c.winner, 1.0, scratch)
        _add(factor, c.loser, -1.0, scratch)
        gram[j, 0] = gram[0, j] = 0
        for k in range(1, j + 1):
            product = _dot(factor, own[k].winner, scratch) - _dot(factor, own[k].loser, scratch)
            gram[j, k] = gram[k, j] = squared_norm * c.scale * own[k].scale * product
        for output in (c.winner, c.loser):
            for p in _span(factor[0], output):
                scratch[factor[1][p]] = 0


@inlined
def _ascend(gram: Array, own: Array, size: int, violations: Array, moves: Array) -> None:
    """Shift the duals from the least violated constraint to the worst, until they nearly agree."""
    moves[:size], enough = 0, 0.0
    for _ in range(4 * size):
        up, down = 0, -1
        for j in range(size):
            if violations[j] > violations[up]:
                up = j
            if own[j].dual > 0 and (down < 0 or violations[j] < violations[down]):
                down = j
        slope = violations[up] - violations[down]
        if down < 0 or not slope > enough:
            break
        enough = max(enough, slope / 20)
        curvature = max(gram[up, up] + gram[down, down] - 2 * gram[up, down], 0.0)
        step = min(slope / curvature, own[down].dual)
        own[up].dual += step
        own[down].dual -= step
        moves[up] += step
        moves[down] -= step
        for j in range(size):
            violations[j] -= step * (gram[up, j] - gram[down, j])

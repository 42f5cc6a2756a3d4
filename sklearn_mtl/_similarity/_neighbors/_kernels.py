"""Products of queries with reference rows, fused with the choice of the k best.

Each query keeps its k best in a heap with the worst at the root. Of two equally similar
references, the later one is the worse. With s = q.q + r.r, the similarity is
T = q.r / (s - q.r), and

    T > t   if and only if   q.r > s * t / (1 + t).

``bars`` holds t / (1 + t) for the root of each heap, so turning a pair away takes no division.

Indices are unsigned wherever loops are hot: numba then omits its test for negative ones.
"""

import numpy as np

from ..._runtime import Array, Rows, inlined, kernel, lean_kernel

#: Similarity of a vacant place in a heap. A real one is at least -1/3.
VACANT = -0.5
#: The block's queries are screened in runs of this many.
_RUN = 64
#: The most features that `look_up` treats as common.
MOST_COMMON = 256
#: Passing over this many references costs as much as going over one posting again.
_SCAN_RATIO = 8


@inlined
def _better(similarity: float, row: int, other_similarity: float, other_row: int) -> bool:
    return similarity > other_similarity or (similarity == other_similarity and row < other_row)


@inlined
def _replace_worst(similarities: Array, neighbors: Array, similarity: float, row: int) -> float:
    """Put a better neighbour in place of the root of one heap, and return the new bar."""
    k, parent = len(similarities), 0
    while 2 * parent + 1 < k:
        child, right = 2 * parent + 1, min(2 * parent + 2, k - 1)
        if _better(similarities[child], neighbors[child], similarities[right], neighbors[right]):
            child = right
        if not _better(similarity, row, similarities[child], neighbors[child]):
            break
        similarities[parent], neighbors[parent] = similarities[child], neighbors[child]
        parent = child
    similarities[parent], neighbors[parent] = similarity, row
    bar = similarities[0] / (1 + similarities[0])
    # Just below, or rounding would turn some better pairs away, depending on the references' split.
    return bar - 1e-14 * abs(bar)


@inlined
def _screen(dots: Array, bars: Array, norms: Array, norm: float, candidates: Array) -> int:
    """List the queries whose product clears their bar, and return their number."""
    n_candidates = 0
    for first in range(0, len(bars), _RUN):
        start, stop = np.uint64(first), np.uint64(min(first + _RUN, len(bars)))
        n_cleared = 0
        for q in range(start, stop):  # This loop is SIMD, and seldom finds any.
            n_cleared += dots[q] > bars[q] * (norms[q] + norm)
        if n_cleared:
            for q in range(start, stop):
                candidates[np.uint64(n_candidates)] = q
                n_candidates += dots[q] > bars[q] * (norms[q] + norm)
    return n_candidates


def index_block(
    data: Array, indices: Array, indptr: Array, n_features: int, min_dense: int
) -> tuple[Array, Array, Array, Array]:
    """Turn a block of CSR queries into columns.

    A feature that ``min_dense`` queries have becomes row ``spans[f, 0]`` of ``columns``, and
    ``spans[f, 1]`` is -1. Any other has its queries and values in ``posted`` and ``values``,
    from ``spans[f, 0]`` up to ``spans[f, 1]``.
    """
    spans = np.zeros((n_features, 2), np.int32)
    n_dense, n_posted = _place_features(indices, min_dense, spans)
    columns = np.zeros((max(n_dense, 1), len(indptr) - 1), data.dtype)
    posted, values = np.empty(n_posted, np.uint16), np.empty(n_posted, data.dtype)
    _fill_block(data, indices, indptr, spans, columns, posted, values)
    return spans, columns, posted, values


@lean_kernel
def _place_features(indices: Array, min_dense: int, spans: Array) -> tuple[int, int]:
    """Start the ``spans``, and return the numbers of dense columns and of postings."""
    for feature in indices:
        spans[feature, 1] += 1
    n_dense = n_posted = 0
    for f in range(len(spans)):
        count = spans[f, 1]
        if count >= min_dense:
            spans[f, 0], spans[f, 1] = n_dense, -1
            n_dense += 1
        else:
            spans[f, 0] = spans[f, 1] = n_posted
            n_posted += count
    return n_dense, n_posted


@lean_kernel
def _fill_block(
    data: Array,
    indices: Array,
    indptr: Array,
    spans: Array,
    columns: Array,
    posted: Array,
    values: Array,
) -> None:
    for q in range(len(indptr) - 1):
        for j in range(indptr[q], indptr[q + 1]):
            feature = indices[j]
            end = spans[feature, 1]
            if end < 0:
                columns[spans[feature, 0], q] = data[j]
            else:
                posted[end], values[end] = q, data[j]
                spans[feature, 1] = end + 1


@inlined
def _add_columns(dots: Array, columns: Array, which: Array, weights: Array, count: int) -> None:
    """Add ``count`` weighted columns, four at a time so as to load and store ``dots`` less."""
    for j in range(0, count - 3, 4):
        a, b, c, d = which[j], which[j + 1], which[j + 2], which[j + 3]
        wa, wb, wc, wd = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for q in range(len(dots)):
            dots[q] += (wa * columns[a, q] + wb * columns[b, q]) + (
                wc * columns[c, q] + wd * columns[d, q]
            )
    for j in range(count - count % 4, count):
        a, wa = which[j], weights[j]
        for q in range(len(dots)):
            dots[q] += wa * columns[a, q]


def room_to_scan(n_queries: int, indptr: Array, dtype: np.dtype) -> tuple[Array, ...]:
    """Return the work arrays of `scan_sparse`, for references with this ``indptr``."""
    longest = np.diff(indptr).max(initial=0)
    dots, bars = np.zeros(n_queries, dtype), np.full(n_queries, VACANT / (1 + VACANT))
    which, lists = np.empty(longest, np.uint32), np.empty((longest, 2), np.uint32)
    return dots, bars, which, lists, *np.empty((2, longest), dtype), np.empty(n_queries, np.uint16)


@lean_kernel
def scan_sparse(
    spans: Array,
    columns: Array,
    posted: Array,
    values: Array,
    query_norms: Array,
    data: Array,
    indices: Array,
    indptr: Array,
    norms: Array,
    start: int,
    stop: int,
    first_self: int,
    similarities: Array,
    neighbors: Array,
    room: tuple[Array, ...],
) -> None:
    """Offer CSR references ``start`` to ``stop`` in order to the heaps of an indexed block.

    Query q does not take reference ``first_self + q``.
    """
    n_queries = len(query_norms)
    dots, bars, which, lists, dense_weights, list_weights, candidates = room
    n_open = n_queries  # Queries that would take a reference with which they share nothing.

    for row in range(start, stop):
        # Sort the row's features by kind without branching, so that their cache misses overlap.
        n_dense = n_lists = n_postings = 0
        for j in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            begin, end = spans[indices[j], 0], spans[indices[j], 1]
            which[n_dense], dense_weights[n_dense] = begin, data[j]
            lists[n_lists, 0], lists[n_lists, 1], list_weights[n_lists] = begin, end, data[j]
            n_dense += end < 0
            n_lists += end > begin
            n_postings += max(end - begin, 0)
        if n_dense:
            _add_columns(dots, columns, which, dense_weights, n_dense)
        for i in range(n_lists):
            weight = list_weights[i]
            for p in range(np.uint64(lists[i, 0]), np.uint64(lists[i, 1])):
                dots[posted[p]] += weight * values[p]

        norm = norms[row]
        few = not n_open and not n_dense and 8 * n_postings < n_queries
        n_candidates = 0
        if few:  # Going over the same postings again is quicker than screening every query.
            for i in range(n_lists):
                for p in range(np.uint64(lists[i, 0]), np.uint64(lists[i, 1])):
                    candidates[n_candidates] = posted[p]
                    n_candidates += 1
        else:
            n_candidates = _screen(dots, bars, query_norms, norm, candidates)
        for i in range(n_candidates):
            query = candidates[i]
            dot, total = dots[query], query_norms[query] + norm
            dots[query] = 0  # A query may be listed twice.
            if dot > bars[query] * total and row != first_self + query:
                similarity = dot / (total - dot)
                if similarity > similarities[query, 0]:
                    bar = _replace_worst(similarities[query], neighbors[query], similarity, row)
                    n_open -= bars[query] < 0 <= bar
                    bars[query] = bar
        for q in range(0 if few else n_queries):
            dots[q] = 0


#: Each feature's column among the common ones or -1, those columns as CSR, and its rows' lengths.
type Common = tuple[Array, Rows, Array]


@lean_kernel
def look_up(
    queries: Rows,
    query_norms: Array,
    columns: Rows,
    common: Common | None,
    least_norm: float,
    norms: Array,
    first_self: int,
    similarities: Array,
    neighbors: Array,
    dots: Array,
    spread: Array,
) -> None:
    """Fill the heaps of CSR queries, one by one, from the arrays of a `Postings`.

    A query's rare features are looked up. Its common ones would meet most references, yet add
    little: at most the product of the two rows' lengths over those features. So they are multiplied
    only with the references that this bound leaves a chance. ``dots`` and ``spread`` hold a zero
    for each reference and for `MOST_COMMON` features.
    """
    (data, indices, indptr), (values, posted, starts) = queries, columns
    for q in range(len(query_norms)):
        best, rows, norm, own = similarities[q], neighbors[q], query_norms[q], first_self + q
        n_postings, length = 0, 0.0
        for j in range(indptr[q], indptr[q + 1]):
            weight, feature = data[j], indices[j]
            if common is not None and common[0][feature] >= 0:
                spread[common[0][feature]], length = weight, length + weight * weight
            n_postings += starts[feature + 1] - starts[feature]
            for p in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                dots[posted[p]] += weight * values[p]

        if length or _SCAN_RATIO * n_postings > len(norms):
            heap, sizes = (best, rows), (norm, norms, least_norm)
            _offer(dots, None, spread, 0.0, sizes, own, VACANT, heap)
            if common is not None and length:
                # Any k references set a bar, and those that lead so far set a high one.
                floor, slack = 1.0, np.sqrt(length) * (1 + 1e-6)
                for i in range(len(rows)):
                    row = rows[i]
                    dot = dots[row] + _row_product(common[1], row, spread)
                    floor, best[i] = min(floor, dot / (norm + norms[row] - dot)), VACANT
                _offer(dots, common, spread, slack, sizes, own, floor, heap)
                _clear(spread)
            if q + 1 < len(query_norms):
                _clear(dots)
            continue

        # References that share nothing with the query matter only until it has k as good.
        for row in range(len(norms)):
            if best[0] >= 0:
                break
            similarity = dots[row] / (norm + norms[row] - dots[row])
            dots[row] = 0
            if similarity > best[0] and row != own:
                _replace_worst(best, rows, similarity, row)
        for j in range(indptr[q], indptr[q + 1]):
            feature = indices[j]
            for p in range(np.uint64(starts[feature]), np.uint64(starts[feature + 1])):
                other = posted[p]
                similarity = dots[other] / (norm + norms[other] - dots[other])
                dots[other] = 0
                if _better(similarity, other, best[0], rows[0]) and similarity > 0 and other != own:
                    _replace_worst(best, rows, similarity, np.int64(other))


@inlined
def _clear(values: Array) -> None:
    """Do ``values[:] = 0``, which takes numba far longer to compile."""
    for i in range(len(values)):
        values[i] = 0


@inlined
def _row_product(rows: Rows, row: int, vector: Array) -> float:
    (data, indices, indptr), total = rows, 0.0
    for p in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
        total += vector[indices[p]] * data[p]
    return total


@inlined
def _offer(
    dots: Array,
    common: Common | None,
    spread: Array,
    slack: float,
    sizes: tuple[float, Array, float],
    own: int,
    floor: float,
    heap: tuple[Array, Array],
) -> None:
    """Offer the references in order to a vacant heap, but for those below the similarity ``floor``.

    Their products are ``dots``, plus those of any ``common`` rows with ``spread``, which are at
    most ``slack`` times the rows' lengths. ``sizes`` has the squared norms of the query and of the
    references, and the least of those.
    """
    (best, rows), (norm, norms, least_norm) = heap, sizes
    bar = floor / (1 + floor) - 1e-12
    for first in range(0, len(norms), _RUN):
        start, stop = np.uint64(first), np.uint64(min(first + _RUN, len(norms)))
        n_cleared, lowest = np.int64(bar < 0), bar * (norm + least_norm)
        for r in range(start, stop):  # This loop is SIMD, and spares most runs their norms.
            n_cleared += dots[r] + (0.0 if common is None else slack * common[2][r]) > lowest
        for r in range(start, stop if n_cleared else start):
            most = dots[r] + (0.0 if common is None else slack * common[2][r])
            if most > bar * (norm + norms[r]) and np.int64(r) != own:
                dot = dots[r]
                if common is not None:
                    dot += _row_product(common[1], np.int64(r), spread)
                similarity = dot / (norm + norms[r] - dot)
                if similarity > best[0]:
                    bar = max(bar, _replace_worst(best, rows, similarity, np.int64(r)))


@inlined
def _dot(a: Array, b: Array) -> float:
    """Return a.b in double precision, summed in an order that depends on the length alone."""
    s0 = s1 = s2 = s3 = 0.0
    n = np.uint64(len(a))
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for j in range(np.uint64(0), n - n % four, four):
        s0 += np.float64(a[j]) * b[j]
        s1 += np.float64(a[j + one]) * b[j + one]
        s2 += np.float64(a[j + two]) * b[j + two]
        s3 += np.float64(a[j + three]) * b[j + three]
    for j in range(n - n % four, n):
        s0 += np.float64(a[j]) * b[j]
    return (s0 + s1) + (s2 + s3)


@lean_kernel
def squared_norms(data: Array, indptr: Array, norms: Array) -> None:
    """Set ``norms`` to x.x for each row, whose values are ``data[indptr[i]:indptr[i + 1]]``."""
    for i in range(len(norms)):
        row = data[indptr[i] : indptr[i + 1]]
        norms[i] = _dot(row, row)


@kernel
def scan_dense(
    estimates: Array,
    slack: float,
    queries: Array,
    query_norms: Array,
    references: Array,
    norms: Array,
    start: int,
    first_self: int,
    similarities: Array,
    neighbors: Array,
) -> None:
    """Offer dense references from ``start`` on to the heaps of a block.

    ``estimates`` are their products with the queries, within ``slack * (q.q + r.r)``. They only
    screen the pairs: BLAS may round equal rows differently, which would break ties at random.
    """
    n_queries = len(queries)
    bars, candidates = np.empty(n_queries), np.empty(n_queries, np.uint16)
    for q in range(n_queries):
        bars[q] = similarities[q, 0] / (1 + similarities[q, 0]) - slack
    for row in range(start, start + len(estimates)):
        norm = norms[row]
        for i in range(_screen(estimates[row - start], bars, query_norms, norm, candidates)):
            q = candidates[i]
            dot = _dot(queries[q], references[row])
            similarity = dot / (query_norms[q] + norm - dot)
            if similarity > similarities[q, 0] and row != first_self + q:
                bars[q] = _replace_worst(similarities[q], neighbors[q], similarity, row) - slack

"""Cutting rows into batches whose temporary arrays stay small."""

from collections.abc import Iterator

from sklearn import get_config

#: A batch of scores this large is still in cache when it is reduced.
_IN_CACHE = 2**23


def batches(n_rows: int, row_size: float, budget: float | None = None) -> Iterator[slice]:
    """Yield runs of rows, with at least one row and else at most ``budget`` in their summed sizes.

    Without a budget, sizes are bytes, and scikit-learn's ``working_memory`` is respected.
    """
    budget = budget or min(_IN_CACHE, get_config()["working_memory"] * 2**20)
    size = max(1, int(budget // max(row_size, 1)))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))

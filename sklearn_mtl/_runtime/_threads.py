"""Short passes over large arrays, on threads. joblib polls for results every 10 ms: too slowly."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ._parallel import local_workers

#: A pass over fewer entries than this does not repay starting a thread.
LEAST_SHARE = 2**21


def even_slices(n: int, n_slices: int) -> list[slice]:
    # scikit-learn's helper spends longer checking its arguments than a small job takes.
    return [slice(n * i // n_slices, n * (i + 1) // n_slices) for i in range(n_slices)]


def thread_runs(n_rows: int, n_entries: int, n_jobs: int | None, least: int = 0) -> list[slice]:
    """Cut rows into a run for each thread that their entries, ``least`` to each, would repay."""
    most = min(n_entries // max(LEAST_SHARE, least), n_rows)
    return even_slices(n_rows, min(most, local_workers(n_jobs)) if most > 1 else 1)


def on_threads[T](
    task: Callable[..., T], *arguments: Sequence[Any], n_threads: int | None = None
) -> list[T]:
    """Return ``list(map(task, *arguments))``. By default each call has a thread of its own."""
    if (n_threads := n_threads or len(arguments[0])) == 1:
        return [task(*own) for own in zip(*arguments, strict=True)]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(task, *arguments))

"""Running jobs on joblib's active backend: threads by default, or processes, or a dask cluster."""

import math
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import Any

from joblib import Parallel
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

#: What ``joblib.delayed(function)(...)`` returns.
Job = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]

#: Jobs for each worker at a time, on a backend that returns nothing until all are done.
_BATCH = 8

_thread_pools = cache(ThreadpoolController)


def run_jobs(
    jobs: Iterable[Job], n_jobs: int | None, shared: Iterable[object] = (), verbose: int = 0
) -> Generator[Any]:
    """Yield the results of the jobs, in order.

    ``shared`` lists the large objects that the jobs' arguments have in common, at any depth. A
    cluster's workers get each once. They keep a bare array, which may be the user's, for this call
    only. Anything else they keep for as long as it lives here, so it must never change.
    """
    if (cluster := dask_backend(n_jobs)) is not None:
        from ._dask import run_on_cluster

        yield from run_on_cluster(cluster, map(_elsewhere, jobs), shared)
        return
    backend, n_workers = _local_backend(), local_workers(n_jobs)
    if n_workers == 1 and not verbose:
        yield from (function(*args, **kwargs) for function, args, kwargs in jobs)
        return

    jobs = iter(jobs) if getattr(backend, "uses_threads", False) else map(_elsewhere, jobs)
    options = {"n_jobs": n_workers, "backend": backend, "verbose": verbose}
    if backend.supports_return_generator:
        yield from Parallel(return_as="generator", **options)(jobs)
    else:
        with Parallel(**options) as parallel:
            while batch := list(islice(jobs, _BATCH * n_workers)):
                yield from parallel(batch)


def dask_backend(n_jobs: int | None) -> Any:
    """Return joblib's dask backend if jobs go to its cluster, and otherwise None.

    A fit that is itself a job of the cluster, as in a search, stays on its worker. Spreading it
    would leave every worker with the data of every fit.
    """
    backend, default = get_active_backend(prefer="threads")
    if not _is_dask(backend) or (n_jobs or default) == 1:
        return None
    from ._dask import is_on_worker

    return None if is_on_worker() else backend


def worker_memory(cluster: Any) -> float:
    """Return the highest memory limit among the workers of a `dask_backend`, in bytes."""
    workers = cluster.client.scheduler_info(n_workers=-1)["workers"].values()
    return max((worker["memory_limit"] or math.inf for worker in workers), default=math.inf)


def is_in_job() -> bool:
    """Tell whether this thread is running a job for joblib, on any backend."""
    backend = get_active_backend()[0]
    if not _is_dask(backend):
        return bool(backend.nesting_level)
    from ._dask import is_on_worker

    return is_on_worker()


def local_workers(n_jobs: int | None) -> int:
    """Return how many threads or processes ``n_jobs`` means on this machine."""
    if n_jobs is None:
        backend, default = get_active_backend()
        n_jobs = 1 if _is_dask(backend) else default or backend.default_n_jobs
    return 1 if n_jobs == 1 else _local_backend().effective_n_jobs(n_jobs)


class _SerialBlas:
    """Holds BLAS to one thread, since its sums depend on their number.

    The limit is the whole process's, so it is lifted only when the last thread leaves.
    """

    def __init__(self) -> None:
        self._lock, self._limit, self._n_users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_users:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._limit.close()


serial_blas = _SerialBlas()


def _local_backend() -> Any:
    backend = get_active_backend(prefer="threads")[0]
    return ThreadingBackend(nesting_level=0) if _is_dask(backend) else backend


def _is_dask(backend: object) -> bool:
    # By name, since importing the class would import dask, which is slow.
    return type(backend).__name__ == "DaskDistributedBackend"


def _elsewhere(job: Job) -> Job:
    """Wrap a job for another process, which the limits of this one do not reach."""
    return _with_serial_blas, job, {}


def _with_serial_blas(function: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
    with serial_blas():
        return function(*args, **kwargs)

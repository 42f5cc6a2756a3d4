"""Jobs on a dask cluster, whose workers get the large inputs once and may come and go.

joblib's own backend scatters an input for one call, and fails if the worker that holds it dies.
Nor can jobs depend on a broadcast, whose copies dask drops whenever no job is waiting for them.

So a job only names its shared inputs. A worker that lacks one says so, is sent a copy under a key
of its own, and the job is submitted again. That serves first, new and restarted workers alike. Jobs
depend on nothing, so dask reruns them anywhere, and it frees the copies if this process dies.
"""

import asyncio
import io
import pickle
import warnings
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from distributed import Client, Future, as_completed, get_worker

#: Failed sends to one worker, and rounds of deaths of all workers with no job finished.
_MAX_FAILURES = 3

#: The copies of one object, by client and worker. dask keeps each while its future lives.
Copies = dict[tuple[str, str], Future]

#: By the ``id`` of each object that outlasts a call.
_lasting: dict[int, Copies] = {}


def run_on_cluster(backend: Any, jobs: Iterable[object], shared: Iterable[object]) -> Iterator[Any]:
    """Yield the results in order, as `run_jobs` does."""
    client, waiting = backend.client, enumerate(jobs)
    backend.effective_n_jobs(-1)  # Waits for a first worker, or says that there is none.
    inputs, finishing = _Inputs(client, shared), as_completed(loop=client.loop)
    running: dict[Future, tuple[int, _Order]] = {}
    results, n_yielded = {}, 0

    def submit(number: int, order: _Order) -> None:
        with warnings.catch_warnings():
            # The advice to scatter does not suit arguments that only one job has.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = client.submit(
                run_job, inputs.locate(order), pure=False, **backend.submit_kwargs
            )
        running[future] = number, order
        finishing.add(future)

    try:
        while True:
            # A job in hand for each thread, and no more: arguments wait on the scheduler.
            room = 2 * max(sum(client.nthreads().values()), 1) - len(running)
            for number, job in islice(waiting, max(room, 0)):
                submit(number, inputs.pack(job))
            if not running:
                return
            for future in finishing.next_batch():
                (number, order), result = running.pop(future), future.result()
                future.release()
                if isinstance(result, _Missing):
                    inputs.supply(result)
                    submit(number, order)
                else:
                    results[number] = result
                    inputs.attempts.clear()
            while n_yielded in results:
                yield results.pop(n_yielded)
                n_yielded += 1
    finally:
        for future in running:
            future.release()
        inputs.copies.clear()


def is_on_worker() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


class _Order:
    """A pickled job. It is no tuple or dataclass, which dask would take apart."""

    def __init__(self, pickled: bytes, keys: dict[int, dict[str, str]]) -> None:
        self.pickled = pickled
        #: For each shared input that the job names, the key of each worker's copy.
        self.keys = keys


@dataclass(frozen=True)
class _Missing:
    """The answer of a worker that lacks shared inputs."""

    worker: str
    #: For each of those, the key that it looked under, if it was told one.
    tried: dict[int, str | None]


@dataclass(frozen=True, eq=False)
class _Parcel:
    """A shared input on its way.

    It is pickled here because dask's own buffers may be misaligned, which changes NumPy's sums.
    """

    content: object

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (pickle.PickleBuffer(pickle.dumps(self.content, protocol=5)),)


def _unpack(pickled: bytes) -> _Parcel:
    return _Parcel(pickle.loads(pickled))


class _Inputs:
    """The shared inputs of one call, and the workers' copies of them."""

    def __init__(self, client: Client, shared: Iterable[object]) -> None:
        self._client = client
        # Numbers and the like, which have no attributes, are not worth a journey of their own.
        self._objects = {
            id(item): item
            for item in shared
            if isinstance(item, np.ndarray) or getattr(item, "__dict__", None)
        }
        self.copies = {name: _copies_of(item) for name, item in self._objects.items()}
        #: The failed sends to each worker that has asked for something since a job last finished.
        self.attempts: dict[str, int] = {}

    def pack(self, job: object) -> _Order:
        """Pickle a job, with names in place of its shared inputs."""
        file = io.BytesIO()
        pickler = _Pickler(file, self._objects)
        pickler.dump(job)
        return _Order(file.getvalue(), {name: {} for name in pickler.named})

    def locate(self, order: _Order) -> _Order:
        """Return the order with the keys of the copies that have been sent so far."""
        return _Order(order.pickled, {name: self._keys(name) for name in order.keys})

    def supply(self, missing: _Missing) -> None:
        """Send a worker what it lacks, unless that has been done since it looked."""
        client, worker = self._client, missing.worker
        self.attempts.setdefault(worker, 0)
        alive = client.nthreads().keys()
        if len(self.attempts.keys() - alive) > _MAX_FAILURES * max(len(alive), 1):
            raise RuntimeError("The workers keep dying as they receive X. Give each more memory.")
        for name, tried in missing.tried.items():
            if self._keys(name).get(worker) != tried:
                continue
            try:
                sent = client.scatter(_Parcel(self._objects[name]), workers=[worker], hash=False)
            except OSError, KeyError:  # As when it has just died.
                self.attempts[worker] += 1
                if self.attempts[worker] > _MAX_FAILURES and worker in client.nthreads():
                    raise
                return
            self.copies[name][client.id, worker] = sent

    def _keys(self, name: int) -> dict[str, Any]:
        copies = self.copies[name].items()
        return {worker: sent.key for (client, worker), sent in copies if client == self._client.id}


def _copies_of(item: object) -> Copies:
    if isinstance(item, np.ndarray):
        return {}
    if id(item) not in _lasting:
        _lasting[id(item)] = {}
        weakref.finalize(item, _lasting.pop, id(item))
    return _lasting[id(item)]


def run_job(order: _Order) -> Any:
    """On a worker, return the job's result or `_Missing`."""
    worker: Any = get_worker()
    keys = {name: by_worker.get(worker.address) for name, by_worker in order.keys.items()}

    async def look_up() -> dict[int, _Parcel]:
        return {name: worker.data[key] for name, key in keys.items() if key in worker.data}

    # The worker's store belongs to its event loop, which may be moving items to disk.
    found = asyncio.run_coroutine_threadsafe(look_up(), worker.loop.asyncio_loop).result()
    if len(found) < len(keys):
        return _Missing(worker.address, {name: keys[name] for name in keys.keys() - found.keys()})
    function, args, kwargs = _Unpickler(order.pickled, found).load()
    return function(*args, **kwargs)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, shared: dict[int, object]) -> None:
        super().__init__(file, protocol=5)
        self._shared = shared
        self.named: set[int] = set()

    def persistent_id(self, item: object) -> int | None:
        if id(item) not in self._shared:
            return None
        self.named.add(id(item))
        return id(item)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, shared: dict[int, _Parcel]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._shared = shared

    def persistent_load(self, name: int) -> object:
        return self._shared[name].content

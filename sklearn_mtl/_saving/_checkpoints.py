"""Saving the result of each job as it arrives, so that a killed fit need not repeat it.

Jobs are deterministic, so a result's file is named after a digest of all that it depends on. A
resumed fit runs from the start, and finds the files of the jobs that it meets again.
"""

import hashlib
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numba
import numpy as np
import scipy
import scipy.sparse as sp

from .._runtime import Seed, current_folder, opened, using
from ._api import load, save


@contextmanager
def checkpoints(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Save the progress of the fits in a ``with`` block, and resume from what is saved.

    To resume a killed fit, run the same code again. The model is the same as without the
    interruption. Files from other data, parameters or versions are ignored, and so are damaged
    ones. Within the block, ``random_state=None`` means 0 for this package's classifiers.

    Parameters
    ----------
    folder : str or path
        Where to keep the finished blocks of classes. It is made if need be, and never emptied.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_mtl import STLClassifier, checkpoints
    >>> with TemporaryDirectory() as folder, checkpoints(folder):
    ...     model = STLClassifier().fit([[1, 0], [0, 1]], ["cat", "dog"])
    """
    folder = Path(folder).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"Checkpoints cannot be written to {folder}.")
    with opened(folder):
        yield


def repeatable(random_state: Seed) -> Seed:
    """Return a seed that a resumed fit will have too."""
    return 0 if random_state is None and current_folder() else random_state


def resume(
    run: Callable[[Sequence[int]], Generator[Any]],
    numbers: Sequence[int],
    kind: Callable[..., Any],
    inputs: object,
) -> Generator[Any]:
    """Yield what ``run(numbers)`` would, and under `checkpoints` run only the jobs not yet saved.

    A result is a named tuple ``kind`` of CSR arrays, arrays and numbers. ``inputs`` holds all else
    that the results depend on.
    """
    if (folder := current_folder()) is None:
        yield from run(numbers)
        return
    digest = hashlib.sha256(_version())
    for part in _contents((kind.__qualname__, inputs)):
        digest.update(part)
    paths = {number: folder / f"{digest.hexdigest()[:32]}-{number}.block" for number in numbers}
    saved = {number for number, path in paths.items() if path.exists()}
    fresh = run([number for number in numbers if number not in saved])
    try:
        for number, path in paths.items():
            if number not in saved or (values := _read(path)) is None:
                # Jobs that run in this thread must not save their own parts too.
                with using(None):
                    (values,) = run([number]) if number in saved else [next(fresh)]
                _write(path, values)
            yield kind(*values)
        yield from fresh  # Nothing is left, but joblib releases its workers at the end.
    except BaseException as error:
        fresh.throw(error)  # Stops the jobs, and raises the error again.


@cache
def _version() -> bytes:
    """Identify the code itself, since a release number does not change with every edit."""
    package = Path(str(files("sklearn_mtl")))
    sources = sorted(path for path in package.rglob("*") if path.suffix in (".py", ".cu", ".cuh"))
    libraries = " ".join(library.__version__ for library in (numba, np, scipy)).encode()
    return hashlib.sha256(b"".join([libraries, *map(Path.read_bytes, sources)])).digest()


def _contents(value: Any) -> Iterator[Any]:
    """Yield buffers that identify ``value``. Unlike its pickle, they leave out what it caches."""
    if isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode()
        yield np.ascontiguousarray(value)
    elif sp.issparse(value):
        rows = value.tocsr()
        yield from _contents((rows.shape, rows.data, rows.indices, rows.indptr))
    elif is_dataclass(value):
        parts = [getattr(value, field.name) for field in fields(value) if field.compare]
        yield from _contents((type(value).__name__, parts))
    elif isinstance(value, tuple | list):
        yield f"[{len(value)}]".encode()
        for part in value:
            yield from _contents(part)
    elif value is None or np.isscalar(value):
        yield f"{value!r},".encode()
    else:
        raise TypeError(f"Checkpoints cannot identify a {type(value).__name__}.")


def _write(path: Path, values: Iterable[Any]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)  # A search may run on another machine.
        save({path.name: list(values)}, path)
    except OSError as error:  # A full disk is no reason to lose the fit.
        message = f"A checkpoint could not be saved in {path.parent}: {error.strerror}."
        warnings.warn(message, stacklevel=2)


def _read(path: Path) -> list[Any] | None:
    """Return the values in a file, or None if it is not what was written under its name."""
    try:
        content = load(path, mmap=False)
    except OSError, ValueError:
        return None
    return content.get(path.name) if isinstance(content, dict) else None

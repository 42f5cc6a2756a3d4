"""Which folder a fit keeps its checkpoints in, whatever thread or process runs it.

The folder belongs to the thread that entered the block. joblib's threads take that of the latest
open block. Its processes and dask's workers learn of it from the classifier that they are sent.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import isfunction
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from ._parallel import is_in_job

#: The attribute of a classifier that was sent to a worker, and of its clones there.
_SENT = "_checkpoint_folder"

#: The folders of this process's open blocks.
_open: list[Path] = []
#: It has a ``folder`` while its thread is in a block or a fit. None means no checkpoints.
_thread = threading.local()


def current_folder() -> Path | None:
    return getattr(_thread, "folder", None)


@contextmanager
def using(folder: Path | None) -> Iterator[None]:
    """Set the folder of this thread."""
    before = vars(_thread).copy()
    _thread.folder = folder
    try:
        yield
    finally:
        del _thread.folder
        vars(_thread).update(before)


@contextmanager
def opened(folder: Path) -> Iterator[None]:
    """Set the folder of this thread, and of the jobs that are handed out meanwhile."""
    _open.append(folder)
    try:
        with using(folder):
            yield
    finally:
        _open.remove(folder)


class ResumableEstimator(BaseEstimator):
    """Lets an estimator take the folder to a worker, and use it there in its own ``fit``."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if isfunction(fit := vars(cls).get("fit")):
            cls.fit = _in_folder(fit)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop(_SENT, None)  # What comes back from a worker has none.
        # Jobs are pickled by a thread of the backend. What the block's own thread pickles is kept.
        if (folder := _latest()) and not hasattr(_thread, "folder"):
            state[_SENT] = folder
        return state

    def __sklearn_clone__(self) -> Any:
        new = super().__sklearn_clone__()
        if _SENT in vars(self):
            setattr(new, _SENT, getattr(self, _SENT))
        return new


def _in_folder(plain_fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(plain_fit)
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        folder = vars(self).get(_SENT) or _latest()
        if folder is None or hasattr(_thread, "folder") or not is_in_job():
            return plain_fit(self, *args, **kwargs)
        with using(folder):
            return plain_fit(self, *args, **kwargs)

    return fit


def _latest() -> Path | None:
    return next(reversed(_open), None)

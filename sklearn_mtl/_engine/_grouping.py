"""Which tasks share a block."""

import numpy as np

from .._runtime import Array
from ._block import NARROW, WIDE
from ._tasks import Tasks


def blocks_by_size(tasks: Tasks) -> list[Array]:
    # A block takes as long as its slowest task, so tasks of like size go together. The largest go
    # first, so that no thread is left alone with them at the end.
    return in_blocks(np.argsort(-np.diff(tasks.positives.indptr), kind="stable"))


def in_blocks(order: Array) -> list[Array]:
    """Cut tasks into blocks, in this order."""
    return np.split(order, range(WIDE, len(order), WIDE))


def fewest_lanes(n_tasks: int) -> int:
    """Return the narrowest width that holds a block."""
    return WIDE if n_tasks > NARROW else NARROW

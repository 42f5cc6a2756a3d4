"""Which tasks share a block."""

import numpy as np

from .._runtime import Array
from ._block import WIDE
from ._design import Design
from ._tasks import Tasks


def group_tasks(design: Design, tasks: Tasks) -> list[Array]:
    """Return the tasks of each block."""
    # A block takes as long as its slowest task, so tasks of like size go together. The largest go
    # first, so that no thread is left alone with them at the end.
    order = np.argsort(-np.diff(tasks.positives.indptr), kind="stable")
    return np.split(order, range(WIDE, len(order), WIDE))

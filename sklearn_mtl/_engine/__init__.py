"""The engine that trains batches of binary linear tasks over the same rows.

An estimator puts its rows in a `Design`, describes its `Tasks`, and calls `solve`.
"""

from ._batch import MAX_COST, solve
from ._block import NARROW, WIDE, Cancellation, Progress, Settings, Solution, finish_block, lay_out
from ._design import Design, make_design, make_local_design, single_precision
from ._dual import DualAscent
from ._footprint import ENTRY_BYTES, ledger
from ._joining import join_rows
from ._lanes import prefetch
from ._losses import LOSSES, value
from ._pruning import pruned_weights
from ._signal import stake
from ._tasks import Tasks, relative_gaps

__all__ = [
    "ENTRY_BYTES",
    "LOSSES",
    "MAX_COST",
    "NARROW",
    "WIDE",
    "Cancellation",
    "Design",
    "DualAscent",
    "Progress",
    "Settings",
    "Solution",
    "Tasks",
    "finish_block",
    "join_rows",
    "lay_out",
    "ledger",
    "make_design",
    "make_local_design",
    "prefetch",
    "pruned_weights",
    "relative_gaps",
    "single_precision",
    "solve",
    "stake",
    "value",
]

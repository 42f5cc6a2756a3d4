"""The engine that trains batches of binary linear tasks over the same rows.

An estimator puts its rows in a `Design`, describes its `Tasks`, and calls `solve`.
"""

from ._batch import Tracker, solve
from ._block import Settings, Solution
from ._design import Design, make_design, make_local_design, single_precision
from ._joining import join_rows
from ._losses import LOSSES
from ._tasks import CostFactors, Tasks

__all__ = [
    "LOSSES",
    "CostFactors",
    "Design",
    "Settings",
    "Solution",
    "Tasks",
    "Tracker",
    "join_rows",
    "make_design",
    "make_local_design",
    "single_precision",
    "solve",
]

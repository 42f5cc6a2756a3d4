"""The engine that trains batches of binary linear tasks over the same rows.

An estimator puts its rows in a `Design`, describes its `Tasks`, and calls `solve`.
"""

from ._batch import check_costs, running, solve
from ._block import (
    NARROW,
    NARROW_ENTRIES,
    WIDE,
    Cancellation,
    Progress,
    Settings,
    Solution,
    ascend,
    finish_block,
    lay_out,
)
from ._design import Design, make_design, make_local_design, single_precision
from ._dual import DualAscent
from ._footprint import ENTRY_BYTES, ledger
from ._grouping import blocks_by_size, fewest_lanes, in_blocks
from ._heavy import embedding_width
from ._joining import join_rows
from ._lanes import prefetch
from ._lanes import zeros as zero_lanes
from ._losses import LOSSES, best_dual, curvature, gain, value
from ._path import Candidate, Path
from ._pruning import pruned, pruned_weights
from ._signal import stake
from ._sweeps import sweep
from ._tasks import Tasks, relative_gaps

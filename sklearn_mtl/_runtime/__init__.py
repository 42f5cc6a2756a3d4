"""Compiling, jobs, memory and sparse arrays: what knows nothing of classifiers."""

from ._atomic import replacing
from ._batches import batches
from ._checkpoint_folder import ResumableEstimator, current_folder, opened, using
from ._foreign import (
    PRIVATE_CLASSES,
    PRIVATE_FUNCTIONS,
    WeightedScorer,
    callback_context,
    callback_weights,
    check_steps,
    check_transformers,
    get_or_insert_function,
    restore_remainder,
    safe_indexing,
    to_fixed_tuple,
    trailing_zeros,
)
from ._jit import inlined, kernel, lean_kernel
from ._memory import (
    FEWER_WEIGHTS,
    LESS_DATA,
    SURE,
    available_memory,
    is_negligible,
    readable,
    refusal,
    require,
)
from ._one_row import csr_rows, side_by_side
from ._parallel import dask_backend, local_workers, run_jobs, serial_blas, worker_memory
from ._parameters import (
    check_automatic,
    check_choice,
    check_flag,
    check_integer,
    check_n_jobs,
    check_real,
    check_share,
    resolve,
)
from ._sparse import (
    as_rows,
    as_tuples,
    incidence,
    index_dtype,
    kernel_arrays,
    like_weights,
    move_columns,
    offsets,
    output_csr,
    relation,
    row_lengths,
    row_range,
    row_view,
    rows_of_places,
    squared,
    undirected,
)
from ._threads import even_slices, on_threads, thread_runs
from ._typing import Array, Matrix, MatrixLike, Rows, Seed, Sparse
from ._version import __version__
from ._warnings import warn

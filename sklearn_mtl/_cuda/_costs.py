"""Whether a job is large enough to gain from the card. The others stay on the host.

The estimates are in seconds, for one core and for a large card. The card's come from its launches
and memory latency, not from timings. They leave out ``n_jobs`` and the card's model, so that
neither can change a result.
"""

import numpy as np
import scipy.sparse as sp

from .._runtime import Array, Matrix

_SAMPLE_SIZE = 2**12


def _is_faster(on_card: float, on_host: float) -> bool:
    return on_card < on_host


def training_pays(n_blocks: int, n_rows: int, n_entries: int) -> bool:
    """The card visits a row for all blocks at once, but waits microseconds for each visit."""
    on_card = 8e-3 + 6e-4 * n_blocks + 8e-6 * n_rows
    return _is_faster(on_card, n_blocks * (1e-3 + 3e-7 * n_rows + 1e-8 * n_entries))


def scoring_pays(X: Matrix, coef: Matrix) -> bool:
    """``coef`` is CSC or an array. The card's every call reads all of it, for its checksum."""
    n_rows, n_classes = X.shape[0], coef.shape[0]
    on_card = 2e-3 + 1e-9 * (coef.size + X.size)
    if not sp.issparse(X):
        return _is_faster(on_card, 3e-11 * n_rows * coef.size)
    if 2e-10 * n_classes * (X.size + n_rows) < on_card:  # Spares small jobs the sample.
        return _is_faster(on_card, 0)
    features = _sample(X.indices)
    met = coef.indptr[features + 1] - coef.indptr[features] if sp.issparse(coef) else n_classes
    return _is_faster(on_card, 2e-10 * (np.mean(met) * X.size + n_classes * n_rows))


def search_pays(queries: Matrix, references: Matrix) -> bool:
    """The card's every call sorts the references' entries, and may have to copy them."""
    n_queries, n_references = queries.shape[0], references.shape[0]
    on_card = 2e-3 + 1e-9 * (queries.size + references.size)
    each_entry = 4e-11 if sp.issparse(references) else 3e-11
    return _is_faster(on_card, n_queries * (2e-9 * n_references + each_entry * references.size))


def hashing_pays(n_entries: int, n_rows: int, n_permutations: int) -> bool:
    on_card = 2e-4 + 1e-9 * (n_entries + n_rows * n_permutations)
    return _is_faster(on_card, 5e-11 * n_entries * n_permutations)


def _sample(values: Array) -> Array:
    return values[:: len(values) // _SAMPLE_SIZE + 1]

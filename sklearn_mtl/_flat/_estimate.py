"""The memory of a fit, estimated from a trial on a few of its classes."""

from dataclasses import dataclass, fields
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.base import clone

from .._base import stored_bytes
from .._data import encode_labels, row_weights
from .._engine import ENTRY_BYTES, WIDE, ledger
from .._runtime import MatrixLike, available_memory, local_workers, readable
from ._multi_task import MTLNeighborhoodClassifier
from ._semi_supervised import SSLNeighborhoodClassifier
from ._single_task import STLClassifier
from ._transfer import TLNeighborhoodClassifier

_N_TRIED = 2 * WIDE


@dataclass(frozen=True)
class MemoryEstimate:
    """What `estimate_memory` returns, in bytes."""

    data: float
    thread: float
    weights: float
    peak: float
    available: float

    def __str__(self) -> str:
        return ", ".join(f"{f.name} {readable(getattr(self, f.name))}" for f in fields(self))


def estimate_memory(
    estimator: Any, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None, **external: Any
) -> MemoryEstimate:
    """Estimate the memory that ``estimator.fit(X, y)`` would take, beyond that of its input.

    It trains 64 classes, from the largest to the smallest, on all rows, for each linear model of
    the fit. Texts are vectorised, but not encoded.

    Parameters
    ----------
    estimator : estimator
        An `STLClassifier`, `SSLNeighborhoodClassifier`, `TLNeighborhoodClassifier` or
        `MTLNeighborhoodClassifier`; or an `AdaptiveTransferClassifier`, `TaxonomyClassifier` or
        `TextClassifier`, whose estimates are rougher. It is left as it is.
    X, y, sample_weight, **external
        As for its ``fit``.

    Returns
    -------
    estimate : object
        Its attributes are bytes, and it prints them. ``data`` is the solver's copy of the rows,
        ``thread`` what each thread works in, and ``weights`` the pruned weights. ``peak`` is the
        most that the fit holds at once. ``available`` is what this process can still have, and is
        infinite outside Linux.

    Raises
    ------
    MemoryError
        If not even the trial fits.

    Examples
    --------
    >>> from sklearn_mtl import STLClassifier, estimate_memory
    >>> estimate = estimate_memory(STLClassifier(), [[1, 0], [0, 1], [1, 1]], [0, 1, 2])
    >>> estimate.peak < estimate.available
    True
    """
    return estimate(estimator, X, y, sample_weight, **external)


@singledispatch
def estimate(estimator: Any, *data: Any, **external: Any) -> MemoryEstimate:
    """Later layers register their classifiers here."""
    names = ", ".join(kind.__name__ for kind in estimate.registry if kind is not object)
    raise TypeError(f"estimate_memory takes one of {names}; got {type(estimator).__name__}.")


@estimate.register(STLClassifier)
@estimate.register(SSLNeighborhoodClassifier)
@estimate.register(TLNeighborhoodClassifier)
@estimate.register(MTLNeighborhoodClassifier)
def _by_trial(
    estimator: Any, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None, **external: Any
) -> MemoryEstimate:
    """The classes do not depend on each other, so a few can stand for all."""
    estimator._check_parameters()
    labels = encode_labels(y)
    by_size = np.argsort(-np.diff(labels.members.indptr), kind="stable")
    # Closer together among the largest classes, whose sizes differ most.
    n_classes, n_tried = len(by_size), min(len(by_size), _N_TRIED)
    skipped = (n_classes - n_tried) * np.linspace(0, 1, n_tried) ** 2
    ranks = np.arange(n_tried) + skipped.astype(int)
    # A single column would be read as labels.
    members = labels.members[np.resize(by_size[ranks], max(n_tried, 2))]
    weights = row_weights(labels, sample_weight, estimator.class_weight)

    trial = clone(estimator).set_params(class_weight=None, n_jobs=1, device="cpu", verbose=0)
    needs: dict[str, float] = {}
    token = ledger.set(needs)
    try:
        trial.fit(X, members.T, sample_weight=weights, **external)
    finally:
        ledger.reset(token)

    # Each tried class stands for those that are nearer to it in rank than to another.
    shares = np.diff(np.r_[0, (ranks[:-1] + ranks[1:] + 1) / 2, n_classes])
    lengths = np.append(shares @ (trial.coef_ != 0)[:n_tried], n_classes)
    kept = ENTRY_BYTES * lengths.sum()
    thread = needs["block"] + needs.get("newton", 0)
    threads = thread * min(local_workers(estimator.n_jobs), -(-n_classes // WIDE))
    solving = needs["design"] + (1 + needs["priors"]) * kept + max(threads, kept)
    peak = max(needs["building"], solving, kept + stored_bytes(lengths, n_classes))
    return MemoryEstimate(*map(float, (needs["design"], thread, kept, peak, available_memory())))

"""What is chosen on held-out rows: how many features each fork keeps, and its orphan threshold."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from joblib import delayed

from ..._runtime import Array, Sparse, run_jobs
from ._model import Model
from ._ranking import rank_features
from ._training import VALIDATION, BranchTrainer
from ._tree import Tree

_HELD_OUT = 0.25
#: The shares of features that are tried (Naik and Rangwala 2016), and all of them.
_SHARES = np.array([1, 2, 5, 10, 25, 40, 50, 60, 75, 100]) / 100
#: A fork with fewer held-out rows than this learns nothing from them alone.
_ENOUGH = 20


class Tuner:
    """Selects features and thresholds for a trainer whose scopes are the forks."""

    def __init__(
        self,
        trainer: BranchTrainer,
        tree: Tree,
        make_model: Callable[[Sparse], Model],
        method: str | None,
    ) -> None:
        self._trainer, self._tree, self._make_model = trainer, tree, make_model
        self._training = trainer.training
        self._method = method

    def select(self, sizes: Array | None) -> list[Array] | None:
        """Return the ``sizes[f]`` best features of each fork f, ranked on all rows."""
        return None if sizes is None else _cut(self._rank(self._training.row_weights), sizes)

    def choose_sizes(self, max_features: float | str) -> Array | None:
        """Return how many features each fork keeps, or None without feature selection."""
        n_forks, n_features = len(self._tree.forks), self._trainer.X.shape[1]
        if self._method is None:
            return None
        if not isinstance(max_features, str):
            is_share = isinstance(max_features, float | np.floating)
            size = np.ceil(max_features * n_features) if is_share else min(max_features, n_features)
            return np.full(n_forks, int(size))

        available = np.array([len(ranking) for ranking in self._rankings])
        is_global = max_features == "global"
        grid = np.ceil(np.outer(_SHARES, np.where(is_global, available.max(), available)))
        grid = grid.astype(np.int64)
        rows, forks = self._held_out
        hits = np.zeros(grid.shape)
        for trial, sizes in enumerate(grid):
            _, branches, _ = self._validate(sizes)
            if len(rows):
                is_right = self._trainer.examples.positives[branches, rows]
                hits[trial] = np.bincount(
                    forks, is_right * self._training.row_weights[rows], n_forks
                )
        n_trials = np.bincount(forks, minlength=n_forks)
        if is_global:
            hits[:], n_trials[:] = hits.sum(axis=1, keepdims=True), n_trials.sum()
        best = np.where(n_trials >= _ENOUGH, hits.argmax(axis=0), -1)
        return np.where(_SHARES[best] < 1, grid[best, np.arange(n_forks)], n_features)

    def orphan_detector(self, sizes: Array | None, rate: float) -> tuple[Model, Array]:
        """Return a model, and the score at each fork that ``rate`` of its held-out rows miss.

        The model is not refitted on all rows, since that moves the scores and so the rate.
        """
        (rows, forks), (model, _, scores) = self._held_out, self._validate(sizes)
        if not len(rows):
            raise ValueError("orphan_rate needs rows to hold out, but no class has enough rows.")
        weights = self._training.row_weights[rows]

        def quantile(part: slice) -> float:
            return np.quantile(scores[part], rate, weights=weights[part], method="inverted_cdf")

        bounds = forks.searchsorted(np.arange(len(self._tree.forks) + 1))
        pooled = quantile(slice(None))
        parts = map(slice, bounds, bounds[1:], strict=False)
        thresholds = [quantile(p) if p.stop - p.start >= _ENOUGH else pooled for p in parts]
        return model, np.array(thresholds)

    @cached_property
    def _kept_weights(self) -> Array:
        """The row weights, with 0 where held out. Every class keeps a row to learn from."""
        training = self._training
        is_held_out = training.random_state.random(len(training.row_weights)) < _HELD_OUT
        members = training.positives
        members.eliminate_zeros()
        is_held_out[members.indices[members.indptr[:-1][np.diff(members.indptr) > 0]]] = False
        return np.where(is_held_out, 0, training.row_weights)

    @cached_property
    def _held_out(self) -> tuple[Array, Array]:
        """Each held-out row with each fork above it, fork by fork."""
        forks, rows = self._trainer.examples.scopes.tocoo().coords
        is_held_out = (self._kept_weights < self._training.row_weights)[rows]
        return rows[is_held_out], forks[is_held_out]

    @cached_property
    def _rankings(self) -> list[Array]:
        return self._rank(self._kept_weights)

    def _rank(self, row_weights: Array) -> list[Array]:
        children = sp.csr_array(self._trainer.examples.positives * row_weights)
        children.eliminate_zeros()
        starts, X = self._tree.starts, self._trainer.X
        jobs = (
            delayed(rank_features)(self._method, X, children[branches])
            for branches in map(slice, starts, starts[1:], strict=False)
        )
        return list(run_jobs(jobs, self._training.options.n_jobs, [X]))

    def _validate(self, sizes: Array | None) -> tuple[Model, Array, Array]:
        """Return a model without the held-out rows, their best branches, and those scores."""
        features = None if sizes is None else _cut(self._rankings, sizes)
        model = self._make_model(self._trainer.fit(VALIDATION, self._kept_weights, features))
        # In the precision of later predictions, or scores that tie with a threshold could miss it.
        X = sp.csr_array(self._training.X, dtype=np.float64)
        return model, *model.best_branches((X.indptr, X.indices, X.data), *self._held_out)


def _cut(rankings: list[Array], sizes: Array) -> list[Array]:
    return [ranking[:size].copy() for ranking, size in zip(rankings, sizes, strict=True)]

"""What the hashers share: checks, the seed, threads and the output container."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._cuda import check_device
from ..._data import check_features, index_problem, is_ready
from ..._runtime import (
    MatrixLike,
    Seed,
    Sparse,
    as_rows,
    check_choice,
    check_flag,
    check_integer,
    check_n_jobs,
    local_workers,
    on_threads,
)
from ._kernels import are_positive

#: Non-zeros read and written by one task: enough to hide its overhead, few enough to stay in cache.
_BLOCK_SIZE = 2**20
_PLAIN_TYPES = np.float64, np.float32, np.int64, np.int32, np.int16, np.int8, np.uint8, np.bool_


class BaseHasher(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """A transformer that learns nothing from the data but its width."""

    normalize: bool
    random_state: Seed
    n_jobs: int | None
    device: str
    verbose: int
    _devices: tuple[str, ...] = ("cpu",)

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        """Draw the hash functions.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Only its width is used.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted hasher.
        """
        self._check_input(X, reset=True)
        check_device(self.device)
        # NumPy promises never to change the streams of RandomState, unlike those of Generator.
        self._draw(check_random_state(self.random_state))
        return self

    @abstractmethod
    def _draw(self, random_state: np.random.RandomState) -> None:
        """Set the fitted attributes."""

    def _check_parameters(self) -> None:
        check_flag("normalize", self.normalize)
        check_n_jobs(self.n_jobs)
        check_choice("device", self.device, self._devices)
        check_integer("verbose", self.verbose, low=0)

    def _check_input(self, X: MatrixLike, *, reset: bool = False) -> Sparse:
        """Return ``X`` as CSR without zeros, unless ``reset``. Its indices may be in any order."""
        if not (reset or hasattr(self, "n_features_in_")):
            check_is_fitted(self)
        # Also after fitting, since set_params may have changed what the kernels are given.
        self._check_parameters()
        if not reset and is_ready(self, X, any_order=True) and are_positive(X.data):
            return X
        # Vectorisers leave indices unsorted, and sorting them takes longer than hashing them.
        if _is_positive_csr(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = check_features(self, X, reset=reset)
        if not sp.issparse(X):
            return X if reset else sp.csr_array(as_rows(X)[::-1], X.shape)
        if not X.data.all():
            X = X.copy()
            X.eliminate_zeros()
        return X

    def _map_blocks[Result](
        self, task: Callable[[int, int], Result], X: Sparse, row_size: int = 1
    ) -> list[Result]:
        """Return ``task(start, stop)`` for consecutive blocks of rows, computed on threads."""
        n_rows = X.shape[0]
        n_blocks = min(n_rows, (X.nnz + n_rows * row_size) // _BLOCK_SIZE + 1)
        n_threads = min(n_blocks, local_workers(self.n_jobs)) if n_blocks > 1 else 1
        if self.verbose:
            print(f"[{type(self).__name__}] {n_rows} rows on {n_threads} thread(s)")
        bounds = [n_rows * block // n_blocks for block in range(n_blocks + 1)]
        return on_threads(task, bounds[:-1], bounds[1:], n_threads=n_threads)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def output_dtype(X: Sparse) -> type:
    return np.float32 if X.dtype == np.float32 else np.float64


def _is_positive_csr(X: MatrixLike) -> bool:
    """Tell whether ``X`` is valid as it stands, with no entries that are zero or could cancel."""
    if not (sp.issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype in _PLAIN_TYPES):
        return False
    return bool(X.data.size and not index_problem(X) and are_positive(X.data))

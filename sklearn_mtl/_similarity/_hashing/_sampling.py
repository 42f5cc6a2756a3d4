"""The hasher that keeps a random sample of the columns."""

import numpy as np
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from ..._runtime import Array, MatrixLike, Seed, Sparse, check_integer, offsets, output_csr
from ._base import BaseHasher, output_dtype
from ._kernels import chain_columns, find_columns

_MAX_COLUMNS = 2**24


class LocalitySensitiveHasher(BaseHasher):
    """Locality-sensitive hashing by column sampling.

    Keeps ``n_components`` columns chosen at random, with their values. This is the "LSH" of
    Naik's thesis, not a random projection.

    Parameters
    ----------
    n_components : int, default=4000
        Distinct columns in a sample. If ``X`` has fewer, all are kept.
    n_repeats : int, default=1
        Number of independent samples, which are set side by side. Together they may hold at most
        ``2**24`` columns.
    normalize : bool, default=True
        Scale rows to unit length. Otherwise the values are unchanged.
    random_state : int, RandomState instance or None, default=None
        An integer gives the same output on every platform and in every release.
    n_jobs : int, default=None
        Number of threads, counted as in joblib. It does not change the output.
    device : {"cpu"}, default="cpu"
        Where to compute.
    verbose : int, default=0
        Print a line for each call if positive.

    Attributes
    ----------
    columns_ : ndarray of shape (n_repeats * min(n_components, n_features_in_),)
        The input column behind each output column, ascending within each sample.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had any.

    Examples
    --------
    >>> from sklearn_mtl import LocalitySensitiveHasher
    >>> hasher = LocalitySensitiveHasher(n_components=2, normalize=False, random_state=0)
    >>> hasher.fit_transform([[10, 11, 12, 13, 14]]).toarray()
    array([[10., 14.]])
    >>> hasher.columns_
    array([0, 4])
    """

    def __init__(
        self,
        n_components: int = 4000,
        *,
        n_repeats: int = 1,
        normalize: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.n_repeats = n_repeats
        self.normalize = normalize
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_components", self.n_components)
        check_integer("n_repeats", self.n_repeats)

    def _draw(self, random_state: np.random.RandomState) -> None:
        width = self.n_features_in_
        size = min(int(self.n_components), width)
        check_integer("n_components * n_repeats", size * int(self.n_repeats), high=_MAX_COLUMNS)
        samples = [_sample(width, size, random_state) for _ in range(self.n_repeats)]
        self.columns_ = np.concatenate(samples)
        self._n_features_out = len(self.columns_)
        # A chained hash table of the columns, so empty that most searches end at the first look.
        n_buckets = 1 << (min(width, 32 * len(self.columns_)) - 1).bit_length()
        self._heads, self._links = chain_columns(self.columns_, n_buckets)

    def transform(self, X: MatrixLike) -> Sparse:
        """Keep the sampled columns of ``X``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to hash.

        Returns
        -------
        hashed : sparse matrix of shape (n_samples, len(columns_))
            A row with no non-zero in the sampled columns is empty.
        """
        X = self._check_input(X)

        def task(start: int, stop: int) -> tuple[Array, Array, Array]:
            indptr = X.indptr[start : stop + 1]
            return find_columns(indptr, X.indices, self.columns_, self._heads, self._links)

        counts, entries, columns = map(np.concatenate, zip(*self._map_blocks(task, X), strict=True))
        data = X.data[entries].astype(output_dtype(X), copy=False)
        hashed = output_csr(data, columns, offsets(counts), len(self.columns_))
        hashed.sum_duplicates()
        if self.normalize:
            inplace_csr_row_normalize_l2(hashed)
        return hashed


def _sample(width: int, size: int, random_state: np.random.RandomState) -> Array:
    """Draw ``size`` distinct columns by Floyd's method, in memory that ignores ``width``."""
    highest = np.arange(width - size, width, dtype=np.int64)
    draws = random_state.randint(highest + 1, dtype=np.int64)
    chosen: set[int] = set()
    for draw, fallback in zip(draws.tolist(), highest.tolist(), strict=True):
        chosen.add(fallback if draw in chosen else draw)
    return np.array(sorted(chosen), dtype=np.int64)

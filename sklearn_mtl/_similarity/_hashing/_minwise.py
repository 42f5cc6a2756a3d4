"""Hashers whose dot products estimate the Jaccard index of two rows' sets of non-zero columns."""

from abc import abstractmethod

import numpy as np

from ... import _cuda
from ..._runtime import (
    Array,
    MatrixLike,
    Seed,
    Sparse,
    check_flag,
    check_integer,
    index_dtype,
    offsets,
    output_csr,
    row_range,
)
from . import _kernels
from ._base import BaseHasher, output_dtype

_MAX_BITS = 16
_MAX_CODES = 2**20


class _SignatureHasher(BaseHasher):
    """A hasher that gives each row a signature of b-bit codes, and one-hot encodes it."""

    b: int

    @property
    @abstractmethod
    def _n_codes(self) -> int:
        """The length of a signature."""

    @abstractmethod
    def _sign(self, indptr: Array, tokens: Array, out: Array) -> None:
        """Write the signatures of some rows."""

    @property
    def _n_features_out(self) -> int:
        return self._n_codes << int(self.b)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("b", self.b, high=_MAX_BITS)

    def _draw(self, random_state: np.random.RandomState) -> None:
        self.key_ = random_state.randint(2**64, dtype=np.uint64)

    def signatures(self, X: MatrixLike) -> Array:
        """Return the codes that `transform` one-hot encodes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Only the positions of its non-zeros matter.

        Returns
        -------
        signatures : ndarray of shape (n_samples, n_permutations or n_bins)
            Codes from 0 to ``2**b - 1``, and -1 for an empty row or bin, in the smallest signed
            integer type that holds them.
        """
        X = self._check_input(X)
        out = self._allocate_signatures(X.shape[0])

        def task(start: int, stop: int) -> None:
            self._sign(*self._tokenize(X, start, stop), out[start:stop])

        self._map_blocks(task, X, self._n_codes)
        return out

    def transform(self, X: MatrixLike) -> Sparse:
        """Hash the rows of ``X``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Only the positions of its non-zeros matter.

        Returns
        -------
        hashed : sparse matrix of shape (n_samples, 2**b * (n_permutations or n_bins))
            Code ``v`` at place ``j`` of a signature sets column ``j * 2**b + v``.
        """
        return output_csr(*self._encode(self._check_input(X)), self._n_features_out)

    def _encode(self, X: Sparse) -> tuple[Array, Array, Array]:
        """Return the CSR arrays of the output, for signatures that have no gaps."""
        indptr = offsets(np.diff(X.indptr) > 0) * self._n_codes
        indices, data = self._allocate_entries(indptr[-1], X)

        def task(start: int, stop: int) -> None:
            signatures = self._allocate_signatures(stop - start)
            self._sign(*self._tokenize(X, start, stop), signatures)
            _kernels.signature_columns(signatures, int(self.b), indices[indptr[start] :])
            _kernels.fill_rows(indptr[start : stop + 1], bool(self.normalize), data)

        self._map_blocks(task, X, self._n_codes)
        return data, indices, indptr

    def _tokenize(self, X: Sparse, start: int, stop: int) -> tuple[Array, Array]:
        """Return the row offsets and the hashed column indices of a block of rows."""
        indptr, indices, _ = row_range(X, slice(start, stop))
        return indptr.astype(np.int64), _kernels.hash_integers(self.key_, indices)

    def _allocate_entries(self, n: int, X: Sparse) -> tuple[Array, Array]:
        return np.empty(n, index_dtype(n, self._n_features_out)), np.empty(n, output_dtype(X))

    def _allocate_signatures(self, n_rows: int) -> Array:
        return np.empty((n_rows, self._n_codes), np.min_scalar_type(-(2 ** int(self.b))))


class BBitMinwiseHasher(_SignatureHasher):
    """b-bit minwise hashing.

    A row is taken as the set of its non-zero columns. Under each of ``n_permutations`` random
    orders of the columns, the set's first member is hashed to ``b`` bits and one-hot encoded. Two
    rows with Jaccard index J agree on a code with probability ``J + (1 - J) / 2**b``, which is
    also the expected dot product of their outputs. An empty row stays empty.

    Parameters
    ----------
    b : int, default=4
        Bits in a code, from 1 to 16.
    n_permutations : int, default=500
        Codes in a signature, at most ``2**20``.
    normalize : bool, default=True
        Scale rows to unit length. Otherwise their non-zeros are 1.
    random_state : int, RandomState instance or None, default=None
        An integer gives the same output on every platform and in every release.
    n_jobs : int, default=None
        Number of threads, counted as in joblib. It does not change the output.
    device : {"cpu", "cuda"}, default="cpu"
        Where to apply the permutations. The output is the same on both.
    verbose : int, default=0
        Print a line for each call if positive.

    Attributes
    ----------
    key_ : numpy.uint64
        The key of the hash functions. Outputs are comparable only if their keys are equal.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had any.

    Examples
    --------
    >>> from sklearn_mtl import BBitMinwiseHasher
    >>> X = [[1, 1, 1, 0], [0, 1, 1, 1]]  # Jaccard index 0.5
    >>> hashed = BBitMinwiseHasher(b=8, random_state=0).fit_transform(X)
    >>> hashed.shape
    (2, 128000)
    >>> print((hashed @ hashed.T)[0, 1].round(1))
    0.5
    """

    _devices = ("cpu", "cuda")

    def __init__(
        self,
        b: int = 4,
        n_permutations: int = 500,
        *,
        normalize: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: int = 0,
    ) -> None:
        self.b = b
        self.n_permutations = n_permutations
        self.normalize = normalize
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @property
    def _n_codes(self) -> int:
        return int(self.n_permutations)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_permutations", self.n_permutations, high=_MAX_CODES)

    def _sign(self, indptr: Array, tokens: Array, out: Array) -> None:
        multipliers = _kernels.draw_multipliers(self.key_, self._n_codes)
        has_card = _cuda.usable_device(self.device) == "cuda"
        kernels = _cuda if has_card and _cuda.hashing_pays(len(tokens), *out.shape) else _kernels
        kernels.minwise_signatures(indptr, tokens, multipliers, int(self.b), out)


class OnePermutationHasher(_SignatureHasher):
    """One permutation hashing.

    A row is taken as the set of its non-zero columns. One random order of the columns is cut into
    ``n_bins`` bins, and the set's first member in each is hashed to ``b`` bits and one-hot
    encoded. An empty row stays empty.

    Parameters
    ----------
    b : int, default=4
        Bits in a code, from 1 to 16.
    n_bins : int, default=500
        Codes in a signature, at most ``2**20``.
    densify : bool, default=False
        By default an empty bin sets no column ("zero coding"), which is fastest and suits linear
        models. If True, empty bin ``j`` takes the row's code under permutation ``j`` of
        `BBitMinwiseHasher`, so that rows with Jaccard index J agree in every bin with probability
        ``J + (1 - J) / 2**b``.
    normalize : bool, default=True
        Scale rows to unit length. Otherwise their non-zeros are 1.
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
    key_ : numpy.uint64
        The key of the hash functions. Outputs are comparable only if their keys are equal.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if ``X`` had any.

    Examples
    --------
    >>> from sklearn_mtl import OnePermutationHasher
    >>> X = [[1, 1, 1, 0], [0, 1, 1, 1]]
    >>> OnePermutationHasher(random_state=0).fit_transform(X).nnz
    6
    >>> OnePermutationHasher(densify=True, random_state=0).fit_transform(X).nnz
    1000
    """

    def __init__(
        self,
        b: int = 4,
        n_bins: int = 500,
        *,
        densify: bool = False,
        normalize: bool = True,
        random_state: Seed = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: int = 0,
    ) -> None:
        self.b = b
        self.n_bins = n_bins
        self.densify = densify
        self.normalize = normalize
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @property
    def _n_codes(self) -> int:
        return int(self.n_bins)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_bins", self.n_bins, high=_MAX_CODES)
        check_flag("densify", self.densify)

    def _sign(self, indptr: Array, tokens: Array, out: Array) -> None:
        multipliers = _kernels.draw_multipliers(self.key_, self._n_codes)
        _kernels.bin_signatures(indptr, tokens, multipliers, int(self.b), bool(self.densify), out)

    def _encode(self, X: Sparse) -> tuple[Array, Array, Array]:
        if self.densify:
            return super()._encode(X)

        counts = np.empty(X.shape[0], np.int64)
        blocks: dict[int, Array] = {}

        def find_columns(start: int, stop: int) -> None:
            indptr, tokens = self._tokenize(X, start, stop)
            blocks[start] = np.empty(len(tokens), index_dtype(self._n_features_out))
            counts[start:stop] = _kernels.bin_columns(
                indptr, tokens, int(self.b), self._n_codes, blocks[start]
            )

        self._map_blocks(find_columns, X)
        # Only now is it known where each block belongs.
        indptr = offsets(counts)
        indices, data = self._allocate_entries(indptr[-1], X)

        def place(start: int, stop: int) -> None:
            indices[indptr[start] : indptr[stop]] = blocks.pop(start)[: counts[start:stop].sum()]
            _kernels.fill_rows(indptr[start : stop + 1], bool(self.normalize), data)

        self._map_blocks(place, X)
        return data, indices, indptr

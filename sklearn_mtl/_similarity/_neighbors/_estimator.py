"""The estimator that searches for Tanimoto neighbours."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..._cuda import check_device, to_host, usable_device
from ..._data import check_features, is_ready, make_ready
from ..._runtime import (
    Array,
    Matrix,
    MatrixLike,
    Sparse,
    check_choice,
    check_flag,
    check_integer,
    check_n_jobs,
    check_real,
    offsets,
    output_csr,
)
from ._search import References, Resources

_MODES = ("distance", "connectivity")


class TanimotoNeighbors(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Exact nearest neighbours under the Tanimoto similarity.

    The similarity of two rows is ``T = a.b / (a.a + b.b - a.b)`` and their distance is ``1 - T``.
    ``T`` is 1 for equal rows, 0 for rows with no feature in common, and no lower than -1/3 when
    values are negative. An empty row has similarity 0 to every row. Of equally similar rows, the
    one with the lower index comes first.

    The methods are those of `~sklearn.neighbors.NearestNeighbors` and
    `~sklearn.neighbors.KNeighborsTransformer`.

    Parameters
    ----------
    n_neighbors : int, default=5
        Neighbours to find for each query.
    radius : float, default=0.5
        The largest distance that `radius_neighbors` includes.
    binary : bool, default=False
        Compare the sets of non-zero features instead of the values. ``T`` is then the Jaccard
        index.
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph from `transform` holds distances or ones.
    n_jobs : int, default=None
        Number of threads, as in joblib. It does not change the result.
    device : {"cpu", "cuda"}, default="cpu"
        Where to search. Either takes CuPy matrices too, and returns NumPy and SciPy ones.
    verbose : int, default=0
        Report the progress of searches on the CPU, as in joblib.

    Attributes
    ----------
    n_samples_fit_ : int
        Number of fitted rows.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Names of the features, if ``X`` had string column names.

    Examples
    --------
    >>> from sklearn_mtl import TanimotoNeighbors
    >>> search = TanimotoNeighbors(n_neighbors=2).fit([[1, 1, 0], [0, 0, 1], [1, 0, 0]])
    >>> search.kneighbors([[1, 1, 0]])
    (array([[0. , 0.5]]), array([[0, 2]]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        radius: float = 0.5,
        binary: bool = False,
        mode: str = "distance",
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.binary = binary
        self.mode = mode
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        """Keep the rows among which to search.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        self : TanimotoNeighbors
            The fitted estimator.
        """
        check_integer("n_neighbors", self.n_neighbors)
        check_real("radius", self.radius, allow_zero=True)
        check_flag("binary", self.binary)
        check_choice("mode", self.mode, _MODES)
        check_n_jobs(self.n_jobs)
        check_device(self.device)
        check_integer("verbose", self.verbose, low=0)
        return self._keep(check_features(self, to_host(X), reset=True))

    def kneighbors(
        self, X: MatrixLike = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest fitted rows of each query.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. With None, each fitted row looks for its nearest among the others.
        n_neighbors : int, default=None
            Neighbours to find, if not the constructor's number.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            ``1 - T``, ascending in each row. Only with ``return_distance``.
        indices : ndarray of shape (n_queries, n_neighbors)
            Positions of the neighbours among the fitted rows.
        """
        if "_references" not in vars(self):  # The full checks take as long as one short query.
            check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_integer("n_neighbors", k)
        if X is not None and not is_ready(self, X):
            X = make_ready(self, to_host(X))
        if k > self.n_samples_fit_ - (X is None):
            raise ValueError(
                f"Cannot find n_neighbors = {k} among n_samples_fit = {self.n_samples_fit_} rows"
                f"{', as a row is not its own neighbour' if X is None else ''}."
            )
        distances, indices = self._nearest(X, int(k))
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: MatrixLike = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Sparse:
        """Link each query to its nearest fitted rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. With None, each fitted row looks for its nearest among the others.
        n_neighbors : int, default=None
            Neighbours to find, if not the constructor's number.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether links hold ones or distances.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit_)
            Each row stores its neighbours, nearest first.
        """
        check_choice("mode", mode, _MODES)
        distances, indices = self.kneighbors(X, n_neighbors)
        return self._graph(distances, indices, mode)

    def radius_neighbors(
        self,
        X: MatrixLike = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """Find the fitted rows within a distance of each query, nearest first.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. With None, each fitted row looks among the others.
        radius : float, default=None
            The largest distance to include, if not the constructor's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=True
            Ignored: the results are always sorted.

        Returns
        -------
        distances : ndarray of shape (n_queries,)
            An array of distances for each query. Only with ``return_distance``.
        indices : ndarray of shape (n_queries,)
            An array of positions among the fitted rows for each query.
        """
        check_is_fitted(self)
        radius = self.radius if radius is None else radius
        check_real("radius", radius, allow_zero=True)
        if X is not None:
            X = check_features(self, to_host(X), reset=False)
        distances, indices = self._references.within(X, radius, self._resources())
        return (distances, indices) if return_distance else indices

    def radius_neighbors_graph(
        self,
        X: MatrixLike = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> Sparse:
        """Link each query to the fitted rows within a distance of it.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features), default=None
            The queries. With None, each fitted row looks among the others.
        radius : float, default=None
            The largest distance to include, if not the constructor's.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether links hold ones or distances.
        sort_results : bool, default=True
            Ignored: the results are always sorted.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit_)
            Each row stores its neighbours, nearest first.
        """
        check_choice("mode", mode, _MODES)
        distances, indices = self.radius_neighbors(X, radius)
        return self._graph(distances, indices, mode)

    def transform(self, X: MatrixLike) -> Sparse:
        """Link each row to its nearest fitted rows, for estimators with a precomputed metric.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_queries, n_features)
            The queries.

        Returns
        -------
        graph : CSR matrix of shape (n_queries, n_samples_fit_)
            As from `kneighbors_graph`. In "distance" mode a row has ``n_neighbors + 1`` links,
            because a fitted row finds itself.
        """
        check_is_fitted(self)
        if X is None:
            raise ValueError("X must be a matrix; got None.")
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    # These two also serve estimators that have checked the rows themselves.

    def _keep(self, X: Matrix) -> Self:
        self._references = References(X, self.binary, self.n_jobs)
        self.n_samples_fit_, self.n_features_in_ = X.shape
        self._n_features_out = X.shape[0]
        return self

    def _nearest(self, X: Matrix | None, k: int) -> tuple[Array, Array]:
        return self._references.search(X, k, self._resources())

    def _resources(self) -> Resources:
        return Resources(self.n_jobs, usable_device(self.device), self.verbose)

    def _graph(self, distances: Array, indices: Array, mode: str) -> Sparse:
        indptr = offsets([len(row) for row in indices])
        data = np.concatenate(distances) if mode == "distance" else np.ones(indptr[-1])
        return output_csr(data, np.concatenate(indices), indptr, self.n_samples_fit_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

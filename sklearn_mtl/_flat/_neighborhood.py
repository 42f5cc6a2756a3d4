"""What the borrowing classifiers share: the external corpus, and each class's neighbours in it."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

from .._base import FlatClassifier, Training
from .._data import Corpus, ExternalCorpusMixin, resolve_external
from .._runtime import (
    MatrixLike,
    Seed,
    Sparse,
    check_automatic,
    check_choice,
    check_integer,
    check_real,
    resolve,
)
from ._matching import SIMILARITIES, Matches, match_classes


class BorrowingClassifier(ExternalCorpusMixin, FlatClassifier):
    """Base class of the estimators whose ``fit`` takes an external corpus."""

    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: MatrixLike = None,
        *,
        external: Corpus | None = None,
        X_external: MatrixLike = None,
        y_external: MatrixLike = None,
    ) -> Self:
        """Train every class, with help from the external corpus.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The target documents.
        y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_classes)
            One label a row, or an indicator matrix for any number of labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights of the target rows. A weight of 2 equals a repeated row.
        external : Corpus, default=None
            Documents with the same columns as ``X``, and their own labels: one a row, a list for
            each row, or an indicator matrix. Without a corpus, nothing is borrowed.
        X_external, y_external : array-like, default=None
            The same as two arguments, for ``Pipeline(transform_input=["X_external"])``.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        corpus = {"external": external, "X_external": X_external, "y_external": y_external}
        return self._fit(X, y, sample_weight, **corpus)

    def _warn_of_nothing_to_borrow(self, corpus: Corpus | None) -> None:
        if corpus is None:
            cause = "was given no external corpus (pass external=Corpus(X, y) to fit)"
        else:
            cause = "found no external class with any similarity to a target class"
        name = type(self).__name__
        warnings.warn(f"{name} {cause}, so it borrows nothing and fits as STL.", stacklevel=7)


class NeighborhoodClassifier(BorrowingClassifier, ABC):
    """Base class. Subclasses say in `_borrow` how a class uses its neighbours."""

    def __init__(
        self,
        k: int = 2,
        *,
        similarity: str = "tanimoto",
        alpha: float | str = "auto",
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            alpha=alpha,
            loss=loss,
            tol=tol,
            max_iter=max_iter,
            prune=prune,
            fit_intercept=fit_intercept,
            intercept_scaling=intercept_scaling,
            class_weight=class_weight,
            warm_start=warm_start,
            n_jobs=n_jobs,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.k = k
        self.similarity = similarity

    @abstractmethod
    def _borrow(self, training: Training, matches: Matches) -> Sparse:
        """Return CSR weights with a row for each class. Some class has a neighbour."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("k", self.k)
        check_choice("similarity", self.similarity, SIMILARITIES)

    def _train(self, training: Training, **data: Any) -> Sparse:
        corpus = resolve_external(self, training.X, **data)
        matches = match_classes(
            training.X,
            training.positives,
            corpus,
            self.k,
            self.similarity,
            self.n_jobs,
            self.device,
        )
        self.neighbors_ = [matches.labels.classes[indices] for indices in matches.neighbors]
        self.neighbor_similarities_ = matches.similarities
        if any(map(len, matches.neighbors)):
            return self._borrow(training, matches)
        self._warn_of_nothing_to_borrow(corpus)
        return super()._train(training)


class Penalties(NamedTuple):
    """``alpha``, ``alpha_star`` and ``alpha_external``, as numbers."""

    own: float
    pull: float
    external: float


class CoupledClassifier(NeighborhoodClassifier):
    """Base class of the estimators that pull a class's weights towards its neighbour tasks'."""

    def __init__(
        self,
        k: int = 2,
        *,
        pooling: str = "npa",
        similarity: str = "tanimoto",
        alpha: float | str = "auto",
        alpha_star: float | str = "auto",
        alpha_external: float | None = None,
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            k,
            similarity=similarity,
            alpha=alpha,
            loss=loss,
            tol=tol,
            max_iter=max_iter,
            prune=prune,
            fit_intercept=fit_intercept,
            intercept_scaling=intercept_scaling,
            class_weight=class_weight,
            warm_start=warm_start,
            n_jobs=n_jobs,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.pooling = pooling
        self.alpha_star = alpha_star
        self.alpha_external = alpha_external

    def _penalties(self, alpha: float) -> Penalties:
        external = alpha if self.alpha_external is None else self.alpha_external
        return Penalties(alpha, resolve(self.alpha_star, alpha / 2), external)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("pooling", self.pooling, ("npa", "ina"))
        check_automatic("alpha_star", self.alpha_star, allow_zero=True)
        if self.alpha_external is not None:
            check_real("alpha_external", self.alpha_external)

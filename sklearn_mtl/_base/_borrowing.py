"""What the classifiers share whose ``fit`` takes an external corpus."""

from typing import ClassVar, Self

from .._data import Corpus
from .._runtime import MatrixLike, warn
from ._fitting import BaseClassifier


class ExternalCorpusMixin(BaseClassifier):
    """`_train` gets the corpus as the arguments of `resolve_external`."""

    # So that users of metadata routing need no ``set_fit_request``.
    __metadata_request__fit: ClassVar = {"external": True, "X_external": True, "y_external": True}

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
        X, y, sample_weight
            As in `STLClassifier.fit`, for the target documents.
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
        warn(f"{type(self).__name__} {cause}, so it borrows nothing and fits as STL.")

"""Semi-supervised learning: the neighbours' documents become positive examples."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._base import Training
from .._runtime import Seed, Sparse
from ._matching import Matches
from ._neighborhood import NeighborhoodClassifier


class SSLNeighborhoodClassifier(NeighborhoodClassifier):
    """Linear classifier that adds the documents of similar external classes to each class.

    The objective is `STLClassifier`'s, with the documents of the class's k neighbours as further
    positives of weight 1. Other external documents take no part: many of them are related to the
    class, and would mislead it as negatives.

    Parameters
    ----------
    k, similarity, alpha
        As in `TLNeighborhoodClassifier`.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    warm_start, n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    neighbors_, neighbor_similarities_
        As in `TLNeighborhoodClassifier`.
    classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    A. Naik, "Using Multi-Task Learning for Large-Scale Document Classification", MSc thesis, George
    Mason University, 2013, section 3.3.

    Examples
    --------
    The target's cats never purr, but the external ones do.

    >>> from sklearn_mtl import Corpus, SSLNeighborhoodClassifier
    >>> #                  cat purr dog bark
    >>> external = Corpus([[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]], ["lion", "wolf", "lion"])
    >>> model = SSLNeighborhoodClassifier()
    >>> model = model.fit([[1, 0, 0, 0], [0, 0, 1, 0]], ["cat", "dog"], external=external)
    >>> [labels.tolist() for labels in model.neighbors_]
    [['lion'], ['wolf']]
    >>> model.predict([[0, 1, 0, 0], [0, 0, 0, 1]]).tolist()
    ['cat', 'dog']
    """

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
        self.k = k
        self.similarity = similarity
        self._keep_options(locals())

    def _borrow(self, training: Training, matches: Matches) -> Sparse:
        borrowed = matches.positives([indices.tolist() for indices in matches.neighbors])
        rows = np.unique(borrowed.indices)
        own = training.one_vs_rest(training.alpha)
        tasks = replace(
            own,
            positives=sp.hstack([own.positives, borrowed[:, rows]], "csr"),
            negative_costs=np.r_[own.negative_costs, np.zeros(len(rows))],
        )
        return training.solve_target(tasks, matches.X[rows])

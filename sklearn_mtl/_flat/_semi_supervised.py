"""Semi-supervised learning: the neighbours' documents become positive examples."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .._base import Training
from .._runtime import Sparse
from ._matching import Matches
from ._neighborhood import NeighborhoodClassifier


class SSLNeighborhoodClassifier(NeighborhoodClassifier):
    """Linear classifier that adds the documents of similar external classes to each class.

    The objective is `STLClassifier`'s, with the documents of the class's k neighbours as further
    positives of weight 1. Other external documents take no part: many of them are related to the
    class, and would mislead it as negatives.

    Parameters
    ----------
    k : int, default=2
        The most neighbours for each class.
    similarity : {"tanimoto", "unit", "set"}, default="tanimoto"
        Neighbours have the highest Tanimoto similarity between class centroids: as they are,
        scaled to unit length, or as sets of non-zero features.
    alpha : float or "auto", default="auto"
        Strength of the penalty on the target's weights, as in `STLClassifier`.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    warm_start, n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    neighbors_ : list of ndarray
        For each of ``classes_``, the labels of the external classes that it borrowed from, most
        similar first. Only classes with a similarity above 0 are neighbours.
    neighbor_similarities_ : list of ndarray
        Their similarities.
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

"""Transfer learning: neighbour tasks are solved first, then pull the target's weights."""

import numpy as np

from .._engine import Tasks, make_design
from .._sparse import incidence
from .._typing import Sparse
from ._matching import Matches
from ._neighborhood import CoupledClassifier
from ._training import Training


class TLNeighborhoodClassifier(CoupledClassifier):
    """Linear classifier that pulls each class towards models of similar external classes.

    Each neighbour task j is first solved alone on the external corpus, with penalty
    ``alpha_external``, giving weights ``v_j``. The class's weights then minimise::

        sum_i weight_i * loss(y_i * w.x_i) + alpha / 2 * |w|^2 + alpha_star / 2 * sum_j |w - v_j|^2

    Parameters
    ----------
    k : int, default=2
        The most neighbours for each class.
    pooling : {"npa", "ina"}, default="npa"
        One neighbour task whose positives are the documents of all k neighbours, or one for each.
        Its negatives are the other external documents.
    similarity : {"tanimoto", "unit", "set"}, default="tanimoto"
        Neighbours have the highest Tanimoto similarity between class centroids: as they are,
        scaled to unit length, or as sets of non-zero features.
    alpha : float, default=0.01
        Strength of the penalty on the target's weights.
    alpha_star : float, default=0.005
        Strength of the pull towards each neighbour task. 0 gives `STLClassifier`'s model.
    alpha_external : float, default=None
        Strength of the penalty on the neighbour tasks' weights. None means ``alpha``.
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
    Mason University, 2013, section 3.4.

    Examples
    --------
    The target's cats never purr, but the external ones do.

    >>> from sklearn_mtl import Corpus, TLNeighborhoodClassifier
    >>> #                  cat purr dog bark
    >>> external = Corpus([[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]], ["lion", "wolf", "lion"])
    >>> model = TLNeighborhoodClassifier()
    >>> model = model.fit([[1, 0, 0, 0], [0, 0, 1, 0]], ["cat", "dog"], external=external)
    >>> [labels.tolist() for labels in model.neighbors_]
    [['lion'], ['wolf']]
    >>> model.predict([[0, 1, 0, 0], [0, 0, 0, 1]]).tolist()
    ['cat', 'dog']
    """

    def _borrow(self, training: Training, matches: Matches) -> Sparse:
        pools = matches.pools(self.pooling)
        # Classes with the same neighbours share their tasks.
        distinct = sorted({pool for own in pools for pool in own})
        position = {pool: index for index, pool in enumerate(distinct)}
        tasks = Tasks(
            positives=matches.positives(distinct),
            negative_costs=np.ones(matches.X.shape[0]),
            penalty=np.full(len(distinct), self._alpha_external),
        )
        names = [tuple(matches.labels.classes[list(pool)]) for pool in distinct]
        design = make_design([matches.X], training.constant)
        sources = training.solve("neighbour tasks", design, tasks, names)

        # With m neighbour tasks, the two penalties add up to a single one, of strength
        # alpha + m alpha_star, about the point alpha_star sum_j v_j / (alpha + m alpha_star).
        links = incidence([[position[pool] for pool in own] for own in pools], len(distinct))
        penalty = self.alpha + self.alpha_star * links.sum(axis=1)
        shares = (links * (self.alpha_star / penalty[:, None])).astype(np.float32)
        return training.solve_target(training.one_vs_rest(penalty, shares.tocsr() @ sources))

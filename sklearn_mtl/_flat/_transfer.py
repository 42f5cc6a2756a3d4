"""Transfer learning: neighbour tasks are solved first, then pull the target's weights."""

import numpy as np

from .._base import Training
from .._engine import Design, Settings, Tasks, make_design
from .._runtime import Array, Sparse, incidence
from ._matching import Matches, Pool
from ._neighborhood import CoupledClassifier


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
    alpha : float or "auto", default="auto"
        Strength of the penalty on the target's weights, as in `STLClassifier`.
    alpha_star : float or "auto", default="auto"
        Strength of the pull towards each neighbour task. "auto" is half of ``alpha``, and 0 gives
        `STLClassifier`'s model.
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
    alpha_, classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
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
        pools, links = share_pools(matches.pools(self.pooling))
        design = make_design([matches.X], training.constant)
        alpha, alpha_star, alpha_external = self._penalties(training.alpha)
        sources = solve_pools(training, design, matches, pools, alpha_external)
        penalty, shares = pull(links, alpha, alpha_star)
        prior = (links * shares[:, None]).astype(np.float32).tocsr() @ sources
        del sources  # They are about as large as the model.
        return training.solve_target(training.one_vs_rest(penalty, prior))


def share_pools(pools: list[list[Pool]]) -> tuple[list[Pool], Sparse]:
    """Return the distinct pools of all classes, and CSR classes x pools that says who has which."""
    distinct = sorted({pool for own in pools for pool in own})
    position = {pool: index for index, pool in enumerate(distinct)}
    return distinct, incidence([[position[pool] for pool in own] for own in pools], len(distinct))


def solve_pools(
    training: Training,
    design: Design,
    matches: Matches,
    pools: list[Pool],
    penalty: float,
    settings: Settings | None = None,
) -> Sparse:
    """Solve each pool's task alone, on the ``design`` of the external rows."""
    tasks = pool_tasks(matches, pools, penalty)
    names = [tuple(matches.labels.classes[list(pool)]) for pool in pools]
    return training.solve("neighbour tasks", design, tasks, names, settings)


def pool_tasks(matches: Matches, pools: list[Pool], penalty: float) -> Tasks:
    return Tasks(
        matches.positives(pools), np.ones(matches.X.shape[0]), np.full(len(pools), penalty)
    )


def pull(links: Sparse, alpha: float, alpha_star: float) -> tuple[Array, Array]:
    """Return each class's penalty, and the factor on ``sum_j v_j`` in the point that it is about.

    With m neighbour tasks, the two penalties add up to a single one, of strength
    ``alpha + m alpha_star``, about the point ``alpha_star sum_j v_j / (alpha + m alpha_star)``.
    """
    penalty = alpha + alpha_star * links.sum(axis=1)
    return penalty, alpha_star / penalty

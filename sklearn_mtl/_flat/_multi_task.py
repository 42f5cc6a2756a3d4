"""Multi-task learning: each class is solved jointly with its neighbour tasks."""

import numpy as np
import scipy.sparse as sp

from .._base import Training
from .._engine import Tasks, join_rows, make_design
from .._runtime import Array, Sparse
from ._matching import Matches, Pool
from ._neighborhood import CoupledClassifier, Penalties


class MTLNeighborhoodClassifier(CoupledClassifier):
    """Linear classifier that learns each class jointly with similar external classes.

    With ``L`` the summed loss, the class's weights ``w`` and those of its neighbour tasks, ``v_j``,
    together minimise::

        L(w; target) + alpha / 2 * |w|^2
        + sum_j [L(v_j; external) + alpha_external / 2 * |v_j|^2 + alpha_star / 2 * |w - v_j|^2]

    ``tol`` applies to this whole sum. A warm start needs the ``v_j`` too, which the estimator keeps
    only from fits with ``warm_start=True``.

    Parameters
    ----------
    k, pooling, similarity, alpha, alpha_star, alpha_external
        As in `TLNeighborhoodClassifier`.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    warm_start, n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    neighbors_, neighbor_similarities_
        As in `TLNeighborhoodClassifier`.
    alpha_, classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    A. Naik, "Using Multi-Task Learning for Large-Scale Document Classification", MSc thesis, George
    Mason University, 2013, section 3.5.

    Examples
    --------
    The target's cats never purr, but the external ones do.

    >>> from sklearn_mtl import Corpus, MTLNeighborhoodClassifier
    >>> #                  cat purr dog bark
    >>> external = Corpus([[1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 0]], ["lion", "wolf", "lion"])
    >>> model = MTLNeighborhoodClassifier()
    >>> model = model.fit([[1, 0, 0, 0], [0, 0, 1, 0]], ["cat", "dog"], external=external)
    >>> [labels.tolist() for labels in model.neighbors_]
    [['lion'], ['wolf']]
    >>> model.predict([[0, 1, 0, 0], [0, 0, 0, 1]]).tolist()
    ['cat', 'dog']
    """

    def _borrow(self, training: Training, matches: Matches) -> Sparse:
        pools = matches.pools(self.pooling)
        # Classes with equally many neighbour tasks have the same coupling, and make one batch.
        is_coupled = self._penalties(training.alpha).pull > 0
        counts = np.array([len(own) if is_coupled else 0 for own in pools])
        batches = [np.flatnonzero(counts == count) for count in np.unique(counts)]
        weights = (
            self._solve_jointly(training, matches, batch, [pools[t][: counts[t]] for t in batch])
            for batch in batches
        )
        return join_rows(weights, np.concatenate(batches))

    def _solve_jointly(
        self, training: Training, matches: Matches, classes: Array, pools: list[list[Pool]]
    ) -> Sparse:
        """Solve each of ``classes`` as one task over its own rows and m copies of the corpus."""
        m = len(pools[0])
        borrowed = [matches.positives(column) for column in zip(*pools, strict=True)]
        tasks = Tasks(
            positives=sp.hstack([training.positives[classes], *borrowed], "csr"),
            negative_costs=np.r_[training.row_weights, np.ones(m * matches.X.shape[0])],
            penalty=np.full(len(classes), training.alpha),
        )
        corpora = [training.X] + m * [matches.X]
        mixing = _mixing(
            self._penalties(training.alpha), m, external_is_larger=matches.X.size > training.X.size
        )
        design = make_design(corpora, training.constant, mixing, self.warm_start)
        names = training.labels.classes[classes].tolist()
        weights = training.solve(f"classes with {m} neighbour tasks", design, tasks, names)
        return weights[:, : training.X.shape[1] + 1] if self.warm_start else weights


def _mixing(penalties: Penalties, m: int, external_is_larger: bool) -> Array:
    """Return the matrix that turns the penalties on w and m tasks into ``alpha / 2 |u|^2``."""
    external, pull = penalties.external / penalties.own, penalties.pull / penalties.own
    if m == 1 and external_is_larger:
        # Either of two tasks can be the hub, whose rows alone are not repeated.
        return _star(external, 1.0, pull, 1)[::-1]
    return _star(1.0, external, pull, m)


def _star(hub: float, leaf: float, pull: float, n_leaves: int) -> Array:
    """Return M such that ``(w, v_1, ...) = M u`` turns this penalty into ``|u|^2``::

        hub |w|^2 + sum_j [leaf |v_j|^2 + pull |w - v_j|^2]

    With ``r = pull / (pull + leaf)``, completing the squares makes it
    ``(hub + n_leaves r leaf) |w|^2 + (pull + leaf) sum_j |v_j - r w|^2``.
    """
    r = pull / (pull + leaf)
    mixing = np.eye(n_leaves + 1) / np.sqrt(pull + leaf)
    mixing[:, 0] = np.r_[1, np.full(n_leaves, r)] / np.sqrt(hub + n_leaves * r * leaf)
    return mixing

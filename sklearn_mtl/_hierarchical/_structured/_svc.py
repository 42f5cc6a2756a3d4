"""The structured SVM whose classes share the weights of their ancestors."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._base import Training
from ..._data import Hierarchy
from ..._runtime import MatrixLike, Seed, Sparse, as_tuples, check_choice
from ._ascent import Contests
from ._base import StructuredClassifier
from ._sweeps import MARGIN, SLACK, UNIT

_RESCALINGS = {"margin": MARGIN, "slack": SLACK, None: UNIT}


class HierarchicalSVC(StructuredClassifier):
    """Multi-class SVM in which a class's weights are the sum of those of its ancestors.

    Every node z has weights ``v_z``, and class y scores ``F(x, y)``, the sum of ``v_z.x`` over y
    and its ancestors. A class on an inner node gets an extra leaf below it. With the margins
    ``M_iy = F(x_i, y_i) - F(x_i, y)``, the weights minimise::

        sum_i weight_i * max(0, max_(y != y_i) shortfall_iy) + alpha / 2 * sum_z |v_z|^2

    Each row has one label.

    Parameters
    ----------
    hierarchy, classes
        As in `HierCostClassifier`.
    rescaling : {"margin", "slack"} or None, default=None
        The shortfall is ``d - M``, ``d * (1 - M)`` or, with None, ``1 - M``. Here d is half the
        number of nodes that only one of the two classes sums: in a tree, half their distance.
        "margin" neglects the choice among near classes, which is costly in a deep taxonomy.
    alpha : float or "auto", default=1.0
        Strength of the penalty. The default suits TF-IDF; for standardised features, start from 30.
        "auto" is the default.
    tol : float, default=0.05
        Stop when the objective is known to be within this fraction of its minimum.
    max_iter : int, default=1000
        The most iterations, each of which visits a row about twice.
    max_memory : float, default=8.0
        Refuse at once, with a MemoryError, a fit that would need more gigabytes than this.
    prune, fit_intercept, intercept_scaling, class_weight, random_state, verbose
        As in `STLClassifier`. ``prune`` applies to the weights of the nodes.
    n_jobs : int, default=None
        Threads for prediction. Training uses one.

    Attributes
    ----------
    hierarchy_ : Hierarchy
        The given or learned hierarchy.
    coef_, intercept_
        As in `STLClassifier`, but summed from the nodes' weights on each access. On text,
        ``coef_`` is many times larger than the model.
    classes_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        As in `STLClassifier`.

    References
    ----------
    After I. Tsochantaridis, T. Joachims, T. Hofmann and Y. Altun, "Large margin methods for
    structured and interdependent output variables", JMLR 6, 2005.

    Examples
    --------
    >>> from sklearn_mtl import HierarchicalSVC, Hierarchy
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> X, y = [[1, 1, 0], [1, 0, 0], [0, 0, 1]], ["oak", "elm", "cat"]
    >>> HierarchicalSVC(hierarchy).fit(X, y).predict([[0, 2, 0]]).tolist()
    ['oak']
    """

    def __init__(
        self,
        hierarchy: Hierarchy | None = None,
        *,
        classes: MatrixLike = None,
        rescaling: str | None = None,
        alpha: float | str = 1.0,
        tol: float = 0.05,
        max_iter: int = 1000,
        max_memory: float = 8.0,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.hierarchy = hierarchy
        self.classes = classes
        self.rescaling = rescaling
        self.max_memory = max_memory
        self._keep_options(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("rescaling", self.rescaling, _RESCALINGS)

    def _train(self, training: Training, **data: Any) -> None:
        nodes = self._place_classes(training)
        design = self._design(training, len(nodes))
        inner = np.flatnonzero(~self.hierarchy_.is_leaf[nodes])
        extra_leaves = sp.eye_array(len(nodes), format="csc")[:, inner]
        paths = sp.hstack([self.hierarchy_.ancestors(nodes), extra_leaves], "csr", np.float32)
        self._factor = _distinct_columns(paths)

        rivals = np.tile([0, len(nodes)], (len(nodes), 1))
        contests = Contests(training.labels.members.T.tocsr(), rivals, _RESCALINGS[self.rescaling])
        self._solve(training, design, contests)
        if len(nodes) == 2:  # The second score must be positive where it is the larger.
            self._factor = sp.csr_array(np.eye(2, dtype=np.float32) - 0.5) @ self._factor

    def _reported(self) -> Sparse:
        return self._factor[1:] if self._is_binary() else self._factor


def _distinct_columns(paths: Sparse) -> Sparse:
    """Take CSR classes x nodes, and let one node stand for all that are above the same classes.

    Those k nodes get equal weights, so they act as one node that counts ``sqrt(k)`` times. A node
    above no class or above all changes no margin.
    """
    uses = paths.sum(axis=0)
    paths = paths[:, np.flatnonzero((uses > 0) & (uses < paths.shape[0]))].tocsc()
    beneath = np.fromiter(as_tuples(paths.indices, paths.indptr), object)
    _, firsts, counts = np.unique(beneath, return_index=True, return_counts=True)
    return (paths[:, firsts] * np.sqrt(counts, dtype=np.float32)).tocsr()

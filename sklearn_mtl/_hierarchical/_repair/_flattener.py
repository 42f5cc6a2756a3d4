"""The meta-estimator that removes inner nodes."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from ..._data import Hierarchy
from ..._runtime import Array, MatrixLike, Seed, check_choice, check_real
from .._top_down import TopDownClassifier
from ._base import TaxonomyRepairer
from ._criteria import farthest_from_siblings, objectives, outliers
from ._draft import Draft
from ._problem import Problem
from ._search import flattenings, search

_METHODS = ("global_inf", "level_inf", "level", "validation", "bound")
_DEFAULT_LEVELS = {"level": [1], "bound": [1, 2]}


class TaxonomyFlattener(TaxonomyRepairer):
    """Remove the inner nodes that mislead a hierarchical classifier, and then fit it.

    The children of a flattened node go to its parent. The root and the leaves are never flattened,
    and an inner node that is a label of ``y`` stays as a leaf.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier with a ``hierarchy`` parameter. None means `TopDownClassifier`.
    hierarchy : Hierarchy, default=None
        A tree, forest or DAG. With None, that of the estimator, or else a learned tree.
    classes : array-like of shape (n_classes,), default=None
        The labels that stand behind the columns, or the numbers, of an encoded ``y``. With None,
        those of the estimator.
    method : {"global_inf", "level_inf", "level", "validation", "bound"}, default="global_inf"
        Flatten the inconsistent nodes, whose top-down models have an unusually high objective on
        held-out rows, among all nodes or those of their level; whole levels; the nodes without
        which held-out accuracy rises; or those whose models are farthest from their siblings'.
    levels : int or sequence of int, default=None
        The levels whose nodes may be flattened. 1 is the root's children, or the roots of a forest,
        and -1 the deepest inner level. None means 1 for "level", 1 and 2 for "bound", and else all.
    n_deviations : float, default=1.0
        A node is inconsistent if its objective is this many standard deviations above the mean.
    max_refits : int, default=20
        The most fits that "validation" spends on trying edits.
    n_jobs : int, default=None
        Number of threads of the default estimator, as in joblib.
    random_state : int or RandomState, default=None
        Seeds the held-out rows, a learned tree and the default estimator.

    Attributes
    ----------
    estimator_ : classifier
        The estimator, fitted on all rows with ``hierarchy_``.
    hierarchy_ : Hierarchy
        The repaired hierarchy.
    original_hierarchy_ : Hierarchy
        The given or the learned hierarchy.
    edits_ : list of named tuples
        ``("flatten", node, old_parent, None)`` for each flattened node, in order.
    classes_, n_features_in_, feature_names_in_
        Those of ``estimator_``.

    References
    ----------
    After Wang and Lu (2010) for levels and Naik and Rangwala (2016) for inconsistent nodes.
    Validation and bound pruning are from Babbar et al., JMLR 17, 2016.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, TaxonomyFlattener
    >>> hierarchy = Hierarchy.from_paths(["life/pet/cat", "life/pet/dog", "life/oak"])
    >>> model = TaxonomyFlattener(hierarchy=hierarchy, method="level", random_state=0)
    >>> model.fit([[1, 0, 0], [0, 1, 0], [0, 0, 1]], ["cat", "dog", "oak"]).edits_
    [Edit(operation='flatten', node='pet', old_parent='life', new_parent=None)]
    >>> model.hierarchy_.to_edges()
    [('life', 'cat'), ('life', 'dog'), ('life', 'oak')]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        hierarchy: Hierarchy | None = None,
        classes: MatrixLike = None,
        method: str = "global_inf",
        levels: int | Sequence[int] | None = None,
        n_deviations: float = 1.0,
        max_refits: int = 20,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.hierarchy = hierarchy
        self.classes = classes
        self.method = method
        self.levels = levels
        self.n_deviations = n_deviations
        self.max_refits = max_refits
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("method", self.method, _METHODS)
        check_real("n_deviations", self.n_deviations, allow_zero=True)

    def _repair(self, problem: Problem, draft: Draft) -> Draft:
        hierarchy = problem.hierarchy.with_single_root()
        depths = hierarchy.depths
        chosen = self._candidates(depths, ~hierarchy.is_leaf & ~hierarchy.is_root)
        if not chosen.any():
            return draft
        if self.method == "validation":
            propose = partial(flattenings, set(hierarchy.nodes[chosen].tolist()))
            return search(problem, draft, propose, self.max_refits, macro=False)
        if self.method != "level":
            chosen = self._judge(problem, hierarchy, chosen)
        # From the top, or the children of nested nodes would be handed up several times.
        for node in hierarchy.nodes[chosen][np.argsort(depths[chosen], kind="stable")].tolist():
            draft.flatten(node)
        return draft

    def _candidates(self, depths: Array, is_inner: Array) -> Array:
        """Mark the inner nodes of the chosen levels."""
        inner_levels = range(1, depths[is_inner].max(initial=0) + 1)
        if self.levels is None:
            return is_inner & np.isin(depths, _DEFAULT_LEVELS.get(self.method, inner_levels))
        levels, n = np.ravel(self.levels), len(inner_levels)
        if not all(isinstance(level, Integral) and 0 < abs(int(level)) <= n for level in levels):
            raise ValueError(
                f"levels must count the hierarchy's {n} inner level(s), from 1 at the top or from "
                f"-1 at the bottom; got {self.levels!r}."
            )
        return is_inner & np.isin(depths, np.where(levels > 0, levels, n + 1 + levels))

    def _judge(self, problem: Problem, hierarchy: Hierarchy, candidates: Array) -> Array:
        """Mark the candidates whose top-down models speak against them."""
        is_top_down = isinstance(problem.estimator, TopDownClassifier)
        top_down = problem.estimator if is_top_down else self._top_down()
        if self.method == "bound":
            model = problem.fit(top_down, hierarchy, problem.X, problem.y, problem.sample_weight)
            return farthest_from_siblings(model, hierarchy, candidates)
        if (held_out := problem.hold_out()) is None:
            return np.zeros_like(candidates)
        model, classes = held_out.fit(top_down, hierarchy), hierarchy.index(problem.classes)
        scores = objectives(model, hierarchy, classes, held_out, candidates)
        groups = hierarchy.depths if self.method == "level_inf" else np.zeros(len(scores))
        return outliers(scores, groups, self.n_deviations)

"""The meta-estimator that moves nodes."""

from typing import Any

from ..._data import Hierarchy
from ..._runtime import MatrixLike, Seed, check_choice, check_integer, check_share
from ._base import TaxonomyRepairer
from ._draft import Draft
from ._filter import rewire
from ._pairs import unite_pairs
from ._problem import Problem
from ._search import rearrangements, search


class TaxonomyRewirer(TaxonomyRepairer):
    """Move classes to where a hierarchical classifier finds them, and then fit it.

    No class and no leaf is lost. New nodes are labelled ``"<new 0>"``, ``"<new 1>"`` and so on, and
    inner nodes that are left empty are deleted.

    Parameters
    ----------
    estimator, hierarchy, classes
        As in `TaxonomyFlattener`.
    method : {"filter", "pairs", "search"}, default="filter"
        "filter" moves each leaf class that is near none of its most similar classes, and trains
        nothing to decide. Nor does "pairs", which makes siblings of every two similar leaf classes.
        "search" promotes, demotes and merges nodes for as long as that raises the mean recall of
        the classes on held-out rows.
    n_neighbors : int, default=None
        The most classes that count as similar to each. Fewer make "filter" move more. None means 10
        or, for "filter", half the square root of the number of classes if that is less.
    min_similarity : float, default=None
        The cosine that the centroids of similar classes must exceed. None means 0 for "filter" and
        0.5 for "pairs".
    max_refits : int, default=20
        The most fits that "search" spends on trying edits.
    n_jobs : int, default=None
        Number of threads of the filter and the default estimator, as in joblib.
    random_state
        As in `TaxonomyFlattener`.

    Attributes
    ----------
    edits_ : list of named tuples
        ``(operation, node, old_parent, new_parent)``, in order. The operation is "create",
        "delete", or one of the moves "rewire", "promote", "demote" and "merge".
    estimator_, hierarchy_, original_hierarchy_, classes_, n_features_in_, feature_names_in_
        As in `TaxonomyFlattener`.

    References
    ----------
    The filter is after Naik and Rangwala, arXiv:1603.00772, and the search after Tang, Zhang and
    Liu (2006).

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy, TaxonomyRewirer
    >>> paths = ["pet/cat", "pet/dog", "pet/oak", "tree/elm", "tree/fir"]
    >>> X = [[3, 1, 0, 0], [3, 2, 0, 0], [0, 0, 3, 0], [0, 0, 3, 1], [0, 0, 3, 2]]
    >>> model = TaxonomyRewirer(hierarchy=Hierarchy.from_paths(paths), random_state=0)
    >>> model.fit(X, ["cat", "dog", "oak", "elm", "fir"]).edits_
    [Edit(operation='rewire', node='oak', old_parent='pet', new_parent='tree')]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        hierarchy: Hierarchy | None = None,
        classes: MatrixLike = None,
        method: str = "filter",
        n_neighbors: int | None = None,
        min_similarity: float | None = None,
        max_refits: int = 20,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.hierarchy = hierarchy
        self.classes = classes
        self.method = method
        self.n_neighbors = n_neighbors
        self.min_similarity = min_similarity
        self.max_refits = max_refits
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("method", self.method, ("filter", "pairs", "search"))
        if self.n_neighbors is not None:
            check_integer("n_neighbors", self.n_neighbors)
        if self.min_similarity is not None:
            check_share("min_similarity", self.min_similarity, allow_zero=True, allow_one=False)

    def _repair(self, problem: Problem, draft: Draft) -> Draft:
        if self.method == "search":
            return search(problem, draft, rearrangements, self.max_refits, macro=True)
        edit, default = (rewire, 0.0) if self.method == "filter" else (unite_pairs, 0.5)
        min_similarity = default if self.min_similarity is None else self.min_similarity
        edit(problem, draft, self.n_neighbors, min_similarity, self.n_jobs)
        return draft

"""Metrics that forgive a wrong label for being near the true one in a hierarchy."""

from collections import Counter
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import make_scorer

from .._data import Hierarchy, encode_pair, mark_nodes
from .._runtime import Array, MatrixLike, Sparse, as_tuples, check_choice, check_flag, offsets
from ._common import ratio
from ._lca import LcaScorer


def hierarchical_f1_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    hierarchy: Hierarchy,
    *,
    classes: MatrixLike = None,
    average: str = "micro",
    include_root: bool = False,
) -> float:
    """Return the F1 of the true and the predicted labels, each extended with all their ancestors.

    Parameters
    ----------
    y_true, y_pred : labels, indicator matrices, or lists of tuples of labels
        The true and the predicted nodes of each row. They may be inner nodes.
    hierarchy : Hierarchy
        A tree, forest or DAG. Several roots are taken to lie under one further root.
    classes : array-like, default=None
        The label of each column, such as ``MultiLabelBinarizer.classes_``. Required for indicator
        matrices, and otherwise ignored.
    average : {"micro", "samples"}, default="micro"
        Pool the counts of all rows, or average the rows' scores.
    include_root : bool, default=False
        Count the roots and one further root above them, even above a single one, as the LSHTC and
        BioASQ challenges do. A root labelled 0 is that further root. With ``average="samples"``,
        the score is that of their program, HEMKit.

    Returns
    -------
    score : float
        From 0 to 1. A ratio with a zero denominator counts as 0.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.metrics import hierarchical_f1_score
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> hierarchical_f1_score(["oak"], ["elm"], hierarchy)
    0.5
    """
    true, predicted, hits = _overlap(y_true, y_pred, hierarchy, classes, include_root)
    return _average(2 * hits, true + predicted, average)


def hierarchical_precision_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    hierarchy: Hierarchy,
    *,
    classes: MatrixLike = None,
    average: str = "micro",
    include_root: bool = False,
) -> float:
    """Return the precision behind `hierarchical_f1_score`, which describes the arguments.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.metrics import hierarchical_precision_score
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "animal/cat"])
    >>> hierarchical_precision_score(["oak"], ["plant"], hierarchy)
    1.0
    """
    _, predicted, hits = _overlap(y_true, y_pred, hierarchy, classes, include_root)
    return _average(hits, predicted, average)


def hierarchical_recall_score(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    hierarchy: Hierarchy,
    *,
    classes: MatrixLike = None,
    average: str = "micro",
    include_root: bool = False,
) -> float:
    """Return the recall behind `hierarchical_f1_score`, which describes the arguments.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.metrics import hierarchical_recall_score
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "animal/cat"])
    >>> hierarchical_recall_score(["oak"], ["plant"], hierarchy)
    0.5
    """
    true, _, hits = _overlap(y_true, y_pred, hierarchy, classes, include_root)
    return _average(hits, true, average)


def tree_error(
    y_true: MatrixLike, y_pred: MatrixLike, hierarchy: Hierarchy, *, classes: MatrixLike = None
) -> float:
    """Return the mean number of edges between the predicted and the true label. Lower is better.

    With several labels, a row's error is the mean distance from each predicted label to the nearest
    true one, and no label at all stands for the root. `hierarchical_f1_score` describes the
    arguments.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.metrics import tree_error
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> tree_error(["oak", "oak"], ["elm", "cat"], hierarchy)
    3.0
    """
    hierarchy, T, P = _encode(y_true, y_pred, hierarchy, classes)
    T, P = _root_if_empty(T, hierarchy), _root_if_empty(P, hierarchy)
    n_predicted = np.diff(P.indptr)
    targets = T[np.arange(T.shape[0]).repeat(n_predicted)]  # A row for each predicted label.
    distances = hierarchy.distances(P.indices.repeat(np.diff(targets.indptr)), targets.indices)
    nearest = np.minimum.reduceat(distances, targets.indptr[:-1])
    return float(np.mean(np.add.reduceat(nearest, P.indptr[:-1]) / n_predicted))


def lca_f1_score(
    y_true: MatrixLike, y_pred: MatrixLike, hierarchy: Hierarchy, *, classes: MatrixLike = None
) -> float:
    """Return the mean F1 of the rows' labels, extended only up to their lowest common ancestors.

    For one label a row in a tree, a row scores ``2 / (2 + distance)``. A row with no true or no
    predicted label scores 0. `hierarchical_f1_score` describes the arguments, and
    :doc:`/evaluation` says where HEMKit differs.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.metrics import lca_f1_score
    >>> hierarchy = Hierarchy.from_paths(["plant/oak", "plant/elm", "animal/cat"])
    >>> lca_f1_score(["oak", "cat"], ["elm", "cat"], hierarchy)
    0.75
    """
    hierarchy, T, P = _encode(y_true, y_pred, hierarchy, classes)
    if hierarchy.is_forest and all((np.diff(marks.indptr) == 1).all() for marks in (T, P)):
        return float(np.mean(2 / (2 + hierarchy.distances(T.indices, P.indices))))
    scorer = LcaScorer(hierarchy, np.union1d(T.indices, P.indices))
    repeats = Counter(zip(*(as_tuples(M.indices, M.indptr) for M in (T, P)), strict=True))
    return sum(count * scorer.f1(*row) for row, count in repeats.items()) / T.shape[0]


def hierarchical_scorers(hierarchy: Hierarchy, *, classes: MatrixLike = None) -> dict[str, Any]:
    """Return scorers for the hierarchical metrics. Pass them all, or one, as ``scoring``.

    Parameters
    ----------
    hierarchy, classes
        As in `hierarchical_f1_score`.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.metrics import hierarchical_scorers
    >>> sorted(hierarchical_scorers(Hierarchy.from_edges([(0, 1), (0, 2)])))[2:]
    ['hierarchical_recall', 'lca_f1', 'neg_tree_error']
    """
    options = {"hierarchy": hierarchy, "classes": classes}
    return {
        "hierarchical_precision": make_scorer(hierarchical_precision_score, **options),
        "hierarchical_recall": make_scorer(hierarchical_recall_score, **options),
        "hierarchical_f1": make_scorer(hierarchical_f1_score, **options),
        "lca_f1": make_scorer(lca_f1_score, **options),
        "neg_tree_error": make_scorer(tree_error, greater_is_better=False, **options),
    }


def _encode(
    y_true: MatrixLike, y_pred: MatrixLike, hierarchy: Hierarchy, classes: MatrixLike
) -> tuple[Hierarchy, Sparse, Sparse]:
    """Return the hierarchy with a single root, and the rows x nodes indicators of both sides."""
    if not isinstance(hierarchy, Hierarchy):
        raise TypeError(f"hierarchy must be a Hierarchy; got {type(hierarchy).__name__}.")
    hierarchy.check_acyclic()
    hierarchy = hierarchy.with_single_root()
    T, P = (mark_nodes(labels, hierarchy, classes) for labels in encode_pair(y_true, y_pred))
    return hierarchy, T, P


def _overlap(
    y_true: MatrixLike,
    y_pred: MatrixLike,
    hierarchy: Hierarchy,
    classes: MatrixLike,
    include_root: bool,
) -> list[Array]:
    """Count each row's true nodes, predicted nodes and nodes that are both, ancestors included."""
    check_flag("include_root", include_root)
    rooted, T, P = _encode(y_true, y_pred, hierarchy, classes)
    used = np.union1d(T.indices, P.indices)
    ancestors = rooted.ancestors(used)
    T, P = T[:, used] @ ancestors, P[:, used] @ ancestors
    counted = (~rooted.is_root).astype(float)
    if include_root:
        roots = hierarchy.nodes[hierarchy.is_root]
        counted[rooted.index(roots)] = roots.astype(str) != "0"
        counted[rooted.is_root] += 1  # Above every label, as the further root is.
    return [nodes @ counted for nodes in (T, P, T.multiply(P))]


def _average(numerators: Array, denominators: Array, average: str) -> float:
    check_choice("average", average, ["micro", "samples"])
    if average == "micro":
        return float(ratio(numerators.sum(), denominators.sum()))
    return float(ratio(numerators, denominators).mean())


def _root_if_empty(marks: Sparse, hierarchy: Hierarchy) -> Sparse:
    is_empty = np.diff(marks.indptr) == 0
    roots = np.flatnonzero(hierarchy.is_root).repeat(is_empty.sum())
    return marks + sp.csr_array((np.ones(len(roots), bool), roots, offsets(is_empty)), marks.shape)

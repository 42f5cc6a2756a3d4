"""The labels behind an encoded ``y``, and their nodes in a hierarchy.

An indicator matrix has only column numbers, and many of scikit-learn's wrappers replace labels by
their ranks before they fit. ``classes=`` says what either stands for.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import Array, MatrixLike
from ._hierarchy import Hierarchy, class_nodes
from ._labels import Labels, NumberedLabels, as_labels, unboxed

_NAME_THE_COLUMNS = "Name the columns of y with classes=, such as MultiLabelBinarizer.classes_."
_NAME_THE_NUMBERS = (
    "cross_val_predict, CalibratedClassifierCV and the voting, stacking and bagging ensembles "
    "replace labels by 0, 1, 2 and so on. Give the classifier classes=np.unique(y), from the y "
    "that you pass, which is right whether or not they were replaced."
)
#: A fold loses classes at random. A run of lost ones that is less likely than this has a cause.
_CHANCE = 0.01


def name_classes(labels: Labels, classes: MatrixLike) -> Labels:
    """Put the labels in ``classes`` in place of the columns, or the numbers, that ``y`` has."""
    if classes is None:
        return labels
    names, numbers = as_labels(classes).copy(), unboxed(labels.classes)
    are_distinct = names.ndim == 1 and len(set(names.tolist())) == len(names)
    if labels.has_columns:
        if not are_distinct or len(names) != len(numbers):
            raise ValueError(f"classes must name each of y's {len(numbers)} columns once.")
        return replace(labels, classes=names)
    if numbers.dtype.kind not in "iuf":
        return labels
    if not are_distinct:
        raise ValueError("classes must list each label once, in the order of their numbers.")

    may_be_labels = set(numbers.tolist()) <= set(names.tolist())
    if numbers[0] < 0 or numbers[-1] >= len(names):
        if may_be_labels:
            return labels
        raise ValueError(
            f"y holds {numbers[0]} to {numbers[-1]}, which are neither all among classes nor all "
            f"positions in it, from 0 to {len(names) - 1}."
        )
    named = names[numbers.astype(np.intp)]
    if named.tolist() == numbers.tolist():
        return labels
    if may_be_labels:
        raise ValueError(
            f"The numbers in y, {numbers[0]} to {numbers[-1]}, could be labels from classes or "
            "positions in it. If they are labels, leave classes out. If a wrapper renumbered "
            "them, use labels that are no such positions, such as strings."
        )
    if numbers.tolist() == [0, 1] and len(names) > 2 and labels.indicator_format is None:
        raise ValueError(
            f"y holds only 0 and 1, which could be the first two of the {len(names)} classes, or "
            "any that OneVsRestClassifier or the like set against each other. Fit the classifier "
            "without such a wrapper, since it trains all classes itself, or name just these two."
        )
    # Any fold can lack the last class, if that has one row.
    if _beyond_chance(numbers, len(names) - 2 - numbers[-1]):
        raise ValueError(
            f"classes has {len(names)} labels, but the numbers in y stop at {numbers[-1]}, so they "
            "may count only the labels that occur. Let classes be np.unique of those."
        )
    return NumberedLabels(named, labels.members, labels.indicator_format, numbers=labels.classes)


def label_nodes(hierarchy: Hierarchy, labels: Labels, *, are_named: bool) -> Array:
    """Return the node number of each class. Unless ``classes=`` named them, they may be ranks."""
    may_be_ranks = not are_named and _count_from_zero(unboxed(labels.classes))
    mend = _NAME_THE_COLUMNS if labels.has_columns else _NAME_THE_NUMBERS
    try:
        nodes = class_nodes(hierarchy, labels.classes)
    except ValueError as error:
        if may_be_ranks:
            raise ValueError(f"{error} {mend}") from None
        raise
    if may_be_ranks and not hierarchy.is_leaf[nodes].all() and _stop_short(hierarchy, nodes):
        inner = hierarchy.nodes[nodes[~hierarchy.is_leaf[nodes]]]
        raise ValueError(
            f"y's classes count from 0 to {labels.classes[-1]}, so they may be renumbered labels: "
            f"as nodes they include inner ones, such as {inner[0]}, and leave out all the higher "
            f"nodes. {mend}"
        )
    return nodes


def _count_from_zero(classes: Array) -> bool:
    """Tell whether sorted classes could be ranks, of which a fold may have lost some."""
    return classes.dtype.kind in "iuf" and classes[0] == 0 and classes[-1] < 2 * len(classes)


def _stop_short(hierarchy: Hierarchy, nodes: Array) -> bool:
    """Tell whether the nodes after the last class's are likelier to be the labels than unused."""
    labels, is_leaf = hierarchy.nodes.tolist(), hierarchy.is_leaf
    # Numbers that end with the classes and cover most leaves were handed out for these classes.
    last = labels[nodes[-1]]
    if last + 1 not in labels and 2 * is_leaf[nodes].sum() > is_leaf.sum():
        return False
    # Inner nodes with names, among numbered ones, are what a repair adds.
    is_number = np.array([not isinstance(label, str) for label in labels])
    could_be_label = is_leaf | (is_number & ~hierarchy.is_root)
    return _beyond_chance(nodes, np.count_nonzero(could_be_label[nodes[-1] + 1 :]))


def _beyond_chance(present: Array, n_absent: Any) -> bool:
    """Tell whether the gaps among rising numbers are too few to explain a run of absent ones."""
    share_absent = 1 - len(present) / (present[-1] - present[0] + 1)
    return bool(n_absent > 0 and share_absent**n_absent < _CHANCE)

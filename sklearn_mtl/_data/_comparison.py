"""True and predicted labels side by side, for metrics and plots."""

from .._runtime import MatrixLike, Sparse, relation
from ._hierarchy import Hierarchy
from ._labels import Labels, encode_any_labels


def encode_pair(y_true: MatrixLike, y_pred: MatrixLike) -> tuple[Labels, Labels]:
    true, predicted = encode_any_labels(y_true, "y_true"), encode_any_labels(y_pred, "y_pred")
    n_true, n_predicted = true.members.shape[1], predicted.members.shape[1]
    if n_true != n_predicted or not n_true:
        raise ValueError(
            f"y_true and y_pred must have the same number of rows, and at least one; got {n_true} "
            f"and {n_predicted}."
        )
    check_same_kind(true, predicted, "y_pred")
    return true, predicted


def check_same_kind(true: Labels, other: Labels, name: str) -> None:
    """Refuse labels that cannot mean the same classes as the true ones."""
    if (kind := _kind(other)) != _kind(true) and len(true.classes) and len(other.classes):
        raise ValueError(f"y_true holds {_kind(true)}, but {name} holds {kind}.")


def _kind(labels: Labels) -> str:
    if labels.indicator_format:
        return f"an indicator matrix of {len(labels.classes)} columns"
    return "strings" if any(isinstance(c, str) for c in labels.classes[:1]) else "numbers"


def mark_nodes(labels: Labels, hierarchy: Hierarchy, classes: MatrixLike) -> Sparse:
    """Return CSR rows x nodes. ``classes`` names the columns of an indicator matrix."""
    if not labels.indicator_format:
        classes = labels.classes
    elif classes is None or len(classes) != len(labels.classes):
        raise ValueError(
            f"classes must name the {len(labels.classes)} columns of the indicator matrices, as "
            "MultiLabelBinarizer.classes_ does."
        )
    places, rows = labels.members.nonzero()
    nodes = hierarchy.index(classes)[places]
    return relation(rows, nodes, (labels.members.shape[1], hierarchy.n_nodes))

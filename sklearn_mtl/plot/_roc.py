"""ROC curves of several models, averaged over classes."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from .._base import with_both_columns
from .._data import Labels, encode_any_labels
from .._runtime import Array, MatrixLike
from ._drawing import Display, add_legend, check_models, line_style

_N_POINTS = 200


class RocComparisonDisplay(Display):
    """For each model, the mean over classes of the ROC curve of a class against the rest.

    Among thousands of classes only small false positive rates are of use, so that axis is
    logarithmic. ``display.ax_.set_xscale("linear")`` gives the usual picture.

    Parameters
    ----------
    fpr : ndarray of shape (n_points,)
        False positive rates.
    tpr : dict of ndarray
        Each model's mean true positive rates at these, by its name.
    roc_auc : dict of float
        Each model's mean area under the curve.

    Attributes
    ----------
    lines_ : list of Line2D
        A line for each model.
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_mtl.plot import RocComparisonDisplay
    >>> scores = {"right": [[1, 0], [0, 1]], "unsure": [[0, 0], [0, 0]]}
    >>> RocComparisonDisplay.from_predictions(["a", "b"], scores).roc_auc
    {'right': 1.0, 'unsure': 0.5}
    """

    def __init__(self, fpr: Array, tpr: Mapping[str, Array], roc_auc: Mapping[str, float]) -> None:
        self.fpr = fpr
        self.tpr = tpr
        self.roc_auc = roc_auc

    @classmethod
    def from_estimators(
        cls, estimators: Mapping[str, Any], X: MatrixLike, y: MatrixLike, **options: Any
    ) -> Self:
        """Draw a dict of fitted classifiers on test data. Options are as in `from_predictions`.

        Scores come from ``decision_function``, or else from ``predict_proba``.
        """
        check_models("estimators", estimators)
        classes, *others = (estimator.classes_ for estimator in estimators.values())
        if not all(np.array_equal(classes, other) for other in others):
            raise ValueError("The estimators must have the same classes_.")
        scores = {
            name: (getattr(estimator, "decision_function", None) or estimator.predict_proba)(X)
            for name, estimator in estimators.items()
        }
        return cls.from_predictions(y, scores, classes=classes, **options)

    @classmethod
    def from_predictions(
        cls,
        y_true: MatrixLike,
        scores: Mapping[str, MatrixLike],
        *,
        classes: MatrixLike = None,
        labels: MatrixLike = None,
        ax: Any = None,
    ) -> Self:
        """Draw several models' scores. Classes with no positive or no negative row are left out.

        Parameters
        ----------
        y_true : labels, an indicator matrix, or a list of tuples of labels
            The true classes of each row.
        scores : dict of array-like of shape (n_samples, n_classes)
            The scores of each model, by its name. With two classes, those of the second will do.
        classes : array-like of shape (n_classes,), default=None
            The label of each column of scores. By default, the sorted labels of ``y_true``.
        labels : array-like, default=None
            The classes to average over, such as the rare ones, or a single one. By default, all.
        ax : Axes, default=None
            Where to draw. By default, a new figure.
        """
        check_models("scores", scores)
        true = encode_any_labels(y_true, "y_true")
        classes = true.classes if classes is None else np.asarray(classes)
        positives, n_rows = _positive_rows(true, classes, labels), true.members.shape[1]
        fpr = np.geomspace(1 / n_rows, 1, _N_POINTS)
        tpr, roc_auc = {}, {}
        for name, own in scores.items():
            own = with_both_columns(check_array(own, ensure_2d=False, input_name="scores"))
            if own.shape != (n_rows, len(classes)):
                raise ValueError(
                    f"The scores of {name!r} have shape {own.shape}, but there are {n_rows} rows "
                    f"and {len(classes)} classes. Name the columns with classes=."
                )
            tpr[name], roc_auc[name] = _mean_curve(own, positives, fpr)
        return cls(fpr, tpr, roc_auc).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves, on ``ax`` or in a new figure."""
        ax = self._use_axes(ax, (6, 4))
        self.lines_ = []
        for number, (name, tpr) in enumerate(self.tpr.items()):
            label = f"{name} (AUC {self.roc_auc[name]:.3f})"
            self.lines_ += ax.plot(self.fpr, tpr, linestyle=line_style(number), label=label)
        chance = ax.plot(self.fpr, self.fpr, color="gray", linestyle=":", label="Chance")
        ax.set(xscale="log", xlabel="False positive rate", ylabel="Mean true positive rate")
        ax.grid(alpha=0.3)
        add_legend(ax, self.lines_ + chance)
        return self


def _positive_rows(true: Labels, classes: Array, labels: MatrixLike) -> dict[int, Array]:
    """Return the rows of each class that has a curve, by its column of scores."""
    if true.indicator_format and len(classes) != len(true.classes):
        raise ValueError(f"y_true has {len(true.classes)} columns for {len(classes)} classes.")
    owners = (classes if true.indicator_format else true.classes).tolist()
    rows = dict(zip(owners, np.split(true.members.indices, true.members.indptr[1:-1]), strict=True))
    wanted = set(owners if labels is None else np.ravel(labels).tolist())
    positives = {
        column: rows[label]
        for column, label in enumerate(classes.tolist())
        if label in wanted and 0 < len(rows.get(label, ())) < true.members.shape[1]
    }
    if not positives:
        raise ValueError("None of the classes has both positive and negative rows in y_true.")
    return positives


def _mean_curve(scores: Array, positives: dict[int, Array], fpr: Array) -> tuple[Array, float]:
    """Return the mean true positive rates at ``fpr``, and the mean area.

    This is ``roc_curve`` for each class, without its overhead on thousands of them. A positive
    row lifts its class's curve between two rates: the share of negatives that score above it, and
    the share that score at least as much.
    """
    steps = []
    for column, rows in positives.items():
        negatives = np.sort(np.delete(scores[:, column], rows))
        ranks = [negatives.searchsorted(scores[rows, column], side) for side in ("right", "left")]
        share = np.full(len(rows), 1 / (len(rows) * len(positives)))
        steps.append([*(1 - np.divide(ranks, len(negatives))), share])
    starts, ends, shares = np.hstack(steps)
    widths = np.maximum(ends - starts, 1e-12)
    tpr = [shares @ (1 - ((ends - rate) / widths).clip(0, 1)) for rate in fpr]
    return np.array(tpr), float(shares @ (1 - (starts + ends) / 2))

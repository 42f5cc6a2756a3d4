"""Precision against coverage, for several models."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from .._data import check_same_kind, encode_labels
from .._runtime import Array, MatrixLike, check_share
from .._wrappers import Codes, tally
from ._drawing import Display, add_legend, check_models, line_style


class PrecisionCoverageDisplay(Display):
    """For each model, the share of right labels against the share of rows accepted, surest first.

    The curves are in hindsight. `~sklearn_mtl.SelectiveClassifier` has to leave a margin for
    chance, so it accepts fewer rows than they show.

    Parameters
    ----------
    coverage, precision : dict of ndarray
        Each model's curve, by its name.
    target : float, default=None
        A precision to mark. The legend then has each model's largest coverage that reaches it.

    Attributes
    ----------
    lines_ : list of Line2D
        A line for each model.
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_mtl.plot import PrecisionCoverageDisplay
    >>> predictions = {"model": (["a", "a"], [0.9, 0.6])}
    >>> PrecisionCoverageDisplay.from_predictions(["a", "b"], predictions).precision
    {'model': array([1. , 0.5])}
    """

    def __init__(
        self,
        coverage: Mapping[str, Array],
        precision: Mapping[str, Array],
        target: float | None = None,
    ) -> None:
        self.coverage = coverage
        self.precision = precision
        self.target = target

    @classmethod
    def from_estimators(
        cls, estimators: Mapping[str, Any], X: MatrixLike, y: MatrixLike, **options: Any
    ) -> Self:
        """Draw a dict of fitted classifiers on test data. Options are as in `from_predictions`.

        Rows are ranked by their best probability, or else by their margin in ``decision_function``.
        """
        check_models("estimators", estimators)
        predictions = {}
        for name, estimator in estimators.items():
            columns, confidences = Codes.of(estimator.classes_, None).propose(estimator, X)
            predictions[name] = estimator.classes_[columns[:, 0]], confidences[:, 0]
        return cls.from_predictions(y, predictions, **options)

    @classmethod
    def from_predictions(
        cls,
        y_true: MatrixLike,
        predictions: Mapping[str, tuple[MatrixLike, MatrixLike]],
        *,
        target: float | None = 0.9,
        ax: Any = None,
    ) -> Self:
        """Draw several models' predictions.

        Parameters
        ----------
        y_true : array-like of shape (n_samples,)
            The true label of each row.
        predictions : dict of (labels, confidences)
            Each model's label for each row and how sure it is, by its name.
        target : float or None, default=0.9
            A precision to mark.
        ax : Axes, default=None
            Where to draw. By default, a new figure.
        """
        check_models("predictions", predictions)
        if target is not None:
            check_share("target", target)
        true, coverage, precision = encode_labels(y_true, "y_true"), {}, {}
        if true.indicator_format is not None:
            raise ValueError("Precision against coverage takes one label a row.")
        for name, (labels, confidences) in predictions.items():
            predicted = encode_labels(labels, repr(name))
            check_same_kind(true, predicted, repr(name))
            sure = column_or_1d(check_array(confidences, ensure_2d=False, input_name="confidences"))
            check_consistent_length(y_true, labels, sure)
            is_wrong, rows = true.decode() != predicted.decode(), np.arange(len(sure))
            curve = tally(sure[:, None].astype(float), is_wrong[:, None], np.ones(len(rows)), rows)
            coverage[name], precision[name] = curve.coverage, 1 - curve.error_rates
        return cls(coverage, precision, target).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves, on ``ax`` or in a new figure."""
        ax = self._use_axes(ax, (6, 4))
        self.lines_ = []
        for number, (name, coverage) in enumerate(self.coverage.items()):
            precision, label, marked = self.precision[name], str(name), [-1]
            if self.target is not None:
                marked = np.flatnonzero(precision >= self.target - 1e-12)[-1:].tolist()
                label += f" ({coverage[marked].sum():.0%} of rows at {100 * self.target:g}%)"
            style = {"linestyle": line_style(number), "marker": "o", "markevery": marked}
            self.lines_ += ax.plot(coverage, precision, label=label, **style)
        if self.target is not None:
            ax.axhline(self.target, color="gray", linestyle=":")
        ax.set(xlim=(0, 1.01), xlabel="Coverage: share of rows accepted", ylabel="Precision")
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        ax.grid(alpha=0.3)
        add_legend(ax, self.lines_, loc="lower left")
        return self

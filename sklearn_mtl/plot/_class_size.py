"""Score against class size."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from .._data import encode_any_labels
from .._runtime import MatrixLike, check_choice
from ..metrics import class_size_report
from ._drawing import Display, add_legend, check_models, line_style

_METRICS = {
    "macro_f1": "Macro-F1",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "macro_mcc": "Macro MCC",
    "micro_f1": "Micro-F1",
}
_BOUNDS = (0, 1, 2, 5, 10, 20, 50, 100, 300, 1000)


class ClassSizeDisplay(Display):
    """The scores of several models, on groups of classes with like numbers of training rows.

    Parameters
    ----------
    reports : dict
        The `~sklearn_mtl.metrics.class_size_report` of each model, by its name.

    Attributes
    ----------
    lines_ : list of Line2D
        A line for each model.
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_mtl.plot import ClassSizeDisplay
    >>> predictions = {"STL": ["a", "a"], "MTL": ["a", "b"]}
    >>> display = ClassSizeDisplay.from_predictions(["a", "b"], predictions, ["a"] * 20 + ["b"])
    >>> display.reports["MTL"]["1"]["macro_f1"]
    1.0
    """

    def __init__(self, reports: Mapping[str, dict[str, dict[str, float]]]) -> None:
        self.reports = reports

    @classmethod
    def from_estimators(
        cls,
        estimators: Mapping[str, Any],
        X: MatrixLike,
        y: MatrixLike,
        y_train: MatrixLike,
        **options: Any,
    ) -> Self:
        """Draw a dict of fitted classifiers on test data. Options are as in `from_predictions`."""
        check_models("estimators", estimators)
        predictions = {name: estimator.predict(X) for name, estimator in estimators.items()}
        return cls.from_predictions(y, predictions, y_train, **options)

    @classmethod
    def from_predictions(
        cls,
        y_true: MatrixLike,
        predictions: Mapping[str, MatrixLike],
        y_train: MatrixLike,
        *,
        metric: str = "macro_f1",
        bounds: Sequence[int] = _BOUNDS,
        ax: Any = None,
    ) -> Self:
        """Draw several models' predictions. All are scored on the classes that have test rows.

        Parameters
        ----------
        y_true, y_train : labels, indicator matrices, or lists of tuples of labels
            The test labels, and the training labels that give each class its size.
        predictions : dict
            The predicted labels of each model, by its name.
        metric : str, default="macro_f1"
            One of the figures of `~sklearn_mtl.metrics.thesis_report`.
        bounds : increasing integers, default=(0, 1, 2, 5, 10, 20, 50, 100, 300, 1000)
            The largest size in each group but the last.
        ax : Axes, default=None
            Where to draw. By default, a new figure.
        """
        check_models("predictions", predictions)
        true = encode_any_labels(y_true, "y_true")
        labels = true.classes[true.members.sum(axis=1) > 0]
        reports = {
            name: class_size_report(y_true, y_pred, y_train, bounds=bounds, labels=labels)
            for name, y_pred in predictions.items()
        }
        return cls(reports).plot(ax, metric=metric)

    def plot(self, ax: Any = None, *, metric: str = "macro_f1") -> Self:
        """Draw one of the reports' figures, on ``ax`` or in a new figure."""
        check_choice("metric", metric, _METRICS)
        ax = self._use_axes(ax, (7, 4))
        groups = next(iter(self.reports.values()))
        self.lines_ = []
        for number, (name, report) in enumerate(self.reports.items()):
            scores = [report[sizes][metric] for sizes in groups]
            self.lines_ += ax.plot(scores, marker="o", linestyle=line_style(number), label=name)
        ticks = [f"{sizes}\n({group['n_classes']:,})" for sizes, group in groups.items()]
        ax.set_xticks(range(len(groups)), ticks, fontsize="small")
        ax.set(xlabel="Training rows of a class (number of classes)", ylabel=_METRICS[metric])
        ax.grid(axis="y", alpha=0.3)
        add_legend(ax, self.lines_)
        return self

"""What the flat classifiers share: their solver's parameters, and the steps of ``fit``."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import check_random_state

from .._cuda import check_device
from .._data import (
    Labels,
    LabelSets,
    check_features,
    covered_members,
    empty_rows,
    encode_labels,
    row_weights,
)
from .._engine import LOSSES
from .._runtime import (
    Array,
    Matrix,
    MatrixLike,
    Seed,
    Sparse,
    check_automatic,
    check_choice,
    check_flag,
    check_integer,
    check_n_jobs,
    check_real,
    resolve,
)
from .._saving import repeatable
from ._automatic import plain_alpha
from ._linear import LinearClassifier
from ._training import TARGET, Stages, Training


class FlatClassifier(CallbackSupportMixin, LinearClassifier):
    """Base class. Subclasses override `_train`, and ``fit`` too if they take more data."""

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.loss = loss
        self.tol = tol
        self.max_iter = max_iter
        self.prune = prune
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None) -> Self:
        """Train every class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The documents.
        y : {array-like, sparse matrix} of shape (n_samples,) or (n_samples, n_classes)
            One label a row. For any number, an indicator matrix or a list of labels for each row.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights. A weight of 2 equals a repeated row.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight)

    def _check_parameters(self) -> None:
        check_automatic("alpha", self.alpha)
        check_choice("loss", self.loss, LOSSES)
        check_real("tol", self.tol)
        self._check_max_iter()
        check_real("prune", self.prune, allow_zero=True)
        check_flag("fit_intercept", self.fit_intercept)
        check_automatic("intercept_scaling", self.intercept_scaling)
        check_flag("warm_start", self.warm_start)
        check_n_jobs(self.n_jobs)
        check_device(self.device)
        check_integer("verbose", self.verbose, low=0)

    def _check_max_iter(self) -> None:
        check_integer("max_iter", self.max_iter)

    def _automatic(self, X: Matrix, weights: Array) -> tuple[float, float]:
        """Return what "auto" means for ``alpha`` and for ``intercept_scaling``."""
        return plain_alpha(X, weights, self.loss), 1.0

    def _encode(self, y: MatrixLike) -> Labels:
        return encode_labels(y)

    def _encode_with(self, y: MatrixLike, **data: Any) -> Labels:
        """Return the labels, with any classes that the rest of ``fit``'s input adds."""
        return self._encode(y)

    def _ancestors(self, labels: Labels) -> Sparse | None:
        """Return classes x classes, with the classes above each, if a hierarchy was given."""
        return None

    def _learn_label_sets(self, training: Training, **data: Any) -> LabelSets:
        labels, is_empty = training.labels, empty_rows(training.X, self.n_features_in_)
        members = covered_members(labels, data.get("task_mask"))
        return LabelSets.learn(members, training.row_weights, is_empty, self._ancestors(labels))

    def _train(self, training: Training, **data: Any) -> Sparse:
        """Return CSR weights with a row for each class. ``data`` is the rest of ``fit``'s input."""
        return training.solve_target(training.one_vs_rest(training.alpha))

    @with_callbacks
    def _fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike, **data: Any) -> Self:
        self._check_parameters()
        context = self._init_callback_context(max_subtasks=None)
        report = {"estimator": self, "X": X, "y": y, "metadata": {"sample_weight": sample_weight}}
        with self._unchanged_on_failure():
            X, labels = check_features(self, X, reset=True), self._encode_with(y, **data)
            if labels.members.shape[1] != X.shape[0]:
                raise ValueError(
                    "X and y have inconsistent numbers of samples: "
                    f"{X.shape[0]} and {labels.members.shape[1]}."
                )
            if labels.indicator_format is None and len(labels.classes) < 2:
                raise ValueError(
                    f"y has one class only, {labels.classes[0]}; it needs at least two."
                )
            weights = row_weights(labels, sample_weight, self.class_weight)
            alpha, constant = self._automatic(X, weights)
            # A given alpha is in the units of X, as liblinear's is.
            constant = resolve(self.intercept_scaling, constant if self.alpha == "auto" else 1.0)
            constant *= self.fit_intercept
            self.alpha_, self.intercept_scaling_ = resolve(self.alpha, alpha), constant
            training = Training(
                estimator=self,
                X=X,
                labels=labels,
                sample_weight=sample_weight,
                row_weights=weights,
                alpha=self.alpha_,
                constant=constant,
                random_state=check_random_state(repeatable(self.random_state)),
                callback_context=context,
                previous=self._previous_stages(labels, constant),
            )
            context.call_on_fit_task_begin(**report)
            if labels.indicator_format is not None:
                self._label_sets = self._learn_label_sets(training, **data)
            # The weights get no name here, so that _set_model frees them once it has its copy.
            self._set_model(
                labels.as_given, labels.indicator_format, self._train(training, **data), constant
            )
            self.n_iter_, self.dual_gap_ = training.n_iter, training.worst_gap
            self._stages = training.solved
        context.call_on_fit_task_end(**report, reconstruction_attributes={})
        return self

    def _previous_stages(self, labels: Labels, constant: float) -> Stages:
        if not (self.warm_start and hasattr(self, "coef_")):
            return {}
        behind = dict(zip(labels.as_given.tolist(), labels.classes.tolist(), strict=True))
        names = [behind.get(label) for label in self.classes_.tolist()]
        return self._stages | {TARGET: (names, self._get_weights(constant))}

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Keep the last model whole if a fit is refused or interrupted."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

"""The base of every classifier that is no wrapper, and the steps of its ``fit``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, Self

from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state

from .._data import (
    Labels,
    LabelSets,
    check_features,
    covered_members,
    empty_rows,
    encode_labels,
    row_weights,
)
from .._runtime import (
    Array,
    Matrix,
    MatrixLike,
    ResumableEstimator,
    Sparse,
    callback_context,
    callback_weights,
    resolve,
)
from .._saving import repeatable
from ._automatic import plain_alpha
from ._options import Options
from ._prediction import Predictor
from ._training import Log, Stages, Training

_OPTIONS = [field.name for field in fields(Options)]


class BaseClassifier(CallbackSupportMixin, Predictor, ResumableEstimator):
    """A subclass writes its own constructor, `_train` and `_score`, or takes them from mixins."""

    def _train(self, training: Training, **data: Any) -> None:
        """Set what `_score` needs. ``data`` is the rest of the input, as `_fit` got it."""
        raise NotImplementedError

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

    def _keep_options(self, arguments: dict[str, Any]) -> None:
        """Store those of a constructor's arguments that are among `Options`, unchanged."""
        for name in _OPTIONS:
            if name in arguments:
                setattr(self, name, arguments[name])

    def _options(self, **fixed: Any) -> Options:
        """Return the parameters among `Options`. A subclass adds the values that it fixes."""
        own = {name: getattr(self, name) for name in _OPTIONS if hasattr(self, name)}
        return Options(**own | fixed)

    def _check_parameters(self) -> None:
        self._options().check()

    def _automatic(self, X: Matrix, labels: Labels, weights: Array) -> tuple[float, float]:
        """Return what "auto" means for ``alpha`` and for ``intercept_scaling``."""
        return plain_alpha(X, weights, self._options().loss), 1.0

    def _training_rows(self, X: Matrix) -> Matrix:
        """Return the checked rows as the model is to see them."""
        return X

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
        rules = LabelSets.learn(members, training.row_weights, is_empty, self._ancestors(labels))
        return rules.bounded(training.options.min_labels, training.options.max_labels)

    def _previous_stages(self, labels: Labels, constant: float) -> Stages:
        """Return what a warm start begins from."""
        return {}

    @with_callbacks
    def _fit(self, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike, **data: Any) -> Self:
        self._check_parameters()
        context = callback_context(self, max_subtasks=None)
        report = {"estimator": self, "X": X, "y": y}
        at_begin, at_end = callback_weights(self, sample_weight)
        with self._unchanged_on_failure():
            X = self._training_rows(check_features(self, X, reset=True))
            labels = self._encode_with(y, **data)
            training = self._prepare(X, labels, sample_weight, context)
            self.alpha_, self.intercept_scaling_ = training.alpha, training.constant
            context.call_on_fit_task_begin(**report, metadata=at_begin)
            has_sets = labels.indicator_format is not None
            self._label_sets = self._learn_label_sets(training, **data) if has_sets else LabelSets()
            self._train(training, **data)
            self.classes_, self._indicator_format = labels.as_given, labels.indicator_format
            self.n_iter_, self.dual_gap_ = training.log.n_iter, training.log.worst_gap
        context.call_on_fit_task_end(**report, metadata=at_end, reconstruction_attributes={})
        return self

    def _prepare(
        self, X: Matrix, labels: Labels, sample_weight: MatrixLike, context: Any
    ) -> Training:
        if labels.members.shape[1] != X.shape[0]:
            raise ValueError(
                "X and y have inconsistent numbers of samples: "
                f"{X.shape[0]} and {labels.members.shape[1]}."
            )
        if labels.indicator_format is None and len(labels.classes) < 2:
            raise ValueError(f"y has one class only, {labels.classes[0]}; it needs at least two.")
        options = self._options()
        weights = row_weights(labels, sample_weight, options.class_weight)
        # A given alpha is in the units of X, as liblinear's is.
        alpha, constant = (
            self._automatic(X, labels, weights) if options.alpha == "auto" else (1.0, 1.0)
        )
        constant = resolve(options.intercept_scaling, constant) * options.fit_intercept
        return Training(
            X=X,
            labels=labels,
            sample_weight=sample_weight,
            row_weights=weights,
            options=options,
            alpha=resolve(options.alpha, alpha),
            constant=constant,
            random_state=check_random_state(repeatable(options.random_state)),
            previous=self._previous_stages(labels, constant) if options.warm_start else {},
            log=Log(self, context, options.verbose),
        )

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """Keep the last model whole if a fit is refused or interrupted."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

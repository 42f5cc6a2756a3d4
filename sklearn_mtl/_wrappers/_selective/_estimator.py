"""A classifier that says which of its predictions are safe to use unchecked."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.isotonic import IsotonicRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch, Tags, get_tags, indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from ..._base import DelegatingClassifier, fit_on_rows
from ..._data import Hierarchy, Labels, check_hierarchy, encode_labels, row_weights
from ..._flat import STLClassifier
from ..._runtime import (
    Array,
    MatrixLike,
    Seed,
    check_flag,
    check_integer,
    check_share,
    safe_indexing,
)
from ..._saving import repeatable
from ._codes import Codes, given_hierarchy
from ._promise import lowest_safe, rows_needed, tally
from ._repeats import folds, number_copies


class SelectiveClassifier(DelegatingClassifier):
    """Accept as many rows as possible, while the precision among them holds.

    With probability ``confidence`` over the calibration rows, at least ``precision`` of the
    accepted codes are right in the long run. That is about all accepted rows together, and about
    rows from the same source as the calibration rows. It says nothing of one row or one class.

    Around a `~sklearn.frozen.FrozenEstimator`, the rows of `fit` only calibrate; they should be a
    random sample of real traffic. Any other estimator is cross-validated and then fitted on all
    rows. The promise is then about new rows like the training rows, and is approximate, since it
    was tested on the folds' models.

    `decide` gives the decisions. `predict` and the other methods are the estimator's.

    Parameters
    ----------
    estimator : classifier, default=None
        Any classifier, pipeline or search for one label a row. Without ``predict_proba``, rows are
        ranked by their margins in ``decision_function``. None means `STLClassifier`.
    precision : float, default=0.95
        The share of the accepted codes that must be right.
    confidence : float, default=0.9
        The probability with which that must hold.
    back_off : bool, default=False
        Give a row the deepest safe node among its best class and the ancestors of that. A node is
        right if the true label is at or under it. One that is over all classes is never given.
    hierarchy : Hierarchy, default=None
        For ``back_off``. By default, the one that the estimator was given.
    cv : int, splitter or iterable of splits, default=5
        A number of folds keeps the copies of a row together. With a splitter, a test row does not
        count if it has a copy among the training rows.
    random_state : int or RandomState, default=None
        Seeds the folds.

    Attributes
    ----------
    estimator_ : classifier
        The classifier fitted on all rows, or the frozen one.
    threshold_ : float
        The least probability that is accepted, or ``m / (1 + m)`` for the least margin ``m``.
        Infinite if nothing is.
    coverage_ : float
        The share of rows to expect to be accepted: that of the calibration rows.
    precision_ : float
        The share of those that were right, or NaN if there were none.
    n_rows_needed_ : int
        The fewest distinct rows, all accepted and right, that can back the promise.
    classes_ : ndarray of shape (n_classes,)
        Those of ``estimator_``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mtl import SelectiveClassifier
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> y = np.where(X[:, 0] > X[:, 1], "cat", "dog")
    >>> model = SelectiveClassifier(random_state=0).fit(X[:, :1], y)
    >>> decided = model.decide([[3.0], [0.1], [-3.0]])
    >>> decided.labels.tolist(), decided.accepted.tolist()
    (['cat', 'cat', 'dog'], [True, False, True])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        precision: float = 0.95,
        confidence: float = 0.9,
        back_off: bool = False,
        hierarchy: Hierarchy | None = None,
        cv: Any = 5,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.precision = precision
        self.confidence = confidence
        self.back_off = back_off
        self.hierarchy = hierarchy
        self.cv = cv
        self.random_state = random_state

    def fit(
        self,
        X: MatrixLike,
        y: MatrixLike,
        sample_weight: MatrixLike = None,
        *,
        groups: MatrixLike = None,
        **params: Any,
    ) -> Self:
        """Choose the threshold, and fit the estimator unless it is frozen.

        Parameters
        ----------
        X : list, array, sparse matrix or data frame
            Whatever the estimator takes.
        y : array-like of shape (n_samples,)
            One label a row. A frozen estimator need not know them all.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row in the precision and the coverage, and in the estimator's fit.
            Like copies of a row, a weight adds no evidence.
        groups : array-like of shape (n_samples,), default=None
            For a ``cv`` that keeps groups together.
        **params
            Passed to the estimator's ``fit``, as in `SCutClassifier`.

        Returns
        -------
        self : SelectiveClassifier
            The fitted estimator.
        """
        self._check_parameters()
        labels = encode_labels(y)
        if labels.indicator_format is not None:
            raise ValueError("SelectiveClassifier takes one label a row, but y is multi-label.")
        (X, y), weights = indexable(X, labels.decode()), row_weights(labels, sample_weight, None)
        params = self._fit_params(params, None if sample_weight is None else weights)
        estimator = self._unfitted()
        fitted = clone(estimator).fit(X, y, **params)
        _check_labels(labels, fitted.classes_)
        hierarchy = (self.hierarchy or given_hierarchy(fitted)) if self.back_off else None

        copies, models = number_copies(X), iter([(fitted, np.flatnonzero(weights))])
        if not isinstance(estimator, FrozenEstimator):
            splits = folds(self.cv, X, y, groups, copies, weights, repeatable(self.random_state))
            models = ((fit_on_rows(estimator, X, y, params, train), test) for train, test in splits)
        codes = Codes.of(fitted.classes_, hierarchy)
        trials = [
            _try(model, hierarchy, X, y, rows, codes.chains.shape[1]) for model, rows in models
        ]

        self.estimator_, self._codes, self._calibration = fitted, codes, None
        self.threshold_, self.coverage_, self.precision_ = np.inf, 0.0, np.nan
        self.n_rows_needed_, worth = rows_needed(self.precision, self.confidence), 0.0
        if trials:
            rows, confidences, is_wrong = map(np.concatenate, zip(*trials, strict=True))
            worth = self._calibrate(confidences, is_wrong, weights[rows], copies[rows])
        if not self.coverage_:
            warnings.warn(self._why_nothing(worth), stacklevel=3)
        return self

    def decide(self, X: MatrixLike) -> Bunch:
        """Give each row a code, and say whether it is safe.

        Parameters
        ----------
        X : list, array, sparse matrix or data frame
            Whatever the estimator takes.

        Returns
        -------
        decided : Bunch of ndarrays of shape (n_samples,)
            ``labels`` has the best class or, where a row backs off, an ancestor. ``accepted`` marks
            the rows that the promise is about. ``probabilities`` has the estimator's probability of
            each label, summed over the classes under it. For an estimator without any, it has the
            share of right codes among calibration rows with such a margin.
        """
        model = self._fitted()
        chains, confidences = self._codes.propose(model, X)
        is_safe = confidences >= self.threshold_
        chosen = np.arange(len(chains)), is_safe.argmax(axis=1)
        probabilities = confidences[chosen].clip(min=0)
        if self._calibration is not None:
            probabilities = self._calibration.predict(probabilities)
        elif not hasattr(model, "predict_proba"):  # No row could be held out.
            probabilities[:] = np.nan
        labels = self._codes.labels[chains[chosen]]
        return Bunch(labels=labels, accepted=is_safe[chosen], probabilities=probabilities)

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the parameters of `fit` to the estimator."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=self).add_self_request(self)
        return router.add(estimator=self._unfitted(), method_mapping=mapping)

    def _check_parameters(self) -> None:
        check_share("precision", self.precision, allow_one=False)
        check_share("confidence", self.confidence, allow_one=False)
        check_flag("back_off", self.back_off)
        check_hierarchy(self.hierarchy)
        if isinstance(self.cv, Integral) or self.cv is None:
            check_integer("cv", self.cv, low=2)
        if not any(hasattr(self._unfitted(), m) for m in ("predict_proba", "decision_function")):
            raise ValueError(
                f"estimator must have predict_proba or decision_function; got {self.estimator!r}."
            )

    def _fit_params(self, params: dict[str, Any], weights: Array | None) -> dict[str, Any]:
        step, name = self._unfitted(), "sample_weight"
        if isinstance(step, FrozenEstimator):
            if params:
                raise ValueError(f"A frozen estimator is not fitted, so it takes no {min(params)}.")
            return {}
        if get_config()["enable_metadata_routing"]:
            return process_routing(self, "fit", sample_weight=weights, **params).estimator.fit
        prefix = ""
        while isinstance(step, Pipeline):
            prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
        return params if weights is None else {prefix + name: weights} | params

    def _calibrate(
        self, confidences: Array, is_wrong: Array, weights: Array, copies: Array
    ) -> float:
        """Set the threshold, and return how many independent rows these are worth."""
        counted = tally(confidences, is_wrong, weights, copies)
        if (lowest := lowest_safe(counted, self.precision, self.confidence)) is not None:
            self.threshold_ = float(counted.thresholds[lowest])
            self.coverage_ = min(float(counted.coverage[lowest]), 1.0)
            self.precision_ = float(1 - counted.error_rates[lowest])
        if not hasattr(self.estimator_, "predict_proba"):
            self._calibration = IsotonicRegression(out_of_bounds="clip").fit(
                confidences.clip(min=0).ravel(),
                ~is_wrong.ravel(),
                weights.repeat(is_wrong.shape[1]),
            )
        return float(counted.counts.max(initial=0))

    def _why_nothing(self, worth: float) -> str:
        promise = f"a precision of {self.precision:g} with a confidence of {self.confidence:g}"
        if worth < self.n_rows_needed_:
            return (
                f"Nothing will be accepted: {promise} needs at least {self.n_rows_needed_} "
                f"distinct calibration rows, even if all are right, and there are {int(worth)}."
            )
        return (
            f"Nothing will be accepted: among {int(worth)} distinct calibration rows, the surest "
            f"are too few or too often wrong for {promise}. That needs {self.n_rows_needed_} "
            "right ones, and more for each error. Add rows, lower the precision, or back off."
        )

    def _unfitted(self) -> Any:
        is_default = self.estimator is None
        return STLClassifier(random_state=self.random_state) if is_default else self.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._unfitted()).input_tags
        return tags


def _check_labels(labels: Labels, classes: Array) -> None:
    first = labels.classes[:1].tolist()[0]
    if isinstance(first, str) not in {isinstance(label, str) for label in classes.tolist()}:
        raise ValueError(
            f"y has labels like {first!r}, but the estimator's are like {classes[0]!r}."
        )


def _try(
    model: Any, hierarchy: Hierarchy | None, X: MatrixLike, y: Array, rows: Array, n_codes: int
) -> tuple[Array, Array, Array]:
    """Return the rows, the confidences of ``n_codes`` codes for each, and which codes are wrong."""
    codes = Codes.of(model.classes_, hierarchy)
    chains, confidences = codes.propose(model, safe_indexing(X, rows))
    # A fold's model can lack the classes with the longest chains.
    steps = np.arange(n_codes).clip(max=chains.shape[1] - 1)
    return rows, confidences[:, steps], codes.are_wrong(chains, y[rows])[:, steps]

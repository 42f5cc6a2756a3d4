"""Fitting one step of a `TransferPipeline` on the target, on both corpora, or part by part."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import process_routing

from ..._data import Corpus, n_rows, split_rows, stack_rows
from ..._runtime import MatrixLike, check_transformers, restore_remainder, safe_indexing
from ._columns import PartialCorpus, absent_columns, selections
from ._steps import is_supervised, takes_texts

#: Keyword arguments for each method of one step.
StepParams = dict[str, dict[str, Any]]
_SELECT_TEXTS = (
    "Give a vectoriser the column itself, as in X['text'] and not X[['text']], or select it with a "
    "ColumnTransformer."
)


def fit_on_both(
    step: Any, method: str, X: MatrixLike, external: Corpus, params: StepParams
) -> tuple[Any, Corpus]:
    """Fit an unsupervised step on both corpora; return its result for each."""
    both, n_target = stack_rows(X, external.X)
    if takes_texts(step) and len(getattr(X, "shape", ())) == 2:
        raise ValueError(f"{type(step).__name__} takes texts, but X is a table. {_SELECT_TEXTS}")
    params = {name: _weigh_external_rows(params[name], external) for name in params}
    result = call(step, method, both, None, params, {})
    if method == "fit":
        return result, external
    if n_rows(result) != n_rows(both):
        raise ValueError(
            f"{type(step).__name__} made {n_rows(result)} rows of {n_rows(both)}, so the two "
            f"corpora cannot be parted again. {_SELECT_TEXTS if hasattr(X, 'columns') else ''}"
        )
    result, X_external = split_rows(result, n_target)
    if hasattr(X, "iloc") and hasattr(result, "iloc"):
        result = result.set_axis(X.index)
    return result, Corpus(X_external, external.y)


class _Fitted(FrozenEstimator):
    """Also holds a transformer that learns nothing, and so never looks fitted."""

    def fit(self, X: MatrixLike, y: MatrixLike = None, **params: Any) -> Self:
        return self


def fit_columns(
    step: ColumnTransformer,
    method: str,
    X: MatrixLike,
    y: MatrixLike,
    external: Corpus,
    params: dict[str, Any],
) -> Any:
    """Fit on both corpora the parts that can be, and let the step fit the others on the target."""
    check_transformers(step)
    routed = process_routing(step, "fit_transform", **params) if params else {}
    absent, fitted = absent_columns(external), {}
    # A step that mixed filler into the other columns has left none to learn from.
    usable = absent.size and (absent.any() or not isinstance(external, PartialCorpus))
    for name, part, columns in selections(step, X) if usable else ():
        if not (isinstance(part, str) or is_supervised(part) or absent[columns].any()):
            ours, theirs = (safe_indexing(rows, columns, axis=1) for rows in (X, external.X))
            fitted[name] = _Fitted(clone(part))
            own = {"fit": routed[name]["fit_transform"] if params else {}}
            fit_on_both(fitted[name].estimator, "fit", ours, Corpus(theirs, external.y), own)

    transformers, remainder = step.transformers, step.remainder
    step.transformers = [(name, fitted.get(name, part), at) for name, part, at in transformers]
    step.remainder = fitted.get("remainder", remainder)
    try:
        wanted = step.get_metadata_routing().consumes(method, params) if params else ()
        result = getattr(step, method)(X, y, **{key: params[key] for key in wanted})
    finally:
        step.transformers, step.remainder = transformers, remainder
    restore_remainder(step)
    step.transformers_ = [
        (name, part.estimator if name in fitted else part, at)
        for name, part, at in step.transformers_
    ]
    return result


def call(
    step: Any, method: str, X: MatrixLike, y: MatrixLike, params: StepParams, extra: dict[str, Any]
) -> Any:
    """Call a step's ``method``. A ``fit_transform`` that it lacks is made of two calls."""
    if hasattr(step, method):
        return getattr(step, method)(X, y, **params[method], **extra)
    return step.fit(X, y, **params["fit"], **extra).transform(X, **params["transform"])


def _weigh_external_rows(params: dict[str, Any], external: Corpus) -> dict[str, Any]:
    return {
        key: np.concatenate([value, np.ones(n_rows(external.X))])
        if key.rpartition("__")[2] == "sample_weight" and np.ndim(value) == 1
        else value
        for key, value in params.items()
    }

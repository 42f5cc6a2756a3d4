"""Telling what kind of step a `TransferPipeline` has before it."""

import inspect
from collections.abc import Iterator
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter


def parts(step: Any) -> Iterator[Any]:
    """Yield a step and all the estimators that fitting it may fit, a search's candidates too."""
    if isinstance(step, dict):
        step = list(step.values())
    if isinstance(step, list | tuple):
        for item in step:
            yield from parts(item)
    elif hasattr(step, "fit") and not isinstance(step, type):
        yield step
        if hasattr(step, "get_params") and not isinstance(step, FrozenEstimator):
            yield from parts(step.get_params(deep=False))


def borrows(step: Any) -> bool:
    """Tell whether a step, or any estimator inside it, takes an external corpus."""
    return any(has_fit_parameter(part, "external") for part in parts(step))


def is_supervised(step: Any) -> bool:
    """Tell whether a step, or any estimator inside it, needs labels."""
    return any(map(_needs_labels, parts(step)))


def is_passthrough(step: Any) -> bool:
    return step is None or step == "passthrough"


def keeps_columns(step: Any) -> bool:
    """Tell whether a step does nothing, or only resamples the training rows."""
    return is_passthrough(step) or (
        hasattr(step, "fit_resample") and not hasattr(step, "transform")
    )


def fits_as(step: Any, kind: type) -> bool:
    """Tell whether a step is of this kind of pipeline, and has no way to fit of its own."""
    return isinstance(step, kind) and all(
        inspect.getattr_static(step, name) is inspect.getattr_static(kind, name)
        for name in ("fit", "fit_transform", "fit_predict", "_fit")
    )


def first_step(step: Any) -> Any:
    """Return the estimator that reads a step's columns, inside pipelines and searches."""
    if isinstance(step, Pipeline):
        readers = (inner for _, inner in step.steps if not keeps_columns(inner))
        return first_step(next(readers, None))
    is_wrapper = hasattr(step, "predict") and hasattr(step, "estimator")
    return first_step(step.estimator) if is_wrapper else step


def takes_texts(step: Any) -> bool:
    """Tell whether a step hands its input, as it is, to a vectoriser."""
    step = first_step(step)
    if isinstance(step, FeatureUnion):
        return any(takes_texts(part) for _, part in step.transformer_list)
    return isinstance(step, CountVectorizer | HashingVectorizer)


def _needs_labels(estimator: Any) -> bool:
    # The tags of univariate selectors deny it, because a score function may do without labels.
    if hasattr(estimator, "score_func"):
        return True
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).target_tags.required:
        return True
    y = inspect.signature(estimator.fit).parameters.get("y")
    return y is not None and y.default is y.empty

"""Looking inside fitted pipelines, searches and meta-estimators."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def layers(estimator: Any) -> Iterator[Any]:
    """Yield a fitted estimator, then the one that predicts for it, and so on inwards."""
    while estimator is not None:
        if isinstance(estimator, FrozenEstimator):
            estimator = estimator.estimator
        check_is_fitted(estimator)
        yield estimator
        if isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        else:
            estimator = getattr(
                estimator, "best_estimator_", getattr(estimator, "estimator_", None)
            )


def layer_with(estimator: Any, *attributes: str) -> Any:
    """Return the outermost layer that has one of these attributes."""
    for layer in layers(estimator):
        if any(hasattr(layer, name) for name in attributes):
            return layer
    raise ValueError(
        f"This needs an estimator with {' or '.join(attributes)}; got {type(layer).__name__}."
    )

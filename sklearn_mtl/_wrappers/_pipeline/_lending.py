"""Getting a corpus to the classifier inside a step that does its own fitting."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from sklearn import config_context, get_config
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier, OutputCodeClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..._data import Corpus
from ..._runtime import MatrixLike
from ._columns import transform_corpus
from ._steps import borrows, fits_as, parts

#: These pass fit parameters on by metadata routing or not at all.
_NEED_ROUTING = (
    BaggingClassifier,
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
    StackingClassifier,
    VotingClassifier,
)


@contextmanager
def lend(step: Any, corpus: Corpus, carrier: type) -> Iterator[dict[str, Any]]:
    """Yield the fit parameters that take the corpus into ``step``.

    A stock pipeline would hand it past its transformers. For as long as the step fits, each one
    inside it therefore gives way to a ``carrier``, a pipeline with the same steps that does not.
    """
    _check_columns_stay(step)
    stock: dict[str, Pipeline] = {}
    for key, inner in step.get_params().items() if hasattr(step, "get_params") else ():
        is_outermost = not any(key.startswith(f"{outer}__") for outer in stock)
        if is_outermost and fits_as(inner, Pipeline) and borrows([inner, _candidates(step)]):
            check_transform_input(inner)
            stock[key] = inner
    for key, inner in stock.items():
        step.set_params(**{key: carrier(inner.steps, memory=inner.memory, verbose=inner.verbose)})
    routing = get_config()["enable_metadata_routing"] or any(
        isinstance(part, _NEED_ROUTING) and borrows(part) for part in parts(step)
    )
    try:
        with config_context(enable_metadata_routing=routing):
            yield _fit_params(step, corpus, carrier, wrapper=None)
    finally:
        for key, inner in stock.items():
            inner.steps = step.get_params()[key].steps
            step.set_params(**{key: inner})


def check_transform_input(pipeline: Pipeline) -> None:
    if set(pipeline.transform_input or ()) - {"X_external", "X_val"}:
        raise ValueError("A pipeline inside a TransferPipeline cannot use transform_input.")


class _Arriving(Corpus):
    """The corpus as it reaches one step of a pipeline, which will have fitted the earlier ones."""

    def __init__(self, corpus: Corpus, pipeline: Pipeline, position: int) -> None:
        self._corpus, self._pipeline, self._position = corpus, pipeline, position
        self.y = corpus.y

    @cached_property
    def X(self) -> MatrixLike:
        corpus = self._corpus
        for _, step in self._pipeline.steps[: self._position]:
            corpus = transform_corpus(step, corpus)
        return corpus.X


def _fit_params(step: Any, corpus: Corpus, carrier: type, wrapper: Any) -> dict[str, Any]:
    """``wrapper`` is the outermost estimator around ``step`` that fits clones of it, if any."""
    if isinstance(step, carrier) or (
        isinstance(step, Pipeline) and has_fit_parameter(step, "external")
    ):
        return {"external": corpus}
    if not isinstance(step, Pipeline):
        inside = step.get_params().values() if hasattr(step, "get_params") else ()
        for inner in inside:
            if isinstance(inner, Pipeline) and borrows([inner, _candidates(step)]):
                return _fit_params(inner, corpus, carrier, step if wrapper is None else wrapper)
        return {"external": corpus}

    takers = [position for position, (_, inner) in enumerate(step.steps) if borrows(inner)]
    position = takers[0] if takers else len(step) - 1
    name, taker = step.steps[position]
    earlier = [*(inner for _, inner in step.steps[:position]), *parts(_candidates(wrapper))]
    if len(takers) > 1 or (wrapper is not None and any(hasattr(s, "transform") for s in earlier)):
        raise ValueError(
            f"The corpus cannot pass through the transformers of a {type(step).__name__} that has "
            "its own fit, if that lies inside another estimator or has several steps that borrow. "
            "Make them steps of the TransferPipeline, or put the search or other estimator around "
            "the TransferPipeline."
        )
    arriving = _Arriving(corpus, step, position) if wrapper is None else corpus
    params = _fit_params(taker, arriving, carrier, wrapper)
    if get_config()["enable_metadata_routing"]:
        return params
    return {f"{name}__{key}": value for key, value in params.items()}


def _candidates(search: Any) -> Any:
    return getattr(search, "param_grid", getattr(search, "param_distributions", ()))


def _check_columns_stay(step: Any) -> None:
    for part in parts(step):
        if getattr(part, "bootstrap_features", False) and borrows(part):
            raise ValueError(
                f"{type(part).__name__} resamples the columns of X but not those of the external "
                "corpus. Set bootstrap_features=False."
            )

"""A pipeline that carries an external corpus through its steps."""

import copy
import time
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.callback import with_callbacks
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_memory

from ._columns import PartialCorpus, absent_columns, align, selections, transform_corpus
from ._corpus import Corpus, OmittedCorpus, check_corpus, n_rows
from ._lending import check_transform_input, lend
from ._stacking import split_rows, stack_rows
from ._steps import borrows, fits_as, is_passthrough, is_supervised, takes_texts
from ._typing import Array, MatrixLike

#: Keyword arguments for each method of one step.
_StepParams = dict[str, dict[str, Any]]
_METHODS = ("fit", "fit_transform", "fit_predict", "transform")
_SELECT_TEXTS = (
    "Give a vectoriser the column itself, as in X['text'] and not X[['text']], or select it with a "
    "ColumnTransformer."
)


class TransferPipeline(Pipeline):
    """A pipeline that prepares the target and an external corpus with the same fitted steps.

    Unsupervised steps, such as vectorisers, are fitted on both corpora. Supervised steps, such
    as feature selectors, are fitted on the target alone. All of them transform both. The final
    estimator receives the transformed corpus as ``external`` if it takes one, and is fitted on
    the target alone if not, so that a baseline can sit in the same grid.

    Everything else is as in `~sklearn.pipeline.Pipeline`.

    Parameters
    ----------
    steps : list of (str, estimator) tuples
        The transformers and the final estimator, in order.
    external : Corpus, default=None
        The external corpus, in the form that ``X`` will have. With None, this is a plain pipeline.
        Before a `~sklearn.compose.ColumnTransformer`, it may have only some columns of ``X``.
    memory : str or joblib.Memory, default=None
        Where to cache fitted transformers and their output for both corpora.
    verbose : bool, default=False
        Print the time that each step takes to fit.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn_mtl import Corpus, TransferPipeline
    >>> external = Corpus(["kittens purr", "puppies bark"], ["felines", "canines"])
    >>> pipeline = TransferPipeline([("tfidf", TfidfVectorizer())], external=external)
    >>> pipeline.fit(["cats purr", "dogs bark"]).get_feature_names_out().tolist()
    ['bark', 'cats', 'dogs', 'kittens', 'puppies', 'purr']
    """

    transform_input = None
    __metadata_request__fit: ClassVar = {"external": True}

    def __init__(
        self,
        steps: list[tuple[str, Any]],
        *,
        external: Corpus | None = None,
        memory: Any = None,
        verbose: bool = False,
    ) -> None:
        self.steps = steps
        self.external = external
        self.memory = memory
        self.verbose = verbose

    def __getitem__(self, index: int | str | slice) -> Any:
        """Return a step or a slice. Only a slice from the first step on can use the raw corpus."""
        item = super().__getitem__(index)
        if isinstance(index, slice) and index.indices(len(self))[0] == 0:
            item.external = self.external
        return item

    def fit(
        self, X: MatrixLike, y: MatrixLike = None, *, external: Corpus | None = None, **params: Any
    ) -> Self:
        """Fit the steps in turn.

        Parameters
        ----------
        X : iterable
            The target corpus, as the first step takes it.
        y : array-like, default=None
            Its labels.
        external : Corpus, default=None
            The external corpus, if the constructor was not given one.
        **params : dict
            Passed to the steps as in `sklearn.pipeline.Pipeline.fit`. ``sample_weight`` covers
            the rows of ``X``; external rows weigh 1.

        Returns
        -------
        self : TransferPipeline
            The fitted pipeline.
        """
        self._fit_by("fit", X, y, external, params)
        return self

    @available_if(lambda self: Pipeline(self.steps).fit_transform)
    def fit_transform(
        self, X: MatrixLike, y: MatrixLike = None, *, external: Corpus | None = None, **params: Any
    ) -> MatrixLike:
        """Fit as `fit` does, and return the transformed rows of ``X``."""
        return self._fit_by("fit_transform", X, y, external, params)

    @available_if(lambda self: self[-1].fit_predict)
    def fit_predict(
        self, X: MatrixLike, y: MatrixLike = None, *, external: Corpus | None = None, **params: Any
    ) -> Array:
        """Fit as `fit` does, and return the final estimator's labels for the rows of ``X``."""
        return self._fit_by("fit_predict", X, y, external, params)

    @available_if(lambda self: self[-1].predict_top_k)
    def predict_top_k(self, X: MatrixLike, *args: Any, **kwargs: Any) -> tuple[Array, Array]:
        """Transform ``X``, and return the final estimator's best labels and their scores."""
        check_is_fitted(self)
        if len(self) > 1:
            X = self[:-1].transform(X)
        return self[-1].predict_top_k(X, *args, **kwargs)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return the steps' routing, with a request for ``external`` even if no step takes it."""
        return super().get_metadata_routing().add_self_request(self)

    def without_corpus(self) -> Self:
        """Return a pipeline to pickle or deploy, with the same steps but not the corpus.

        It predicts as this one does, and refuses to fit until it is given a corpus again. The
        fitted steps are shared with this pipeline, as those of a slice are.

        Examples
        --------
        >>> from sklearn_mtl import Corpus, STLClassifier, TransferPipeline
        >>> pipeline = TransferPipeline([("clf", STLClassifier())], external=Corpus([[1]], [7]))
        >>> pipeline.without_corpus().external
        OmittedCorpus(description='Corpus(1 documents)')
        """
        return _without_corpus(self)

    def _fit_by(
        self, method: str, X: MatrixLike, y: MatrixLike, external: Any, params: dict[str, Any]
    ) -> Any:
        check_corpus(external)
        if external is None or not isinstance(self.external, OmittedCorpus):
            check_corpus(self.external)
        if any(key.rpartition("__")[2] in ("external", "X_external") for key in params):
            raise ValueError(
                "A corpus passed to a step would skip the steps before it. "
                "Give TransferPipeline external=Corpus(X_external, y_external) instead."
            )
        external = external or self.external
        if external is None:
            return getattr(super(), method)(X, y, **params)
        return _fit_steps(self, method, X, y, external, params, last=True)[0]


def _without_corpus(step: Any) -> Any:
    if not isinstance(step, Pipeline):
        return step
    pipeline = copy.copy(step)
    pipeline.steps = [(name, _without_corpus(inner)) for name, inner in step.steps]
    if isinstance(getattr(step, "external", None), Corpus):
        pipeline.external = OmittedCorpus(repr(step.external))
    return pipeline


@with_callbacks
def _fit_steps(
    pipeline: Pipeline,
    method: str,
    X: MatrixLike,
    y: MatrixLike,
    external: Corpus,
    params: dict[str, Any],
    *,
    last: bool,
) -> tuple[Any, Corpus]:
    """Call ``method`` of any pipeline with a corpus; return its result and the transformed corpus.

    ``last`` says that no step of an enclosing pipeline follows.
    """
    _check_pipeline(pipeline, external)
    routed = _route(pipeline, method, params)
    memory = check_memory(pipeline.memory)
    caching = getattr(memory, "location", True) is not None
    pipeline.steps = list(pipeline.steps)

    context = pipeline._init_callback_context(method.replace("_", "-"), max_subtasks=len(pipeline))
    context.call_on_fit_task_begin(estimator=pipeline, X=X, y=y)
    result = X
    for position, (name, step) in enumerate(pipeline.steps):
        final, started = position == len(pipeline) - 1, time.perf_counter()
        X = result
        task = context.subcontext(task_name=f"fit-{name}")
        task.call_on_fit_task_begin(estimator=pipeline, X=X, y=y)
        if not is_passthrough(step):
            fit_step = _fit_step
            if caching and not final:
                step, fit_step = clone(step), memory.cache(_fit_step, ignore=["task"])
            step_method = method if final else "fit_transform"
            step, result, external = fit_step(
                step, step_method, X, y, external, routed[name], last and final, task
            )
            pipeline.steps[position] = name, step
        task.call_on_fit_task_end(estimator=pipeline, X=X, y=y)
        if pipeline.verbose:
            print(
                f"[{type(pipeline).__name__}] (step {position + 1} of {len(pipeline)}) "
                f"Processing {name}, total={time.perf_counter() - started:.1f}s"
            )
    context.call_on_fit_task_end(estimator=pipeline, X=X, y=y)
    return result, external


def _fit_step(
    step: Any,
    method: str,
    X: MatrixLike,
    y: MatrixLike,
    external: Corpus,
    params: _StepParams,
    last: bool,
    task: Any,
) -> tuple[Any, Any, Corpus]:
    """Return the fitted step, the result of its ``method`` and the corpus for the next step."""
    with task.propagate_callback_context(step):
        if fits_as(step, Pipeline) or fits_as(step, TransferPipeline):
            return step, *_fit_steps(step, method, X, y, external, params[method], last=last)

        predicts = last and (hasattr(step, "predict") or not hasattr(step, "transform"))
        if borrows(step) or not predicts:
            external = align(step, X, external)
        if borrows(step):
            with lend(step, external, TransferPipeline) as extra:
                result = _call(step, method, X, y, params, extra)
        elif not (predicts or is_supervised(step) or isinstance(external, PartialCorpus)):
            return step, *_fit_on_both(step, method, X, external, params)
        elif isinstance(step, ColumnTransformer) and hasattr(X, "shape"):
            result = _fit_columns(step, method, X, y, external, params[method])
        else:
            result = _call(step, method, X, y, params, {})
        return step, result, external if last else transform_corpus(step, external)


def _fit_on_both(
    step: Any, method: str, X: MatrixLike, external: Corpus, params: _StepParams
) -> tuple[Any, Corpus]:
    both, n_target = stack_rows(X, external.X)
    if takes_texts(step) and len(getattr(X, "shape", ())) == 2:
        raise ValueError(f"{type(step).__name__} takes texts, but X is a table. {_SELECT_TEXTS}")
    params = {name: _weigh_external_rows(params[name], external) for name in params}
    result = _call(step, method, both, None, params, {})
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


def _fit_columns(
    step: ColumnTransformer,
    method: str,
    X: MatrixLike,
    y: MatrixLike,
    external: Corpus,
    params: dict[str, Any],
) -> Any:
    """Fit on both corpora the parts that can be, and let the step fit the others on the target."""
    step._validate_transformers()
    routed = process_routing(step, "fit_transform", **params) if params else {}
    absent, fitted = absent_columns(external), {}
    # A step that mixed filler into the other columns has left none to learn from.
    usable = absent.size and (absent.any() or not isinstance(external, PartialCorpus))
    for name, part, columns in selections(step, X) if usable else ():
        if not (isinstance(part, str) or is_supervised(part) or absent[columns].any()):
            ours, theirs = (_safe_indexing(rows, columns, axis=1) for rows in (X, external.X))
            fitted[name] = _Fitted(clone(part))
            own = {"fit": routed[name]["fit_transform"] if params else {}}
            _fit_on_both(fitted[name].estimator, "fit", ours, Corpus(theirs, external.y), own)

    transformers, remainder = step.transformers, step.remainder
    step.transformers = [(name, fitted.get(name, part), at) for name, part, at in transformers]
    step.remainder = fitted.get("remainder", remainder)
    try:
        wanted = step.get_metadata_routing().consumes(method, params) if params else ()
        result = getattr(step, method)(X, y, **{key: params[key] for key in wanted})
    finally:
        step.transformers, step.remainder = transformers, remainder
    step._remainder = "remainder", remainder, step._remainder[2]
    step.transformers_ = [
        (name, part.estimator if name in fitted else part, at)
        for name, part, at in step.transformers_
    ]
    return result


def _call(
    step: Any, method: str, X: MatrixLike, y: MatrixLike, params: _StepParams, extra: dict[str, Any]
) -> Any:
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


def _route(pipeline: Pipeline, method: str, params: dict[str, Any]) -> dict[str, _StepParams]:
    """Share fit parameters among the steps, by metadata routing or by their prefixes."""
    routed: dict[str, _StepParams] = {
        name: {callee: {} for callee in _METHODS} for name, _ in pipeline.steps
    }
    if get_config()["enable_metadata_routing"]:
        requested = process_routing(pipeline, method, **params)
        for name in routed:
            routed[name].update(requested.get(name, {}))
        return routed
    for key, value in params.items():
        name, _, param = key.partition("__")
        if name not in routed or not param:
            raise ValueError(
                f"The fit parameter {key!r} must start with the name of a step, as in "
                f"'{pipeline.steps[-1][0]}__sample_weight', unless metadata routing is on."
            )
        for callee in ("fit", "fit_transform", "fit_predict"):
            routed[name][callee][param] = value
    return routed


def _check_pipeline(pipeline: Pipeline, external: Corpus) -> None:
    own = getattr(pipeline, "external", None)
    if own not in (None, external) and not isinstance(own, OmittedCorpus):
        raise ValueError("A TransferPipeline that has an external corpus was given another.")
    check_transform_input(pipeline)
    # The stock checks of names and steps, so that both pipelines refuse the same things.
    pipeline._validate_steps()

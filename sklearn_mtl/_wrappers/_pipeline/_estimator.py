"""A pipeline that carries an external corpus through its steps."""

import copy
import time
from typing import Any, ClassVar, Self

from sklearn import get_config
from sklearn.base import clone
from sklearn.callback import with_callbacks
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_memory

from ..._data import Corpus, OmittedCorpus, check_corpus
from ..._runtime import Array, MatrixLike, callback_context, check_steps
from ._columns import PartialCorpus, align, transform_corpus
from ._lending import check_transform_input, lend
from ._step_fitting import StepParams, call, fit_columns, fit_on_both
from ._steps import borrows, fits_as, is_passthrough, is_supervised

_METHODS = ("fit", "fit_transform", "fit_predict", "transform")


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

    transform_input = ("X_val",)  # The default of Pipeline.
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
        if "X_val" in params:
            raise ValueError("With a corpus, TransferPipeline cannot take X_val through its steps.")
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

    context = callback_context(pipeline, method.replace("_", "-"), max_subtasks=len(pipeline))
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
    params: StepParams,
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
                result = call(step, method, X, y, params, extra)
        elif not (predicts or is_supervised(step) or isinstance(external, PartialCorpus)):
            return step, *fit_on_both(step, method, X, external, params)
        elif isinstance(step, ColumnTransformer) and hasattr(X, "shape"):
            result = fit_columns(step, method, X, y, external, params[method])
        else:
            result = call(step, method, X, y, params, {})
        return step, result, external if last else transform_corpus(step, external)


def _route(pipeline: Pipeline, method: str, params: dict[str, Any]) -> dict[str, StepParams]:
    """Share fit parameters among the steps, by metadata routing or by their prefixes."""
    routed: dict[str, StepParams] = {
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
    check_steps(pipeline)

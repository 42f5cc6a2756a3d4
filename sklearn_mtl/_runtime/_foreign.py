"""Other libraries' private names, which any release may change. Each has a test."""

from typing import Any

from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import JITCodeLibrary as JITCodeLibrary
from numba.core.compiler import Compiler as Compiler
from numba.core.targetconfig import ConfigStack as ConfigStack
from numba.core.typed_passes import IRLegalization as IRLegalization
from numba.core.typed_passes import NopythonRewrites as NopythonRewrites
from numba.core.types.functions import BaseFunction as BaseFunction
from numba.core.untyped_passes import InlineClosureLikes as InlineClosureLikes
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.np.unsafe.ndarray import to_fixed_tuple
from sklearn import get_config
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils.metadata_routing import process_routing

#: What scikit-learn's fitted objects hold, by module, so that `save` has to know it by name.
PRIVATE_CLASSES = {
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.metrics._scorer": "_MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "_CVIterableWrapper",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
}
PRIVATE_FUNCTIONS = {
    "sklearn.metrics._scorer": "negative_likelihood_ratio positive_likelihood_ratio"
}


class WeightedScorer:
    """Base class of the scorers that take ``sample_weight``."""

    def _accept_sample_weight(self) -> bool:
        """Answer a search, which asks this of every scorer in a dict."""
        return True


def callback_context(estimator: Any, task_name: str = "fit", *, max_subtasks: int | None) -> Any:
    """Start the reports of one call to the estimator's callbacks."""
    return estimator._init_callback_context(task_name, max_subtasks=max_subtasks)


def callback_weights(estimator: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Return the metadata for a fit's first report and its last: weights, if callbacks want any."""
    if sample_weight is None or not getattr(estimator, "_skl_callbacks", None):
        return {}, {}
    if get_config()["enable_metadata_routing"]:
        hooks = process_routing(estimator, "fit", sample_weight=sample_weight).callback
    else:
        hooks = estimator._get_manual_callback_params(sample_weight)
    return hooks["on_fit_task_begin"], hooks["on_fit_task_end"]


def check_steps(pipeline: Any) -> None:
    pipeline._validate_steps()


def check_transformers(column_transformer: Any) -> None:
    column_transformer._validate_transformers()


def restore_remainder(column_transformer: Any) -> None:
    """Make a fitted ``ColumnTransformer``'s own record agree with its ``remainder``."""
    name, _, columns = column_transformer._remainder
    column_transformer._remainder = name, column_transformer.remainder, columns

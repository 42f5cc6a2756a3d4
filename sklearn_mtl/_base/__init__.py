"""What classifiers share: the steps of ``fit``, prediction from scores, and wrapping."""

from ._automatic import in_units, typical_length, weakening
from ._borrowing import ExternalCorpusMixin
from ._fitting import BaseClassifier
from ._layout import by_feature, stored_bytes
from ._linear import CoefMixin, FlatClassifier, LinearMixin
from ._nesting import layer_with, layers
from ._options import Options
from ._prediction import BatchScorer, check_top_k
from ._rounds import at_stake, check_costs, run_rounds
from ._scoring import normalised_sigmoids, scores, top_k
from ._taxonomy import HierarchyMixin
from ._training import TARGET, Training
from ._wrapping import (
    DelegatingClassifier,
    WrappingClassifier,
    empty_documents,
    estimator_has,
    fit_on_rows,
    in_columns,
    last_step,
    predict_top_k,
    score_batches,
    with_both_columns,
    without_transformers,
)

__all__ = [
    "TARGET",
    "BaseClassifier",
    "BatchScorer",
    "CoefMixin",
    "DelegatingClassifier",
    "ExternalCorpusMixin",
    "FlatClassifier",
    "HierarchyMixin",
    "LinearMixin",
    "Options",
    "Training",
    "WrappingClassifier",
    "at_stake",
    "by_feature",
    "check_costs",
    "check_top_k",
    "empty_documents",
    "estimator_has",
    "fit_on_rows",
    "in_columns",
    "in_units",
    "last_step",
    "layer_with",
    "layers",
    "normalised_sigmoids",
    "predict_top_k",
    "run_rounds",
    "score_batches",
    "scores",
    "stored_bytes",
    "top_k",
    "typical_length",
    "weakening",
    "with_both_columns",
    "without_transformers",
]

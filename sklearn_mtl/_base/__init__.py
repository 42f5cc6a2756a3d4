"""What classifiers share: the steps of ``fit``, prediction from scores, and wrapping."""

from ._automatic import brevity, in_units, typical_length, weakening
from ._borrowing import ExternalCorpusMixin
from ._fitting import BaseClassifier
from ._layout import by_feature, stored_bytes
from ._linear import CoefMixin, LinearMixin
from ._nesting import layer_with, layers
from ._options import Options
from ._prediction import BatchScorer, check_top_k
from ._proportions import ProportionsMixin
from ._rounds import at_stake, run_rounds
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
    list_folds,
    predict_top_k,
    score_batches,
    with_both_columns,
    without_transformers,
)

"""Metrics and scorers for many rare classes, and for classes in a hierarchy."""

from ._flat import _thesis_figure as _thesis_figure
from ._flat import (
    class_size_report,
    lshtc_macro_f1_score,
    macro_mcc_score,
    thesis_report,
    thesis_scorers,
)
from ._hierarchical import (
    hierarchical_f1_score,
    hierarchical_precision_score,
    hierarchical_recall_score,
    hierarchical_scorers,
    lca_f1_score,
    tree_error,
)
from ._ranking import (
    ndcg_at_k,
    precision_at_k,
    propensity_precision_at_k,
    ranking_scorers,
    recall_at_k,
)

__all__ = [
    "class_size_report",
    "hierarchical_f1_score",
    "hierarchical_precision_score",
    "hierarchical_recall_score",
    "hierarchical_scorers",
    "lca_f1_score",
    "lshtc_macro_f1_score",
    "macro_mcc_score",
    "ndcg_at_k",
    "precision_at_k",
    "propensity_precision_at_k",
    "ranking_scorers",
    "recall_at_k",
    "thesis_report",
    "thesis_scorers",
    "tree_error",
]

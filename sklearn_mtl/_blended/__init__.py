"""Classifiers that weigh several kinds of evidence, as held-out rows suggest."""

from ._adaptive import AdaptiveTransferClassifier
from ._documents import Embedded
from ._taxonomy import TaxonomyClassifier

__all__ = ["AdaptiveTransferClassifier", "Embedded", "TaxonomyClassifier"]

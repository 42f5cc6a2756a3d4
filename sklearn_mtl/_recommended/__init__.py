"""The estimators to try first. They tune themselves on held-out training rows."""

from ._adaptive import AdaptiveTransferClassifier
from ._documents import Embedded
from ._taxonomy import TaxonomyClassifier

__all__ = ["AdaptiveTransferClassifier", "Embedded", "TaxonomyClassifier"]

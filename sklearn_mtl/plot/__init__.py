"""Pictures of models and their results, as scikit-learn displays. They need matplotlib."""

from ._alpha_grid import AlphaGridDisplay
from ._borrowing import BorrowingDisplay
from ._class_size import ClassSizeDisplay
from ._coverage import PrecisionCoverageDisplay
from ._roc import RocComparisonDisplay
from ._taxonomy import TaxonomyDisplay

__all__ = [
    "AlphaGridDisplay",
    "BorrowingDisplay",
    "ClassSizeDisplay",
    "PrecisionCoverageDisplay",
    "RocComparisonDisplay",
    "TaxonomyDisplay",
]

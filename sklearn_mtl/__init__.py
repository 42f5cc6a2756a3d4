"""scikit-learn estimators for text classification over thousands of rare classes."""

from ._corpus import Corpus
from ._neighbors import TanimotoNeighbors

__all__ = [
    "Corpus",
    "TanimotoNeighbors",
]

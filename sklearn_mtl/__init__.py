"""scikit-learn estimators for text classification over thousands of rare classes."""

from ._corpus import Corpus
from ._flat import (
    MTLNeighborhoodClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)
from ._neighbors import TanimotoNeighbors
from ._pipeline import TransferPipeline

__all__ = [
    "Corpus",
    "MTLNeighborhoodClassifier",
    "SSLNeighborhoodClassifier",
    "STLClassifier",
    "TLNeighborhoodClassifier",
    "TanimotoNeighbors",
    "TransferPipeline",
]

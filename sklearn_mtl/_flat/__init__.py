"""Classifiers with one binary task a class, alone or borrowing from an external corpus."""

from ._automatic import in_units, typical_length, weakening
from ._base import FlatClassifier
from ._multi_task import MTLNeighborhoodClassifier
from ._neighborhood import BorrowingClassifier
from ._semi_supervised import SSLNeighborhoodClassifier
from ._single_task import STLClassifier
from ._training import TARGET, Training
from ._transfer import TLNeighborhoodClassifier

__all__ = [
    "TARGET",
    "BorrowingClassifier",
    "FlatClassifier",
    "MTLNeighborhoodClassifier",
    "SSLNeighborhoodClassifier",
    "STLClassifier",
    "TLNeighborhoodClassifier",
    "Training",
    "in_units",
    "typical_length",
    "weakening",
]

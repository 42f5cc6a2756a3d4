"""Classifiers with one binary task a class, alone or borrowing from an external corpus."""

from ._estimate import MemoryEstimate, estimate, estimate_memory
from ._joint import MultiHierarchyClassifier, MultiTaskClassifier
from ._multi_task import MTLNeighborhoodClassifier
from ._semi_supervised import SSLNeighborhoodClassifier
from ._single_task import STLClassifier
from ._transfer import TLNeighborhoodClassifier
from ._tuning import MTLNeighborhoodClassifierCV, STLClassifierCV, TLNeighborhoodClassifierCV

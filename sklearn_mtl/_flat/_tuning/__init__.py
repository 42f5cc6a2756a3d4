"""Flat classifiers that choose their penalties by cross-validation."""

from ._neighborhood import MTLNeighborhoodClassifierCV, TLNeighborhoodClassifierCV
from ._single_task import STLClassifierCV

"""Exact nearest neighbours under the Tanimoto similarity."""

from ._estimator import TanimotoNeighbors

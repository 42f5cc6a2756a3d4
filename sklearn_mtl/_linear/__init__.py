"""Prediction from a matrix of weights, for every flat linear classifier."""

from ._classifier import LinearClassifier

__all__ = ["LinearClassifier"]

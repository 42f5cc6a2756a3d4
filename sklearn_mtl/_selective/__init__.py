"""Accepting only the predictions that are safe."""

from ._estimator import SelectiveClassifier

__all__ = ["SelectiveClassifier"]

"""Estimators that take raw texts."""

from ._ngrams import NgramVectorizer

__all__ = ["NgramVectorizer"]

"""Estimators that take raw texts."""

from ._encoder import SentenceEncoder
from ._ngrams import NgramVectorizer

__all__ = ["NgramVectorizer", "SentenceEncoder"]

"""Estimators that take raw texts."""

from ._classifier import TextClassifier
from ._encoder import SentenceEncoder
from ._ngrams import NgramVectorizer

__all__ = ["NgramVectorizer", "SentenceEncoder", "TextClassifier"]

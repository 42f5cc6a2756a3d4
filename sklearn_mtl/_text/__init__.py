"""Estimators that take raw texts."""

from . import _estimate  # Registers with estimate_memory.
from ._classifier import TextClassifier
from ._encoder import SentenceEncoder
from ._ngrams import NgramVectorizer
from ._texts import check_texts

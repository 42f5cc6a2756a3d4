"""Texts to dense vectors. Modules that import the ``encoder`` extra load on first use."""

from ._adapter import as_encoder
from ._estimator import SentenceEncoder

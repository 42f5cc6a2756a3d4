"""Loaders and generators of data sets."""

from ._folders import load_text_corpus
from ._generators import make_transfer_corpora

__all__ = [
    "load_text_corpus",
    "make_transfer_corpora",
]

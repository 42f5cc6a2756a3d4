"""Loaders and generators of data sets."""

from ._generators import make_hierarchical_corpus, make_transfer_corpora
from ._jsonl import load_text_corpus
from ._lshtc import load_lshtc, load_lshtc_files
from ._taxonomies import load_hierarchy

__all__ = [
    "load_hierarchy",
    "load_lshtc",
    "load_lshtc_files",
    "load_text_corpus",
    "make_hierarchical_corpus",
    "make_transfer_corpora",
]

"""Taxonomies of labels."""

from ._graph import Hierarchy

__all__ = ["Hierarchy"]

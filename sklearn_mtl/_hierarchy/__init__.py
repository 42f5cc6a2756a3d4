"""Taxonomies of labels."""

from ._graph import Hierarchy
from ._learning import class_nodes, learn_hierarchy

__all__ = ["Hierarchy", "class_nodes", "learn_hierarchy"]

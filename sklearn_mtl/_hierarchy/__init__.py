"""Taxonomies of labels."""

from ._graph import Hierarchy, check_hierarchy
from ._learning import NARROW_BRANCHING, class_nodes, learn_hierarchy
from ._reading import Label

__all__ = [
    "NARROW_BRANCHING",
    "Hierarchy",
    "Label",
    "check_hierarchy",
    "class_nodes",
    "learn_hierarchy",
]

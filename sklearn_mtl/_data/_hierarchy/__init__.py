"""Taxonomies of labels."""

from . import _headers as headers
from ._graph import Hierarchy, check_hierarchy
from ._headers import level_columns, matching, plain
from ._learning import NARROW_BRANCHING, class_nodes, learn_hierarchy
from ._reading import Label, is_padding, read_paths
from ._traversal import reachable

"""Which rows each branch's model learns from.

With ``own(v)`` the rows labelled v, and ``sub(v)`` those and the rows of all its descendants, the
model of the branch to v takes (Silla and Freitas 2011):

======================  =========  ==========================================
strategy or policy      positives  negatives
======================  =========  ==========================================
per parent              sub(v)     sub(the branch's parent)
per level               sub(v)     sub(u), for each u at v's depth
``siblings``            sub(v)     sub(s), for each child s of any parent of v
``exclusive_siblings``  own(v)     own(s), for the same s
``exclusive``           own(v)     all rows
``less_exclusive``      own(v)     all but sub(v)
``less_inclusive``      sub(v)     all rows
``inclusive``           sub(v)     all but own(a), for each ancestor a
======================  =========  ==========================================

A row that qualifies as both is positive. Where ``own(v)`` is empty, ``sub(v)`` stands in for it as
v's positives: a model without any would bar the way to everything beneath it.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ..._runtime import Array, Sparse, relation
from ._tree import Tree

STRATEGIES = ("per_parent", "per_node", "per_level")
POLICIES = (
    "siblings",
    "exclusive_siblings",
    "exclusive",
    "less_exclusive",
    "less_inclusive",
    "inclusive",
)


@dataclass(frozen=True, eq=False)
class Examples:
    """The rows of every branch. Branches with the same *scope* share their rows."""

    #: CSR, scopes x rows, with sorted indices. Per parent, the scopes are the forks.
    scopes: Sparse
    #: The scope of each branch.
    scope_numbers: Array
    #: CSR, branches x rows: 1 for positive rows, and a stored 0 for those of the scope left out.
    positives: Sparse


def choose_examples(tree: Tree, members: Sparse, strategy: str, policy: str) -> Examples:
    """Apply a strategy and, per node, a policy. ``members`` is CSR classes x rows."""
    hierarchy, heads, members = tree.hierarchy, tree.heads, members.astype(bool)
    beneath = tree.classes_beneath()
    n_nodes, n_classes = beneath.shape
    root, classes = int(hierarchy.is_root.argmax()), np.arange(n_classes)
    extra_leaves = hierarchy.n_nodes + classes
    parents, children = np.r_[hierarchy.edges, np.c_[tree.class_nodes, extra_leaves]].T
    up = relation(children, parents, (n_nodes, n_nodes))
    own = relation(np.r_[tree.class_nodes, extra_leaves], np.r_[classes, classes], beneath.shape)

    wanted, left_out = beneath, None
    rule = policy if strategy == "per_node" else strategy
    if "exclusive" in rule:
        lacks_rows = own @ members.sum(axis=1) == 0
        wanted = own + beneath * lacks_rows[:, None]
    if rule == "less_exclusive":
        left_out = beneath[heads]
    elif rule == "inclusive":
        above = hierarchy.ancestors(np.r_[np.arange(hierarchy.n_nodes), tree.class_nodes][heads])
        left_out = above @ own[: hierarchy.n_nodes]

    # A scope is given by its *tops*, the nodes whose children compete in it.
    if rule == "per_parent":
        numbers = np.repeat(np.arange(len(tree.forks)), np.diff(tree.starts))
        tops = relation(np.arange(len(tree.forks)), tree.forks, (len(tree.forks), n_nodes))
    elif rule == "per_level":
        depths, has_rows = hierarchy.depths, beneath @ members.sum(axis=1) > 0
        inner = np.union1d(root, hierarchy.edges[has_rows[hierarchy.edges[:, 1]], 0])
        numbers = depths[tree.tails]
        tops = relation(depths[inner], inner, (depths.max() + 1, n_nodes))
    elif rule.endswith("siblings"):
        keys = np.where(np.diff(up.indptr)[heads] == 1, tree.tails, n_nodes + heads)
        _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
        tops = up[heads[first]]
    else:
        numbers, tops = np.zeros(len(heads), np.int64), relation([0], [root], (1, n_nodes))

    rivals = tops @ up.T @ wanted if rule == "exclusive_siblings" else tops @ beneath
    unlabelled = sp.csr_array(members.sum(axis=0)[None] == 0)
    scopes = (rivals @ members + tops[:, [root]] @ unlabelled).tocsr()
    scopes.sort_indices()
    positives = (wanted[heads] @ members).astype(np.float64).tocsr()
    if left_out is not None:
        positives = (2 * positives + left_out @ members).tocsr()
        positives.data //= 2
    return Examples(scopes, numbers, positives)

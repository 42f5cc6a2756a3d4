"""A label tree for data that comes without a taxonomy: recursive spherical k-means on classes."""

import math
from itertools import count

import numpy as np
from sklearn.utils import check_random_state

from ..._runtime import Array, Matrix, Seed, Sparse
from .._centroids import sparse_directions
from ._graph import Hierarchy
from ._reading import Label, as_label

#: The children of a node, where siblings lend each other strength and so must be alike.
NARROW_BRANCHING = 8
#: See `sparse_directions`. Stop words would sort classes by language, not by subject.
_FAINT, _COMMON = 0.15, 0.5
_N_ROUNDS = 8
#: A cluster may grow to this many times the mean size. That bounds the depth.
_SLACK = 2


def learn_hierarchy(
    X: Matrix,
    members: Sparse,
    classes: Array,
    *,
    branching: int = 32,
    max_leaves: int | None = None,
    random_state: Seed = None,
    n_jobs: int | None = 1,
) -> Hierarchy:
    """Return a tree with one root whose leaves are the classes; `class_nodes` finds them in it.

    ``members`` is CSR classes x rows, and may hold the rows' weights. A node with more than
    ``max_leaves`` classes (by default, ``branching``) is split into at most ``branching`` clusters
    of classes with similar centroids.
    """
    random, max_leaves = check_random_state(random_state), max_leaves or branching
    leaves = [_leaf_label(label) for label in classes.tolist()]
    taken = set(leaves)
    names = (name for number in count() if (name := f"<cluster {number}>") not in taken)
    is_flat = len(leaves) <= max_leaves
    centroids = None if is_flat else sparse_directions(X, members, _FAINT, _COMMON, n_jobs)

    edges: list[tuple[Label, Label]] = []
    pending = [(next(names), np.arange(len(leaves)))]
    for parent, group in pending:
        if centroids is None or len(group) <= max_leaves:
            edges += [(parent, leaves[member]) for member in group]
            continue
        n_clusters = min(branching, math.ceil(_SLACK * len(group) / max_leaves))
        clusters = _cluster(centroids[group], n_clusters, random)
        for part in (group[clusters == cluster] for cluster in np.unique(clusters)):
            edges.append((parent, leaves[part[0]] if len(part) == 1 else next(names)))
            if len(part) > 1:
                pending.append((str(edges[-1][1]), part))
    return Hierarchy(edges)


def class_nodes(hierarchy: Hierarchy, classes: Array) -> Array:
    """Return the node number of each class, in a given or a learned hierarchy."""
    return hierarchy.index([_leaf_label(label) for label in classes.tolist()])


def _leaf_label(label: object) -> Label:
    try:
        return as_label(label)
    except ValueError:  # Classes can also be dates, bytes or huge numbers.
        return str(label)


def _cluster(points: Sparse, n_clusters: int, random_state: np.random.RandomState) -> Array:
    """Return the cluster of each row, by cosine similarity."""
    n_points = points.shape[0]
    features, uses = np.unique(points.indices, return_counts=True)
    # By feature, so that both products below stream through the large centres.
    points = points[:, features[uses > 1]].tocsc()
    squares, everyone = (points * points).sum(axis=1), np.arange(n_points)
    capacity = min(
        _SLACK * math.ceil(n_points / n_clusters), n_points - n_points // 4, n_points - 1
    )

    shares = np.zeros((n_points, n_clusters), np.float32)
    shares[random_state.permutation(n_points), everyone % n_clusters] = 1
    for _ in range(_N_ROUNDS):
        products = points @ (points.T @ shares)
        norms = (shares * products).sum(axis=0)
        # Without its own part in its centre, or a sparse point would never leave its cluster.
        norms = norms - shares * (2 * products - shares * squares[:, None])
        similarities = (products - shares * squares[:, None]) / np.sqrt(np.maximum(norms, 1e-6))
        clusters = _assign(similarities, capacity)
        # Half a step, or two points that attract each other would trade places for ever.
        shares *= 0.3
        shares[everyone, clusters] += 0.7
    return clusters


def _assign(similarities: Array, capacity: int) -> Array:
    """Give each row its best cluster with room. The rows most similar to a cluster come first."""
    clusters = np.full(len(similarities), -1)
    room = np.full(similarities.shape[1], capacity)
    while len(waiting := np.flatnonzero(clusters < 0)):
        offers = np.where(room > 0, similarities[waiting], -np.inf)
        wanted = offers.argmax(axis=1)
        order = np.lexsort((-offers.max(axis=1), wanted))
        waiting, wanted = waiting[order], wanted[order]
        admitted = np.arange(len(wanted)) - wanted.searchsorted(wanted) < room[wanted]
        clusters[waiting[admitted]] = wanted[admitted]
        room -= np.bincount(wanted[admitted], minlength=len(room))
    return clusters

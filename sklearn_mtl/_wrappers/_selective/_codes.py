"""The codes that a row could get, and how sure a model is of each."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from ..._base import layers, score_batches, with_both_columns, without_transformers
from ..._data import Hierarchy
from ..._runtime import Array, MatrixLike, Sparse


@dataclass(frozen=True, eq=False)
class Codes:
    """A model's classes or, for backing off, the nodes at and above them."""

    labels: Array
    #: For each class its codes, deepest first. A short row repeats its last.
    chains: Array
    #: Boolean CSR, codes x classes: the classes that a code stands for.
    covers: Sparse
    hierarchy: Hierarchy | None

    @classmethod
    def of(cls, classes: Array, hierarchy: Hierarchy | None) -> Self:
        n_classes = len(classes)
        if hierarchy is None:
            alone = sp.eye_array(n_classes, dtype=bool, format="csr")
            return cls(classes, np.arange(n_classes)[:, None], alone, None)
        hierarchy.check_acyclic()
        nodes = hierarchy.index(classes)
        lineages = hierarchy.ancestors(nodes)
        covers = lineages.T.tocsr()
        rows, above = lineages.nonzero()
        # A node over all classes, such as the root, says nothing about a row.
        is_code = (np.diff(covers.indptr)[above] < n_classes) | (above == nodes[rows])
        rows, above = rows[is_code], above[is_code]
        # Unlike the distance from a root, the number of ancestors grows along every edge of a DAG.
        used, places = np.unique(above, return_inverse=True)
        depths = np.diff(hierarchy.ancestors(used).indptr)[places]
        above, lengths = above[np.lexsort((-depths, rows))], np.bincount(rows)[:, None]
        steps = np.minimum(np.arange(lengths.max()), lengths - 1)
        return cls(
            hierarchy.nodes, above[lengths.cumsum(axis=0) - lengths + steps], covers, hierarchy
        )

    def propose(self, model: Any, X: MatrixLike) -> tuple[Array, Array]:
        """Return the chain of each row's best class, and the confidence in each of its codes.

        That is the probability of the code's classes or, for a model without any, m / (1 + m) for
        the margin m of the best class over all outside the code. A code that is less sure than a
        deeper one, as in a DAG, is never chosen, and takes that one's confidence.
        """
        model, X = without_transformers(model, X)
        is_probable = hasattr(model, "predict_proba")
        method = "predict_proba" if is_probable else "decision_function"
        parts = []
        for _, scores in score_batches(model, X, method=method):
            scores = with_both_columns(scores)
            if np.isnan(best := scores.max(axis=1)).any():
                raise ValueError(f"The estimator's {method} returned NaN.")
            chains = self.chains[scores.argmax(axis=1)]
            confidences = np.empty(chains.shape)
            for step, codes in enumerate(chains.T):
                inside = self.covers[codes].toarray()
                if is_probable:
                    sure = (scores * inside).sum(axis=1, dtype=np.float64).clip(max=1)
                else:
                    margins = best.astype(np.float64) - np.where(inside, -np.inf, scores).max(
                        axis=1
                    )
                    sure = 1 - 1 / (1 + margins)
                is_root = self.hierarchy is not None and inside.all(axis=1)
                confidences[:, step] = np.where(is_root, -np.inf, sure)
            parts.append((chains, np.maximum.accumulate(confidences, axis=1)))
        chains, confidences = map(np.concatenate, zip(*parts, strict=True))
        return chains, confidences

    def are_wrong(self, chains: Array, y: Array) -> Array:
        """Mark the codes that are neither the row's label nor above it."""
        numbers = {label: number for number, label in enumerate(self.labels.tolist())}
        true = np.array([numbers.get(label, -1) for label in y.tolist()])
        if self.hierarchy is None:
            return chains != true[:, None]
        lineages = self.hierarchy.ancestors(true.clip(min=0))
        is_above = lineages[np.arange(len(y))[:, None], chains].toarray()
        return ~is_above | (true < 0)[:, None]


def given_hierarchy(model: Any) -> Hierarchy:
    """Return the hierarchy that a model was given. Learned or repaired nodes are no codes."""
    for layer in layers(model):
        if hasattr(layer, "hierarchy_"):
            hierarchy = getattr(layer, "hierarchy", layer.hierarchy_)
            if hierarchy is None:  # A repairer can take its estimator's.
                hierarchy = getattr(getattr(layer, "estimator", None), "hierarchy", None)
            if hierarchy is None:
                break
            names = getattr(layer, "classes", None)
            if names is not None and not set(layer.classes_.tolist()) <= set(names):
                raise ValueError("back_off needs an estimator fitted on labels, not on numbers.")
            return hierarchy
    raise ValueError(
        "back_off needs a hierarchy. Give one to SelectiveClassifier or its estimator."
    )

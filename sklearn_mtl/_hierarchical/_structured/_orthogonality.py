"""The penalty of orthogonal transfer, as the largest of a family of quadratic ones.

With ``|t| = max s t`` over ``-1 <= s <= 1`` for each pair of a node v and an ancestor u::

    sum_v size_v |w_v|^2 / 2 + coupling * sum_uv |w_u.w_v|  =  max_s tr(W' K(s) W) / 2

K(s) has the sizes on its diagonal and ``coupling * s_uv`` off it. For given s this is the problem
of `StructuredAscent`, with ``F F' = inv(K(s))``. For given duals, the best s minimise the convex
function ``tr(inv(K(s)) U U') / 2``. Both steps raise one dual, and the pairs add
``coupling * sum_uv (|w_u.w_v| - s_uv w_u.w_v)`` to its gap.

K has a block for each top-level subtree. With children ordered before their parents, F has entries
at the pairs only.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cholesky, eigvalsh
from scipy.linalg.lapack import dtrtri
from scipy.optimize import Bounds, minimize
from scipy.sparse.csgraph import connected_components

from ..._runtime import Array, Sparse
from ._ascent import StructuredAscent

_STEPS = 5


@dataclass(eq=False)
class _Block:
    sizes: Array
    #: The places in the block of each pair's node and ancestor.
    pairs: tuple[Array, Array]
    #: K at the pairs.
    entries: Array

    def matrix(self, entries: Array) -> Array:
        """Return the upper triangle of K."""
        K = np.diag(self.sizes)
        K[self.pairs] = entries
        return K

    def largest_coupling(self) -> float:
        """Return the coupling up to which K is positive definite for any s."""
        nodes, ancestors = self.pairs
        K = self.matrix(-1 / np.sqrt(self.sizes[nodes] * self.sizes[ancestors]))
        np.fill_diagonal(K, 0)
        return -1 / eigvalsh(K, lower=False, subset_by_index=(0, 0))[0]

    def factor(self, entries: Array) -> Sparse:
        return sp.csr_array(dtrtri(cholesky(self.matrix(entries), check_finite=False))[0])

    def products(self, entries: Array, gram: Array) -> tuple[float, Array, Array]:
        """Return ``tr(W' K W) / 2``, ``w_u.w_v`` by pair, and ``|w_v|^2`` by node."""
        F = self.factor(entries)
        half = F @ (F.T @ gram)
        products = F @ (F.T @ half.T)
        return np.trace(half) / 2, products[self.pairs], products.diagonal()

    def improve(self, gram: Array, coupling: float) -> float:
        """Take a few quasi-Newton steps on the entries, and return their gap."""
        nodes, ancestors = self.pairs
        value, products, squares = self.products(self.entries, gram)
        if not value > 0:
            return 0.0
        # Roughly the Hessian's diagonal, which spans many orders of magnitude.
        squares = np.maximum(squares / value, 1e-12)
        scales = np.sqrt(
            squares[nodes] / self.sizes[ancestors] + squares[ancestors] / self.sizes[nodes]
        )

        def objective(scaled: Array) -> tuple[float, Array]:
            new_value, products, _ = self.products(scaled / scales, gram)
            return new_value / value, -products / (value * scales)

        result = minimize(
            objective,
            self.entries * scales,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(-coupling * scales, coupling * scales),
            options={"maxiter": _STEPS, "ftol": 0, "gtol": 1e-9},
        )
        self.entries, products = result.x / scales, -result.jac * value * scales
        return coupling * np.abs(products).sum() - self.entries @ products


class OrthogonalityPenalty:
    """``above`` is CSR outputs x outputs, and marks each one's proper ancestors."""

    def __init__(self, above: Sparse, sizes: Array) -> None:
        self._sizes, self._groups, self._blocks = sizes.astype(np.float64), [], []
        subtrees = connected_components(above, directed=False)[1]
        order = np.lexsort((-np.diff(above.indptr), subtrees))
        for group in np.split(order, np.flatnonzero(np.diff(subtrees[order])) + 1):
            if len(group) > 1:
                pairs = above[group][:, group].nonzero()
                self._groups.append(group)
                self._blocks.append(_Block(self._sizes[group], pairs, np.zeros(len(pairs[0]))))

    def memory(self) -> float:
        """Estimate the bytes of the blocks' dense arrays."""
        areas = [float(len(group)) ** 2 for group in self._groups]
        return 8 * (sum(areas) + 5 * max(areas, default=0))

    def largest_coupling(self) -> float:
        """Return the coupling up to which the penalty is convex; 0 if there are no pairs."""
        return min((block.largest_coupling() for block in self._blocks), default=0.0)

    def factor(self) -> Sparse:
        """Return F as float32 CSR."""
        alone = np.setdiff1d(np.arange(len(self._sizes)), np.concatenate([[], *self._groups]))
        parts = [block.factor(block.entries) for block in self._blocks]
        parts.append(sp.diags_array(self._sizes[alone] ** -0.5))
        places = np.argsort(np.concatenate([*self._groups, alone]))
        return sp.csr_array(sp.block_diag(parts, "csr", np.float32))[places][:, places]

    def refine(self, coupling: float, solver: StructuredAscent) -> float:
        """Give the solver a better F, and return the pairs' part of the duality gap."""
        if not coupling:
            return 0.0
        grams = zip(self._blocks, solver.grams(self._groups), strict=True)
        gap = sum(block.improve(gram, coupling) for block, gram in grams)
        solver.factor = self.factor()
        return gap

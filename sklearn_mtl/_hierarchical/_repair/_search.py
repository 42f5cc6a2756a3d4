"""The greedy search that keeps the edits which raise a score on held-out rows.

An edit only rearranges what lies beneath one node, its *scope*. Scopes of one depth do not overlap,
so a single refit tries an edit in each of them, and each is judged by the rows whose true or
predicted class is in its scope. The winners are then refitted together, and kept only if the whole
score has risen. The depths take turns, from the top.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..._runtime import Array, incidence
from ._draft import Draft, Node
from ._problem import HoldOut, Problem

#: To be promoted, a node's rows must be lost above its parent this much more than among siblings.
_PROMOTION_RATIO = 2


class Proposal(NamedTuple):
    scope: Node
    #: A method of `Draft`, and its arguments.
    operation: str
    nodes: tuple[Node, ...]


class Mistake(NamedTuple):
    """The rows of one class that were taken for another."""

    #: The node where their paths part, and the rest of each path.
    fork: Node
    true: list[Node]
    predicted: list[Node]
    weight: float


#: Gives edits, each with the weight of some mistakes that it might mend. Repeats add up.
Proposer = Callable[[Draft, list[Mistake]], Iterable[tuple[Proposal, float]]]


def flattenings(
    candidates: Container[Node], draft: Draft, mistakes: list[Mistake]
) -> Iterator[tuple[Proposal, float]]:
    """Propose to flatten the nodes that lose rows to their siblings, or take rows from them."""
    for fork, true, predicted, weight in mistakes:
        for node in true[0], predicted[0]:
            if node in candidates and draft.n_children(node) > 1:
                yield Proposal(fork, "flatten", (node,)), weight


def rearrangements(draft: Draft, mistakes: list[Mistake]) -> Iterator[tuple[Proposal, float]]:
    """Propose to promote the nodes that their parents lose, and to unite confused siblings."""
    among_siblings: dict[Node, float] = defaultdict(float)
    above_parent: dict[Proposal, float] = defaultdict(float)
    for fork, true, predicted, weight in mistakes:
        among_siblings[true[0]] += weight
        if len(true) > 1 and draft.n_children(true[0]) > 1:
            above_parent[Proposal(fork, "promote", (true[1],))] += weight
        if draft.n_children(fork) > 2:
            pair = tuple(
                sorted((true[0], predicted[0]), key=lambda n: (draft.n_children(n), str(n)))
            )
            yield Proposal(fork, "merge", pair), weight
            if draft.n_children(pair[1]):
                yield Proposal(fork, "demote", pair), weight
    for proposal, weight in above_parent.items():
        if weight > _PROMOTION_RATIO * among_siblings[proposal.nodes[0]]:
            yield proposal, weight


def search(
    problem: Problem, draft: Draft, propose: Proposer, max_refits: int, *, macro: bool
) -> Draft:
    """Raise the held-out accuracy or, with ``macro``, the mean recall of the classes."""
    if (held_out := problem.hold_out()) is None:
        return draft
    judge = _Judge(held_out, problem.classes, macro)
    predicted = held_out.predict(problem.hierarchy)
    tried: set[Proposal] = set()
    depth = 0
    while max_refits:
        promise: dict[Proposal, float] = defaultdict(float)
        for proposal, weight in propose(draft, judge.mistakes(draft, predicted)):
            if proposal not in tried:
                promise[proposal] += weight
        if not promise:
            break
        best = {proposal.scope: proposal for proposal in sorted(promise, key=lambda p: promise[p])}
        depths = {scope: len(draft.path(scope)) for scope in best}
        depth = min((d for d in depths.values() if d > depth), default=min(depths.values()))
        batch = [proposal for scope, proposal in best.items() if depths[scope] == depth]
        tried.update(batch)

        trial = _edited(draft, batch)
        outcome, max_refits = held_out.predict(trial.to_hierarchy()), max_refits - 1
        gains = judge.gains(draft, [proposal.scope for proposal in batch], predicted, outcome)
        winners = [proposal for proposal, gain in zip(batch, gains, strict=True) if gain > 0]
        if max_refits and 0 < len(winners) < len(batch):
            trial = _edited(draft, winners)
            outcome, max_refits = held_out.predict(trial.to_hierarchy()), max_refits - 1
        if winners and judge.changes(predicted, outcome).sum() > 0:
            draft, predicted = trial, outcome
    return draft


def _edited(draft: Draft, proposals: list[Proposal]) -> Draft:
    draft = draft.copy()
    for _, operation, nodes in proposals:
        getattr(draft, operation)(*nodes)
    return draft


class _Judge:
    """Weighs predictions of the held-out rows. Any of a row's classes counts as right."""

    def __init__(self, held_out: HoldOut, classes: Iterable[Node], macro: bool) -> None:
        self._classes, self._truth = list(classes), held_out.truth
        self._weights = held_out.weights
        if macro:
            shares = self._truth.T * self._weights
            sizes = shares.sum(axis=1)
            self._weights = 1 / np.where(sizes > 0, sizes, 1) @ shares

    def changes(self, before: Array, after: Array) -> Array:
        """Return what each row adds to the score by a change of predictions."""
        return self._weights * (self._hits(after) - self._hits(before))

    def gains(self, draft: Draft, scopes: list[Node], before: Array, after: Array) -> Array:
        """Sum `changes` over the rows that each scope holds or is predicted for."""
        numbers = {scope: number for number, scope in enumerate(scopes)}
        above = [[numbers[n] for n in draft.path(c) if n in numbers] for c in self._classes]
        within = incidence(above, len(scopes))
        involved = self._truth @ within + within[before] + within[after]
        return self.changes(before, after) @ involved.astype(bool)

    def mistakes(self, draft: Draft, predicted: Array) -> list[Mistake]:
        rows, classes = self._truth.tocoo().coords
        weights = (self._weights * (1 - self._hits(predicted)))[rows]
        confusion = sp.coo_array((weights, (classes, predicted[rows])), (len(self._classes),) * 2)
        confusion.sum_duplicates()
        confusion.eliminate_zeros()
        paths, mistakes = [draft.path(label) for label in self._classes], []
        for first, second, weight in zip(*confusion.coords, confusion.data, strict=True):
            true, wrong = paths[first], paths[second]
            shared = sum(a == b for a, b in zip(true, wrong, strict=False))
            # No edit here tells a class on an inner node from its own descendants.
            if shared < min(len(true), len(wrong)):
                mistakes.append(Mistake(true[shared - 1], true[shared:], wrong[shared:], weight))
        return mistakes

    def _hits(self, predicted: Array) -> Array:
        return self._truth[np.arange(len(predicted)), predicted]

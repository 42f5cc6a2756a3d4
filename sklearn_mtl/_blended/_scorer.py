"""`TaxonomyClassifier`'s model: evidence, blended and calibrated as held-out rows suggest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from .._base import Training, top_k
from .._runtime import Array, Sparse, batches
from ._blending import blend, fair_bonus
from ._calibration import (
    NO_LINK,
    best_link,
    best_sharpening,
    best_tempering,
    best_threshold,
    by_rank,
    log_odds,
    logistic_weights,
    temper,
    with_tail,
)
from ._documents import Documents
from ._evidence import Context, Evidence, Voters
from ._examples import Examples
from ._kernels import add_scaled
from ._kinds import KINDS, default_weights

#: Blends are compared on this many of a row's best classes.
N_CANDIDATES = 60
#: Taken off the learned weight of log(class size). It buys macro-F1 for little accuracy.
_RARITY_BONUS = 0.5
#: The same in the log-odds of labels, and the place of log(class size) in `_logistic_inputs`.
_LABEL_RARITY_BONUS, _SIZE_INPUT = 0.35, 4
#: With a fold of under this share of the rows, rare classes are favoured at a set price.
_SMALL_FOLD = 0.1
#: The share of the hits that it may cost, and what may then be added to the weight of smallness.
_FAIR_PRICE, _SMALLNESS_BONUSES = 0.01, np.linspace(0, 8, 17)
_BATCH_SCORES = 2**19
#: The most scores of held-out rows that are computed for calibration.
_CALIBRATION_SCORES = 2**27
#: Where no rows can be held out: by default, with names or unused terms, and with vectors.
_TEMPERINGS = (-0.26, -0.45), (0.0, -0.45), (0.2, -0.45)


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """A batch of rows, and the evidence of models that have not seen them."""

    evidence: Evidence
    documents: Documents
    voters: Voters
    #: CSR, rows x classes.
    members: Sparse
    importance: Array
    #: The classes that have a row in this fold's batches.
    can_be_true: Array
    #: The examples that the evidence lacks.
    is_unseen: Array

    @property
    def truth(self) -> Array:
        return self.members.toarray()

    def kinds(self) -> Iterator[tuple[str, Array]]:
        return self.evidence.of(self.documents, self.voters)


class Scorer:
    """Scores are log-probabilities with one label a row, and else log-odds less a threshold."""

    def __init__(self, training: Training, examples: Examples, context: Context) -> None:
        #: The weight of each of `_traits` in the logarithm of a row's scale, and a constant.
        self._sharpening: tuple[dict[str, float], float] | None = None
        self._is_multi_label = training.labels.indicator_format is not None
        documents = examples.documents
        has_vectors = documents.vectors is not None
        # These stand where no rows can be held out.
        self.weights = default_weights(has_vectors, not examples.is_name.all())
        is_surer = context.names is not None or examples.has_unused_terms
        self._tempering = np.array(_TEMPERINGS[2 if has_vectors else is_surer])
        self._is_normalised = True
        self._logistic, self._thresholds = np.array([1.0, 0, 0, 0, 0, 0, 0]), 0.0
        self._link = np.array(NO_LINK)
        if held_out := list(_held_out(training, examples, context)):
            self._blend(held_out, _caution(examples))
            if self._is_multi_label:
                self._calibrate_labels(held_out, training.options.average)
            else:
                if held_out[0].is_unseen.mean() < _SMALL_FOLD:
                    self._curb(held_out)
                # Beside an encoder's time, that of the traits does not show.
                self._calibrate_softmax(held_out, has_vectors)
        drafts = (
            held_out[-1].evidence.as_drafts(held_out[-1].is_unseen) if held_out else (None, None)
        )
        held_out.clear()  # Their models are as large as the next.
        self.evidence = Evidence(training, examples, context, drafts)
        one = examples.documents[:1]
        kinds = self.evidence.of(one, self.evidence.voters(one))
        self.weights = {name: self.weights[name] for name, _ in kinds}

    def uncalibrated(self, documents: Documents, voters: Voters) -> Array:
        """Return the blend for a batch of rows. With one label a row, it ranks as `scores` does."""
        total = np.empty((len(documents), len(self._offsets)))
        total[:] = self._offsets
        for name, kind in self.evidence.of_rows(documents, voters):
            add_scaled(total, self.weights.get(name, 0.0), kind)
        return total

    @cached_property
    def _offsets(self) -> Array:
        return _sum(dict(self.evidence.of_classes()), self.weights)

    def scores(self, documents: Documents, voters: Voters) -> Array:
        """Score a batch of rows."""
        kinds = self.evidence.of(documents, voters)
        if self._is_multi_label:
            terms = zip(self._logistic, _logistic_inputs(dict(kinds), self.weights)[1], strict=True)
            line = np.asarray(sum(weight * term for weight, term in terms))
            return log_odds(line, self._link) - self._thresholds
        if self._sharpening is None:
            tempered = temper(self.uncalibrated(documents, voters), self._tempering)
        else:
            total, traits = _traits(dict(kinds), self.weights)
            effects, constant = self._sharpening
            shifts = constant + sum(effect * traits[name] for name, effect in effects.items())
            tempered = temper(total, self._tempering) * np.exp(np.clip(shifts, -1, 1))[:, None]
        if self._is_normalised:  # Each row's best is 0 already.
            tempered -= np.log(np.exp(tempered).sum(axis=1, keepdims=True))
        return tempered

    def probabilities(self, scores: Array) -> Array:
        return expit(scores + self._thresholds) if self._is_multi_label else softmax(scores, axis=1)

    def _blend(self, held_out: list[_HeldOut], caution: float) -> None:
        # A class of one example is never held out. As a rival that never wins, it would teach the
        # blend to shun small classes.
        names, evidence, truth, importance = _contests(held_out, self.weights, among_all=False)
        # The weights beside vectors would be a poor start if those prove useless.
        starts = self.weights, default_weights(has_vectors=False)
        defaults = np.array([[weights[name] for name in names] for weights in starts])
        default = defaults[_hits(evidence, truth, importance, defaults).argmax()]
        sources = np.array([KINDS[name].source for name in names])
        weights = blend(evidence, truth, importance, default, sources, caution)
        self.weights |= zip(names, weights.tolist(), strict=True)
        self.weights["log size"] -= 0 if self._is_multi_label else _RARITY_BONUS
        # The likeliest class is seldom one that is only named, so the best guesses slight them.
        is_only_named = evidence[..., names.index("only a name")] > 0
        if (is_only_named & truth).any():
            self.weights["only a name"] += fair_bonus(evidence @ weights, truth, is_only_named)

    def _curb(self, held_out: list[_HeldOut]) -> None:
        """Blend again among all classes, and then favour the smallest as far as the price allows.

        `_blend` meets a small class only if it has a held-out row, and so overrates its chances.
        That helps macro-F1, but the smaller the fold, the more, and without end.
        """
        sizeless = self.weights | {"log size": 0.0, "smallness": 0.0}
        names, evidence, truth, importance = _contests(held_out, sizeless, among_all=True)
        start = np.array([self.weights[name] for name in names])
        sources = np.array([KINDS[name].source for name in names])
        # The start is known to be biased, so many rows may leave it far behind.
        best = blend(evidence, truth, importance, start, sources, min(1, 300 / len(truth)))
        way = best + np.outer(_SMALLNESS_BONUSES, np.array(names) == "smallness")
        hits = _hits(evidence, truth, importance, way)
        weights = way[hits >= (1 - _FAIR_PRICE) * hits.max()][-1]
        self.weights |= zip(names, weights.tolist(), strict=True)

    def _calibrate_softmax(self, held_out: list[_HeldOut], by_traits: bool) -> None:
        # Every class counts here: thousands of unlikely ones add up.
        parts = []
        for batch in held_out[:: 1 + len(held_out) * _BATCH_SCORES // _CALIBRATION_SCORES]:
            total, named = _traits(dict(batch.kinds()), self.weights)
            scores, truth, counts = by_rank(total.astype(np.float32), batch.truth)
            parts.append((scores, truth, np.column_stack([*named.values()]), batch.importance))
        scores, truth, traits, importance = map(np.concatenate, zip(*parts, strict=True))
        self._tempering = best_tempering(scores, truth, importance, self._tempering, counts)
        if by_traits:
            logits = temper(scores, self._tempering, counts)
            effects, constant = best_sharpening(logits, truth[:, 0] > 0, traits, importance, counts)
            self._sharpening = dict(zip(named, effects.tolist(), strict=True)), constant

    def _calibrate_labels(self, held_out: list[_HeldOut], average: str) -> None:
        parts, samples = [], []
        for batch in held_out:
            total, terms = _logistic_inputs(dict(batch.kinds()), self.weights)
            best, truth = candidates(total), batch.truth
            places, counts = with_tail(best, truth)
            parts.append((_at(terms, best, total.shape), truth[best], best[1]))
            samples.append((_at(terms, places, total.shape), truth[places], counts))
        inputs, truth, columns = map(np.concatenate, zip(*parts, strict=True))
        self._logistic = logistic_weights(inputs, truth, self._logistic)
        if average == "macro":
            self._logistic[_SIZE_INPUT] -= _LABEL_RARITY_BONUS
        sample, is_true, counts = map(np.concatenate, zip(*samples, strict=True))
        self._link = best_link(sample @ self._logistic, is_true, counts)
        odds = log_odds(inputs @ self._logistic, self._link)
        self._thresholds = best_threshold(odds, truth, columns, average)


def _caution(examples: Examples) -> float:
    """Return how firmly to hold to the default weights.

    They were chosen for classes of a few examples, which a fold misrepresents by taking one away.
    """
    sizes = examples.sizes
    typical = np.exp(np.average(np.log(np.maximum(sizes, 1)), weights=sizes))
    return float(np.clip(35 / typical, 1, 7))


def _sum(kinds: dict[str, Array], weights: dict[str, float]) -> Array:
    """Return the blend of the evidence."""
    total = np.zeros(np.broadcast_shapes(*(kind.shape for kind in kinds.values())))
    for name, kind in kinds.items():
        if kind.ndim == 2:
            add_scaled(total, weights.get(name, 0.0), kind)
        else:
            total += weights.get(name, 0.0) * kind
    return total


def _traits(kinds: dict[str, Array], weights: dict[str, float]) -> tuple[Array, dict[str, Array]]:
    """Return the blend, and for each row its margin and each kind's value for its best class.

    Sizes are left out, since a fold's differ from the final ones.
    """
    total = _sum(kinds, weights)
    columns, best = top_k(total, min(2, total.shape[1]))
    place = np.arange(len(total)), columns[:, 0]
    traits = {"margin": np.log1p(best[:, 0] - best[:, -1])}
    for name, kind in kinds.items():
        if KINDS[name].source != "size" and name != "own score, for small classes":
            traits[name] = np.broadcast_to(kind, total.shape)[place]
    return total, traits


def _contests(
    held_out: list[_HeldOut], weights: dict[str, float], among_all: bool
) -> tuple[list[str], Array, Array, Array]:
    """Return the kinds' names, and the evidence and truth of each row's best classes.

    Last come the rows' importances. The classes are all, or those that can be true.
    """
    n_candidates = min(N_CANDIDATES, *(batch.can_be_true.sum() for batch in held_out))
    parts = []
    for batch in held_out:
        kinds = dict(batch.kinds())
        total = _sum(kinds, weights)
        best = candidates(np.where(batch.can_be_true | among_all, total, -np.inf), n_candidates)
        evidence = _at(kinds.values(), best, total.shape)
        parts.append((evidence, batch.truth[best], batch.importance))
    evidence, truth, importance = map(np.concatenate, zip(*parts, strict=True))
    return list(kinds), evidence, truth, importance


def _hits(evidence: Array, truth: Array, importance: Array, blends: Array) -> Array:
    """Return the importance of the rows that each row of ``blends`` gets right."""
    return importance @ np.take_along_axis(truth, (evidence @ blends.T).argmax(axis=1), axis=1)


def candidates(scores: Array, count: int = N_CANDIDATES) -> tuple[Array, Array]:
    """Return the index of each row's best classes."""
    return np.arange(len(scores))[:, None], top_k(scores, min(count, scores.shape[1]))[0]


def _at(kinds: Iterable[Array], index: tuple[Array, ...], shape: tuple[int, ...]) -> Array:
    """Return the values of each kind at an index into rows x classes, along a last axis."""
    return np.stack([np.broadcast_to(kind, shape)[index] for kind in kinds], axis=-1)


def _logistic_inputs(kinds: dict[str, Array], weights: dict[str, float]) -> tuple[Array, tuple]:
    """Return the blend, and what a label's log-odds are regressed on."""
    total = _sum(kinds, weights)
    # Differences only: the blend's level moves with the number of training rows.
    behind, ahead = total.max(axis=1, keepdims=True) - total, total - total.mean(1, keepdims=True)
    own, size, paths = kinds["own score"], kinds["log size"], kinds.get("top-down score", 0.0)
    return total, (own, -behind, ahead, 1.0, size, np.log1p(behind), paths)


def _held_out(training: Training, examples: Examples, context: Context) -> Iterator[_HeldOut]:
    members = examples.members
    for train, test in examples.folds():
        documents, truth = examples.held_out(train, test), members[:, test].T.astype(bool).tocsr()
        train = _leave_only_names(examples, train, test)
        evidence = Evidence(training, examples[train], context)
        (likeness, voters), can_be_true = evidence.voters(documents), truth.sum(axis=0) > 0
        is_unseen = np.bincount(train, minlength=len(examples)) == 0
        for rows in batches(len(test), members.shape[0], _BATCH_SCORES):
            yield _HeldOut(
                evidence,
                documents[rows],
                (likeness[rows], voters[rows]),
                truth[rows],
                examples.importance[test[rows]],
                can_be_true,
                is_unseen,
            )


def _leave_only_names(examples: Examples, train: Array, test: Array) -> Array:
    """Take from ``train`` the examples of a few small classes, if some have only a name.

    Those have no row to hold out, so these stand in for them.
    """
    if not (share := examples.is_only_named.mean()):
        return train
    members = examples.members
    tested = np.flatnonzero(members[:, test].sum(axis=1) * (members @ examples.is_name))
    lots = members[tested][:, test] @ examples.tickets[test]
    smallest = tested[np.lexsort((lots, examples.sizes[tested]))]
    stand_ins = smallest[: round(np.clip(share, 0.1, 0.3) * len(tested))]
    is_hidden = (members[stand_ins].sum(axis=0) > 0) & ~examples.is_name
    return train[~is_hidden[train]]

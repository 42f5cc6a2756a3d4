"""Transfer and multi-task learning with cross-validated penalties.

The external rows take nearly all of a fit's time, and a neighbour task depends on neither the fold
nor ``alpha_star``. So the search solves each distinct one once for each external penalty, and each
candidate then trains on the target's rows alone.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..._base import CoefMixin, Training
from ..._data import Corpus
from ..._engine import Candidate, make_design
from ..._runtime import Array, MatrixLike, Seed, Sparse
from .._matching import Matches, Pool, match_classes
from .._multi_task import MTLNeighborhoodClassifier
from .._neighborhood import NeighborhoodClassifier
from .._transfer import TLNeighborhoodClassifier, pool_tasks, pull, share_pools, solve_pools
from ._base import SearchingClassifier, check_grid, make_grid
from ._folds import Fold, Trial, rough_settings

_ALPHA_STARS = (0.0, 0.001, 0.01, 0.1, 1.0)


class CoupledSearchingClassifier(NeighborhoodClassifier, SearchingClassifier):
    """Base class of the searches over ``alpha`` and ``alpha_star``."""

    def __init__(
        self,
        k: int = 2,
        *,
        pooling: str = "npa",
        similarity: str = "tanimoto",
        alphas: MatrixLike = "auto",
        alpha_stars: MatrixLike = "auto",
        alpha_external: float | None = None,
        cv: Any = None,
        scoring: Any = None,
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.k = k
        self.pooling = pooling
        self.similarity = similarity
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self.alpha_stars = alpha_stars
        self.alpha_external = alpha_external
        self._keep_options(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_grid("alpha_stars", self.alpha_stars, allow_zero=True)

    def _set_grid(self, factor: float) -> None:
        super()._set_grid(factor)
        self.alpha_stars_ = make_grid(self.alpha_stars, _ALPHA_STARS, factor)

    def _borrow(self, training: Training, matches: Matches) -> Sparse:
        folds = self._folds(training)
        scores = self._scores_borrowing(folds, [self._match(fold, matches) for fold in folds])
        plain = self._choose(scores)
        return plain._borrow(replace(training, alpha=self.alpha_), matches)

    def _scores_borrowing(self, folds: list[Fold], found: list[Matches]) -> Array:
        """Score the grid, given each fold's neighbours."""
        pools, links = share_pools([own for each in found for own in each.pools(self.pooling)])
        if not pools:
            return self._scores_alone(folds)
        alphas, stars, n_classes = self.alphas_, self.alpha_stars_, len(found[0].neighbors)
        penalties = list(alphas) if self.alpha_external is None else [self.alpha_external]
        solved = self._sources(folds, found[0], pools, penalties)
        scores = np.empty((len(folds), len(alphas), len(stars)))
        for i, alpha in enumerate(alphas):
            if i < len(penalties):
                sources = next(solved)
            for f, fold in enumerate(folds):
                own = links[f * n_classes : (f + 1) * n_classes]
                trials = [
                    Trial({"alpha": alpha, "alpha_star": star}, *self._pull(own, alpha, star))
                    for star in stars
                ]
                scores[f, i] = fold.evaluate(trials, own.astype(np.float32) @ sources)
        return scores

    def _sources(
        self, folds: list[Fold], matches: Matches, pools: list[Pool], penalties: list[float]
    ) -> Iterator[Sparse]:
        """Yield the weights of the neighbour tasks under each penalty."""
        search = folds[0].training
        design = make_design([matches.X], search.constant)
        # The weights of the other features reach no score.
        is_used = np.zeros(design.n_weights, bool)
        for fold in folds:
            is_used[fold.design.used] = is_used[fold.X_test.nonzero()[1]] = True
        candidates = [
            Candidate(np.full(len(pools), own), rough_settings(search.options, design, 1 / own))
            for own in penalties
        ]
        if self.device == "cpu":
            tasks = pool_tasks(matches, pools, 1.0)
            yield from search.path("neighbour tasks", design, tasks, candidates).weights(is_used)
            return
        for penalty, settings, _ in candidates:
            sources = solve_pools(search, design, matches, pools, penalty[0], settings)
            sources.data *= is_used[sources.indices]
            sources.eliminate_zeros()
            yield sources

    def _match(self, fold: Fold, matches: Matches) -> Matches:
        """Match the classes afresh, so that held-out rows have no say in their neighbours."""
        X, positives = fold.training.X, fold.training.positives
        corpus = Corpus(matches.X, matches.labels.members.T)
        how = fold.training.options.n_jobs, self.device
        return match_classes(X, positives, corpus, self.k, self.similarity, *how)

    def _pull(self, links: Sparse, alpha: float, star: float) -> tuple[Array, Array]:
        """Return each class's penalty, and the factor on the sum of its neighbour tasks."""
        return pull(links, alpha, star)

    def _scores_alone(self, folds: list[Fold]) -> Array:
        return super()._scores_alone(folds)[..., None].repeat(len(self.alpha_stars_), axis=-1)

    def _best_candidate(self, position: tuple[Any, ...]) -> Any:
        self.alpha_star_ = float(self.alpha_stars_[position[1]])
        return self._candidate(alpha=self.alpha_, alpha_star=self.alpha_star_)


class TLNeighborhoodClassifierCV(CoupledSearchingClassifier):
    """`TLNeighborhoodClassifier` that chooses ``alpha`` and ``alpha_star`` by cross-validation.

    Each fold finds its own neighbours, and the folds and candidates share their neighbour tasks.
    The search is rougher than the final fit, as in `STLClassifierCV`. The final model is exactly
    the plain estimator's.

    Parameters
    ----------
    k, pooling, similarity, alpha_external
        As in `TLNeighborhoodClassifier`.
    alphas : array-like or "auto", default="auto"
        The values of ``alpha`` to try, as in `STLClassifierCV`.
    alpha_stars : array-like or "auto", default="auto"
        The values of ``alpha_star`` to try with each. Of equally good pairs, the first wins.
        "auto" is 0, 0.001, 0.01, 0.1 and 1, weakened like ``alphas``.
    cv, scoring
        As in `STLClassifierCV`. Only the target's rows are split.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    alphas_, alpha_stars_ : ndarray
        The values that were tried.
    alpha_, alpha_star_ : float
        The pair with the best mean score.
    scores_ : ndarray of shape (n_folds, n_alphas, n_alpha_stars)
        The score of each candidate on each fold's held-out rows.
    best_score_ : float
        The mean score of the chosen candidate.
    neighbors_, neighbor_similarities_
        Of the final fit on all rows, as in `TLNeighborhoodClassifier`.
    classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        Of the final fit, as in `STLClassifier`.

    Examples
    --------
    No two target rows share a word, so only borrowing gets the held-out ones right.

    >>> import numpy as np
    >>> from sklearn_mtl import Corpus, TLNeighborhoodClassifierCV
    >>> external = Corpus([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], ["lion", "wolf"])
    >>> model = TLNeighborhoodClassifierCV(alphas=[0.1], alpha_stars=[0, 0.1])
    >>> model = model.fit(np.eye(6), 3 * ["cat"] + 3 * ["dog"], external=external)
    >>> model.alpha_star_, model.best_score_
    (0.1, 1.0)
    """

    _plain: ClassVar[type[CoefMixin]] = TLNeighborhoodClassifier


class MTLNeighborhoodClassifierCV(CoupledSearchingClassifier):
    """`MTLNeighborhoodClassifier` that chooses ``alpha`` and ``alpha_star`` by cross-validation.

    The search's scores are approximate: it solves the neighbour tasks once, as
    `TLNeighborhoodClassifierCV` does, and replaces their loss by a linear one. That is least true
    where ``alpha_star`` exceeds ``alpha``, so the best such candidate, and any other that would
    win, is scored again by joint fits. The final model is exactly the plain estimator's.

    Parameters
    ----------
    k, pooling, similarity, alphas, alpha_stars, alpha_external, cv, scoring
        As in `TLNeighborhoodClassifierCV`.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    alphas_, alpha_stars_, alpha_, alpha_star_, scores_, best_score_
        As in `TLNeighborhoodClassifierCV`.
    neighbors_, neighbor_similarities_
        Of the final fit on all rows, as in `MTLNeighborhoodClassifier`.
    classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        Of the final fit, as in `STLClassifier`.

    Examples
    --------
    No two target rows share a word, so only borrowing gets the held-out ones right.

    >>> import numpy as np
    >>> from sklearn_mtl import Corpus, MTLNeighborhoodClassifierCV
    >>> external = Corpus([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], ["lion", "wolf"])
    >>> model = MTLNeighborhoodClassifierCV(alphas=[0.1], alpha_stars=[0, 0.1])
    >>> model = model.fit(np.eye(6), 3 * ["cat"] + 3 * ["dog"], external=external)
    >>> model.alpha_star_, model.best_score_
    (0.1, 1.0)
    """

    _plain: ClassVar[type[CoefMixin]] = MTLNeighborhoodClassifier

    def _scores_borrowing(self, folds: list[Fold], found: list[Matches]) -> Array:
        scores = super()._scores_borrowing(folds, found)
        alphas, stars = self.alphas_, self.alpha_stars_
        doubtful = np.argwhere(stars > alphas[:, None])
        best_first = np.argsort(-scores.mean(axis=0)[*doubtful.T], kind="stable")
        for rank, (i, j) in enumerate(doubtful[best_first]):
            means = scores.mean(axis=0)
            if rank and (np.isnan(means[i, j]) or (means > means[i, j]).any()):
                break
            for f, (fold, matches) in enumerate(zip(folds, found, strict=True)):
                scores[f, i, j] = self._score_jointly(fold, matches, alphas[i], stars[j])
        return scores

    def _score_jointly(self, fold: Fold, matches: Matches, alpha: float, star: float) -> float:
        training, model = fold.training, self._candidate(alpha=alpha, alpha_star=star)
        rough = rough_settings(training.options, fold.design, training.row_weights / alpha)
        training = replace(
            training, options=model.set_params(tol=rough.tol)._options(), alpha=alpha
        )
        return fold.score(model, model._borrow(training, matches))

    def _pull(self, links: Sparse, alpha: float, star: float) -> tuple[Array, Array]:
        """Approximate what the neighbour tasks do to ``w`` by a single quadratic penalty.

        With no target rows, the external loss would hold each ``v_j`` near its own solution, so
        the centre is transfer learning's. As ``w`` leaves it, that loss is taken to be linear.
        Only ``alpha_external`` then holds ``v_j`` back, and acts in series with ``alpha_star``.
        """
        external = alpha if self.alpha_external is None else self.alpha_external
        _, shares = pull(links, alpha, star)
        return alpha + links.sum(axis=1) * star * external / (star + external), shares

"""What the cross-validated classifiers share: the grid, the choice from it, and the refit."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import get_scorer

from ..._base import CoefMixin, Training, weakening
from ..._runtime import Array, MatrixLike, Seed, Sparse, check_real
from .._single_task import STLClassifier
from ._folds import Fold, Trial, make_folds

_ALPHAS = (0.001, 0.01, 0.1, 1.0, 10.0)


class SearchingClassifier(CoefMixin):
    """Base class. It takes the parameters of `_plain`, with a grid in place of each penalty."""

    _plain: ClassVar[type[CoefMixin]] = STLClassifier

    def __init__(
        self,
        *,
        alphas: MatrixLike = "auto",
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
        self.alphas = alphas
        self.cv = cv
        self.scoring = scoring
        self._keep_options(locals())

    def _check_parameters(self) -> None:
        check_grid("alphas", self.alphas)
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be one name or one callable; got {self.scoring!r}.")
        get_scorer(self.scoring)
        self._candidate()._check_parameters()

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        self._choose(self._scores_alone(self._folds(training)))
        return super()._learn_weights(replace(training, alpha=self.alpha_))

    def _set_grid(self, factor: float) -> None:
        self.alphas_ = make_grid(self.alphas, _ALPHAS, factor)

    def _candidate(self, **penalties: Any) -> Any:
        """Return the plain estimator with these penalties, unfitted."""
        shared = self._plain().get_params().keys() & self.get_params(deep=False).keys()
        return self._plain(**{name: getattr(self, name) for name in shared}, **penalties)

    def _folds(self, training: Training) -> list[Fold]:
        self._set_grid(weakening(training.X, training.row_weights, training.options.loss))
        # The refit must draw the same random numbers as the plain estimator would.
        search = replace(training.aside(), random_state=deepcopy(training.random_state))
        return make_folds(search, self.cv, self.scoring, self._candidate, self._label_sets)

    def _scores_alone(self, folds: list[Fold]) -> Array:
        """Score the grid where nothing is borrowed. The first axis is the folds'."""
        trials = [Trial({"alpha": alpha}, alpha) for alpha in self.alphas_]
        return np.array([fold.evaluate(trials) for fold in folds])

    def _choose(self, scores: Array) -> Any:
        """Record the scores and the best penalties, and return the plain estimator with those."""
        means = scores.mean(axis=0)
        if np.isnan(means).all():
            raise ValueError("scoring gave NaN for every candidate, so none can be chosen.")
        best = np.unravel_index(np.nanargmax(means), means.shape)
        self.scores_, self.best_score_ = scores, float(means[best])
        self.alpha_ = float(self.alphas_[best[0]])
        return self._best_candidate(best)

    def _best_candidate(self, position: tuple[Any, ...]) -> Any:
        return self._candidate(alpha=self.alpha_)


def check_grid(name: str, values: Any, *, allow_zero: bool = False) -> None:
    """Require "auto", or a sequence of at least one penalty."""
    if isinstance(values, str) and values == "auto":
        return
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"{name} must list the values to try, such as [0.1, 1]; got {values!r}.")
    for value in values:
        check_real(f"Each of {name}", value, allow_zero=allow_zero)


def make_grid(values: Any, usual: tuple[float, ...], factor: float) -> Array:
    """Return the penalties to try. "auto" weakens the usual ones as it does a plain ``alpha``."""
    return factor * np.array(usual) if isinstance(values, str) else np.array(values, np.float64)

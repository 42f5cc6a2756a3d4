"""What the thesis's classifiers share: each class's neighbours in the external corpus."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from .._base import CoefMixin, ExternalCorpusMixin, Training
from .._data import resolve_external
from .._runtime import (
    Seed,
    Sparse,
    check_automatic,
    check_choice,
    check_integer,
    check_real,
    resolve,
)
from ._matching import SIMILARITIES, Matches, match_classes


class NeighborhoodClassifier(ExternalCorpusMixin, CoefMixin, ABC):
    """Finds each class's neighbours. Subclasses say in `_borrow` how it uses them."""

    k: int
    similarity: str

    @abstractmethod
    def _borrow(self, training: Training, matches: Matches) -> Sparse:
        """Return CSR weights with a row for each class. Some class has a neighbour."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("k", self.k)
        check_choice("similarity", self.similarity, SIMILARITIES)

    def _learn_weights(self, training: Training, **data: Any) -> Sparse:
        corpus = resolve_external(self, training.X, **data)
        matches = match_classes(
            training.X,
            training.positives,
            corpus,
            self.k,
            self.similarity,
            training.options.n_jobs,
            training.options.device,
        )
        self.neighbors_ = [matches.labels.classes[indices] for indices in matches.neighbors]
        self.neighbor_similarities_ = matches.similarities
        if any(map(len, matches.neighbors)):
            return self._borrow(training, matches)
        self._warn_of_nothing_to_borrow(corpus)
        return super()._learn_weights(training)


class Penalties(NamedTuple):
    """``alpha``, ``alpha_star`` and ``alpha_external``, as numbers."""

    own: float
    pull: float
    external: float


class CoupledClassifier(NeighborhoodClassifier):
    """Base class of the estimators that pull a class's weights towards its neighbour tasks'."""

    def __init__(
        self,
        k: int = 2,
        *,
        pooling: str = "npa",
        similarity: str = "tanimoto",
        alpha: float | str = "auto",
        alpha_star: float | str = "auto",
        alpha_external: float | None = None,
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.k = k
        self.similarity = similarity
        self.pooling = pooling
        self.alpha_star = alpha_star
        self.alpha_external = alpha_external
        self._keep_options(locals())

    def _penalties(self, alpha: float) -> Penalties:
        external = alpha if self.alpha_external is None else self.alpha_external
        return Penalties(alpha, resolve(self.alpha_star, alpha / 2), external)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("pooling", self.pooling, ("npa", "ina"))
        check_automatic("alpha_star", self.alpha_star, allow_zero=True)
        if self.alpha_external is not None:
            check_real("alpha_external", self.alpha_external)

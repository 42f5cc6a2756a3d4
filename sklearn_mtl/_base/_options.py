"""The parameters that mean the same in every classifier."""

from dataclasses import dataclass
from typing import Any

from .._cuda import check_device
from .._data import check_label_options
from .._engine import LOSSES, Settings
from .._runtime import (
    Seed,
    check_automatic,
    check_choice,
    check_flag,
    check_integer,
    check_n_jobs,
    check_real,
)


@dataclass(frozen=True)
class Options:
    """As in `STLClassifier`. One that a classifier neither takes nor fixes has its value here."""

    alpha: float | str = "auto"
    loss: str = "log_loss"
    tol: float = 1e-3
    max_iter: int = 1000
    prune: float = 0.01
    fit_intercept: bool = True
    intercept_scaling: float | str = 1.0
    class_weight: dict[Any, float] | str | None = None
    warm_start: bool = False
    n_jobs: int | None = None
    device: str = "cpu"
    random_state: Seed = None
    verbose: int = 0
    # These are as in `TaxonomyClassifier`.
    average: str = "macro"
    min_labels: int | None = None
    max_labels: int | None = None

    @property
    def settings(self) -> Settings:
        """The engine's part of them."""
        return Settings(self.loss, self.tol, self.max_iter, self.prune)

    def check(self) -> None:
        check_automatic("alpha", self.alpha)
        check_choice("loss", self.loss, LOSSES)
        check_real("tol", self.tol)
        check_integer("max_iter", self.max_iter)
        check_real("prune", self.prune, allow_zero=True)
        check_flag("fit_intercept", self.fit_intercept)
        check_automatic("intercept_scaling", self.intercept_scaling)
        check_flag("warm_start", self.warm_start)
        check_n_jobs(self.n_jobs)
        check_device(self.device)
        check_integer("verbose", self.verbose, low=0)
        check_label_options(self.average, self.min_labels, self.max_labels)

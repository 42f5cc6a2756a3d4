"""Evidence from a top-down classifier, whose models tell siblings apart as the others do not."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._base import Training
from .._hierarchical import TopDownClassifier
from .._runtime import Array, Matrix
from ._examples import Examples
from ._parts import steady_tol

#: With one label a row, it adds nothing that would repay its time beyond this many examples.
_MOST_EXAMPLES = 30_000


@dataclass(frozen=True, eq=False)
class Paths:
    model: TopDownClassifier
    #: No class falls further behind the best, not even one that the search does not reach.
    widest_gap: float = 2.5

    @staticmethod
    def are_worthwhile(training: Training, examples: Examples) -> bool:
        return training.labels.indicator_format is not None or len(examples) <= _MOST_EXAMPLES

    @classmethod
    def learn(cls, training: Training, examples: Examples) -> Self:
        model = TopDownClassifier(
            training.hierarchy,
            classes=training.labels.classes,
            tol=steady_tol(examples.documents.features, examples.members, 0.02),
            n_jobs=training.options.n_jobs,
            random_state=training.random_state.randint(2**31 - 1),
        )
        with training.log.task("part"):
            # As columns, the classes keep their places even if they have no row here.
            model.fit(examples.documents.features, examples.members.T, examples.importance)
        return cls(model)

    def of(self, features: Matrix) -> Array:
        scores = self.model._score(features)(features, slice(None))
        return np.maximum(scores, scores.max(axis=1, keepdims=True) - self.widest_gap, out=scores)

"""The models, their grids and the hashers, and the trials that they make."""

from itertools import product
from typing import NamedTuple

from sklearn_mtl import (
    BBitMinwiseHasher,
    LocalitySensitiveHasher,
    MTLNeighborhoodClassifier,
    OnePermutationHasher,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)

GROUPS = ("low", "medium", "high")
KS = (2, 5)
MODELS = {
    "STL": STLClassifier(),
    **{f"SSL k={k}": SSLNeighborhoodClassifier(k) for k in KS},
    **{
        f"{name}-{pooling.upper()} k={k}": classifier(k, pooling=pooling)
        for name, classifier in [
            ("TL", TLNeighborhoodClassifier),
            ("MTL", MTLNeighborhoodClassifier),
        ]
        for pooling, k in product(["npa", "ina"], KS)
    },
}
# Ties go to the first value of each grid, which is the estimators' default.
ALPHAS = (0.01, 0.001, 0.1)
PULLS = (0.5, 0.1, 2.5)  # alpha_star / alpha


class Hashing(NamedTuple):
    name: str
    size: int = 0
    b: int = 0

    def hasher(self, seed):
        if self.name == "LSH":
            return LocalitySensitiveHasher(self.size, random_state=seed)
        hasher = {"bMH": BBitMinwiseHasher, "OPH": OnePermutationHasher}[self.name]
        return hasher(self.b, self.size, random_state=seed)


# The tables have every model at the thesis's sizes. The plots have two models at many sizes.
UNHASHED = Hashing("none")
TABULATED = [UNHASHED, Hashing("LSH", 4000), Hashing("bMH", 500, 4), Hashing("OPH", 500, 4)]
PLOTTED = [
    *(Hashing("LSH", size) for size in (2000, 4000, 8000, 16000)),
    *map(Hashing._make, product(["bMH", "OPH"], [125, 250, 500], [4, 8])),
]
PLOTTED_MODELS = ("STL", "MTL-NPA k=2")


class Trial(NamedTuple):
    group: str
    run: int
    hashing: Hashing
    model: str


def list_trials(n_runs, hashers, hashed_groups):
    hashings = dict.fromkeys(TABULATED + PLOTTED)
    return [
        Trial(group, run, hashing, model)
        for run, group, hashing in product(range(n_runs), GROUPS, hashings)
        if hashing == UNHASHED or (hashing.name in hashers and group in hashed_groups)
        for model in (MODELS if hashing in TABULATED else PLOTTED_MODELS)
    ]

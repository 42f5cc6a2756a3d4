"""Taxonomy repair beside the top-down classifier that it wraps, on one thread."""

from functools import cache

import numpy as np
from sklearn.model_selection import GridSearchCV, ParameterGrid

from sklearn_mtl import Hierarchy, TaxonomyFlattener, TaxonomyRewirer, TopDownClassifier
from sklearn_mtl.model_selection import RareClassKFold

from .common import best_time
from .corpora import load, taxonomy

#: Each method, and the settings among which cross-validation chooses on the small data sets.
METHODS = {
    "level": (TaxonomyFlattener, {"levels": [1, -1]}),
    "level_inf": (TaxonomyFlattener, {"n_deviations": [0, 1]}),
    "global_inf": (TaxonomyFlattener, {"n_deviations": [0, 1]}),
    "validation": (TaxonomyFlattener, {}),
    "bound": (TaxonomyFlattener, {}),
    "filter": (TaxonomyRewirer, {"n_neighbors": [1, 2, 4]}),
    "pairs": (TaxonomyRewirer, {"min_similarity": [0.2, 0.35, 0.5]}),
    "search": (TaxonomyRewirer, {"max_refits": [60]}),
}
#: At the default tol, fits differ by chance, which blurs comparisons of hierarchies.
LOGISTIC = {"loss": "log_loss", "tol": 1e-3}


def misplace(hierarchy, seed=0):
    """Move a fifth of the leaves, each under a random one of the leaves' parents."""
    rng = np.random.default_rng(seed)
    parents = {child: parent for parent, child in hierarchy.to_edges()}
    leaves = hierarchy.nodes[hierarchy.is_leaf].tolist()
    homes = sorted({parents[leaf] for leaf in leaves})
    for leaf in rng.choice(len(leaves), len(leaves) // 5, replace=False):
        parents[leaves[leaf]] = homes[rng.integers(len(homes))]
    return Hierarchy.from_edges((parent, child) for child, parent in parents.items())


def build(method, hierarchy, **params):
    estimator = TopDownClassifier(hierarchy, random_state=0, **params)
    if method == "none":
        return estimator
    return METHODS[method][0](estimator, method=method, random_state=0)


def accuracy(model, data):
    return 100 * model.fit(data.X, data.y).score(data.X_test, data.y_test)


def tuned(model, grid, data):
    """Choose settings by 3-fold cross-validation on the training rows."""
    if len(settings := ParameterGrid(grid)) == 1:
        return model.set_params(**settings[0])
    folds = RareClassKFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, cv=folds, refit=False).fit(data.X, data.y)
    return model.set_params(**search.best_params_)


@cache
def best_alpha(name):
    model = build("none", taxonomy(name), **LOGISTIC)
    return tuned(model, {"alpha": [0.1, 1, 10]}, load(name)).alpha


class Tutorial:
    """Micro-F1 with logistic models, as in the tutorial."""

    params = (["clef", "diatoms"], ["none", *METHODS])
    param_names = ("data", "method")
    timeout = 600
    unit = "%"

    def track_micro_f1(self, name, method):
        data, grid = load(name), METHODS[method][1] if method in METHODS else {}
        model = build(method, taxonomy(name), alpha=best_alpha(name), **LOGISTIC)
        return accuracy(tuned(model, grid, data), data)


class Dewey:
    """Default settings on the 5,001 classes of tib_ddc."""

    params = (["none", *METHODS],)
    param_names = ("method",)
    timeout = 1200
    number, repeat, rounds, warmup_time = 1, 1, 1, 0

    def setup(self, method):
        self.data, self.model = load("tib_ddc"), build(method, taxonomy("tib_ddc"))
        build("filter", None).fit(self.data.X[:2000], self.data.y[:2000])

    def time_fit(self, method):
        self.model.fit(self.data.X, self.data.y)

    peakmem_fit = time_fit

    def track_accuracy(self, method):
        return accuracy(self.model, self.data)


class Misplaced:
    """The filter on tib_ddc with a fifth of the leaves moved."""

    timeout = 600

    def setup(self):
        self.data, self.sound = load("tib_ddc"), taxonomy("tib_ddc")
        self.damaged = misplace(self.sound)

    def track_share_won_back(self):
        sound, damaged, repaired = (
            accuracy(build(*case), self.data)
            for case in [("none", self.sound), ("none", self.damaged), ("filter", self.damaged)]
        )
        return (repaired - damaged) / (sound - damaged)

    def track_cost_in_top_down_fits(self):
        """The whole fit, with that of the classifier on the repaired taxonomy."""
        plain, repairer = build("none", self.damaged), build("filter", self.damaged)
        return best_time(lambda: repairer.fit(self.data.X, self.data.y), 2) / best_time(
            lambda: plain.fit(self.data.X, self.data.y), 2
        )

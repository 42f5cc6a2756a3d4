"""The cross-validated classifiers against GridSearchCV over the plain ones, on one thread."""

from functools import cache

import numpy as np
from sklearn.model_selection import GridSearchCV

import sklearn_mtl
from sklearn_mtl.model_selection import RareClassKFold

from . import corpora
from .common import best_time
from .flat import MODELS, fit, generated


def searches(name, **parameters):
    """Return our search and the stock one, with the same default grid and folds."""
    plain = MODELS[name](random_state=0, **parameters)
    ours = getattr(sklearn_mtl, type(plain).__name__ + "CV")(random_state=0, **parameters)
    grid = {"alpha": ours.alphas} | ({} if name == "stl" else {"alpha_star": ours.alpha_stars})
    return ours, GridSearchCV(plain, grid, cv=RareClassKFold(3), error_score="raise")


@cache
def compare(pair, name):
    """Return the seconds and the test accuracy of our search, then those of the stock one."""
    data, results = corpora.load_pair(pair), []
    corpus = {} if name == "stl" else {"external": data.external}
    for n_classes in (4, 40):  # Compiles both widths of the kernels.
        fit(MODELS[name](), generated(n_classes)).predict(generated(n_classes).X_test)
    for search in searches(name):
        seconds = best_time(lambda search=search: search.fit(data.X, data.y, **corpus), 1)
        results.append((seconds, 100 * search.score(data.X_test, data.y_test)))
    print(pair, name, np.round(results, 2).tolist())
    return results


class Generated:
    """Needs no data files."""

    params = (["stl", "tl", "mtl"],)
    param_names = ("model",)

    def setup(self, name):
        self.data = generated(20)
        self.search = fit(searches(name)[0], self.data)

    def time_fit(self, _):
        fit(self.search, self.data)


class AgainstGridSearch:
    params = (list(corpora.PAIRS), ["stl", "tl", "mtl"])
    param_names = ("pair", "model")
    timeout = 1800

    def track_speedup(self, pair, name):
        (ours, _), (theirs, _) = compare(pair, name)
        return theirs / ours

    def track_accuracy_gained(self, pair, name):
        (_, ours), (_, theirs) = compare(pair, name)
        return ours - theirs

    track_speedup.unit = "times faster"
    track_accuracy_gained.unit = "points"

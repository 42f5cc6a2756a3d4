"""The cross-validated classifiers against GridSearchCV over the plain ones, on one thread.

``python -m benchmarks.tuning [PATTERN]`` prints the figures of the matching pairs and models.
"""

import itertools
import re
import sys
import time
from functools import cache

from sklearn.model_selection import GridSearchCV

import sklearn_mtl
from sklearn_mtl.model_selection import RareClassKFold

from . import corpora
from .flat import MODELS, fit, generated


def our_search(name):
    return getattr(sklearn_mtl, type(MODELS[name]()).__name__ + "CV")(random_state=0)


def stock_search(name, fitted):
    """Return GridSearchCV with the grid and the folds of our ``fitted`` search."""
    grid = {"alpha": fitted.alphas_}
    if name != "stl":
        grid["alpha_star"] = fitted.alpha_stars_
    plain = MODELS[name](random_state=0)
    return GridSearchCV(plain, grid, cv=RareClassKFold(3), error_score="raise")


@cache
def compare(pair, name):
    """Return the processor seconds and test accuracy of our search, then those of the stock one."""
    data = corpora.load_pair(pair)
    corpus = {} if name == "stl" else {"external": data.external}
    for model in MODELS[name](), our_search(name):  # Compiles the kernels.
        fit(model, generated(40)).predict(generated(40).X_test)

    def run(search):
        times = []
        while sum(times) < 2:
            start = time.process_time()
            search.fit(data.X, data.y, **corpus)
            times.append(time.process_time() - start)
        return min(times), 100 * search.score(data.X_test, data.y_test)

    ours = our_search(name)
    return run(ours), run(stock_search(name, ours))


class Generated:
    """Needs no data files."""

    params = (["stl", "tl", "mtl"],)
    param_names = ("model",)

    def setup(self, name):
        self.data = generated(20)
        self.search = fit(our_search(name), self.data)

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


if __name__ == "__main__":
    for case in itertools.product(*AgainstGridSearch.params):
        if re.search("".join(sys.argv[1:]), " ".join(case)):
            (ours, own), (theirs, other) = compare(*case)
            times = f"{ours:.3f} s against {theirs:.3f} s, {theirs / ours:.1f}x"
            print(*case, f": {times}; accuracy {own:.2f} against {other:.2f}", flush=True)

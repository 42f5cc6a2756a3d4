"""How many times the time and memory grow with ten times the rows, classes or features.

``python -m benchmarks.growth time|memory [NAME ...]`` prints a table.
"""

import sys

from threadpoolctl import threadpool_limits

from .common import mean_time, traced_peak
from .estimators import ESTIMATORS, Trial, trial
from .problems import generate

TEXT = {"rows": 4000, "classes": 64, "features": 20_000, "length": 40}
#: Each axis's smaller problem, and the arguments that grow. The test and external rows grow with
#: the training rows, and the external classes with the classes. Texts grow with their vocabulary.
AXES = {
    "rows": (TEXT | {"rows": 5000}, ["rows"]),
    "classes": (TEXT | {"rows": 10_000, "classes": 200}, ["classes"]),
    "words": (TEXT | {"features": 10_000}, ["features", "length"]),
    "dense": (TEXT | {"features": 50, "dense": True}, ["features"]),
}
#: These would take minutes, and get a quarter of the rows, classes and features.
SLOW = ("NeighborhoodClassifierCV", "trace")
MEASURES = {"time": mean_time, "memory": traced_peak}


def growth(name, axis, measure):
    """Return the factors by which fitting and applying grow."""
    small, growing = AXES[axis]
    if name.endswith(SLOW):
        small = small | {key: small[key] // 4 for key in ("rows", "classes", "features")}
    costs = []
    for shape in (small, small | {key: 10 * small[key] for key in growing}):
        case = Trial(name, "ours", generate(**shape, multi_label=name == "SCutClassifier"))
        fit = MEASURES[measure](case.fit)
        case.apply()  # Other weights may need other kernels.
        costs.append((fit, MEASURES[measure](case.apply)))
    return [after / before for before, after in zip(*costs, strict=True)]


def warm_up(name):
    threadpool_limits(1)
    for problem in ("small_sparse", "small_dense"):
        trial(name, "ours", problem).warm_up()


class TenTimes:
    params = (list(ESTIMATORS), list(AXES), list(MEASURES))
    param_names = ("estimator", "axis", "measure")
    unit = "times the cost"

    def setup(self, name, *_):
        warm_up(name)

    def track_fit(self, *case):
        return growth(*case)[0]

    def track_apply(self, *case):
        return growth(*case)[1]


if __name__ == "__main__":
    print(f"{'Fit / apply':34}", *(f"{axis:>13}" for axis in AXES))
    for name in sys.argv[2:] or ESTIMATORS:
        warm_up(name)
        factors = (growth(name, axis, sys.argv[1]) for axis in AXES)
        print(f"{name:34}", *(f"{fit:6.1f} /{apply:5.1f}" for fit, apply in factors), flush=True)

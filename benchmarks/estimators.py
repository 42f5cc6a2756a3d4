"""Every public estimator and transformer beside a peer, on generated problems and one thread.

``python -m benchmarks.estimators PROBLEM [NAME ...]`` prints the speed-ups on any of `PROBLEMS`.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import scipy.sparse as sp
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

import sklearn_mtl as mtl
from sklearn_mtl.model_selection import RareClassKFold

from . import peers
from .common import f1_scores, mean_time
from .problems import SIZES, problem

LOGISTIC, SVM = peers.OneVsRest(), peers.OneVsRest("squared_hinge", 1)
SEARCH = GridSearchCV(LOGISTIC, {"alpha": [0.001, 0.01, 0.1, 1, 10]}, cv=RareClassKFold(3))
CRAMMER_SINGER = LinearSVC(multi_class="crammer_singer")

#: Each estimator, and a peer with the same job.
RIVALS = {
    "STLClassifier": (mtl.STLClassifier(), LOGISTIC),
    "STLClassifier:squared_hinge": (mtl.STLClassifier(loss="squared_hinge", alpha=1), SVM),
    "STLClassifierCV": (mtl.STLClassifierCV(), SEARCH),
    "TransferPipeline": (
        mtl.TransferPipeline([("tfidf", TfidfTransformer()), ("clf", mtl.STLClassifier())]),
        make_pipeline(TfidfTransformer(), LOGISTIC),
    ),
    "TopDownClassifier": (mtl.TopDownClassifier(), peers.PerParent()),
    "BBitMinwiseHasher": (mtl.BBitMinwiseHasher(), peers.MinHash()),
    "OnePermutationHasher": (mtl.OnePermutationHasher(), peers.MinHash()),
    "LocalitySensitiveHasher": (mtl.LocalitySensitiveHasher(), peers.ColumnSampler()),
    "TanimotoNeighbors": (mtl.TanimotoNeighbors(), KNeighborsTransformer()),
}
#: No other library has these. Their peer is the simpler model that users would fit instead.
UNRIVALLED = {
    "SSLNeighborhoodClassifier": (mtl.SSLNeighborhoodClassifier(), LOGISTIC),
    "TLNeighborhoodClassifier": (mtl.TLNeighborhoodClassifier(), LOGISTIC),
    "MTLNeighborhoodClassifier": (mtl.MTLNeighborhoodClassifier(), LOGISTIC),
    "AdaptiveTransferClassifier": (mtl.AdaptiveTransferClassifier(), LOGISTIC),
    "TLNeighborhoodClassifierCV": (mtl.TLNeighborhoodClassifierCV(), SEARCH),
    "MTLNeighborhoodClassifierCV": (mtl.MTLNeighborhoodClassifierCV(), SEARCH),
    "SCutClassifier": (mtl.SCutClassifier(), LOGISTIC),
    "SelectiveClassifier": (mtl.SelectiveClassifier(), LOGISTIC),
    "TaxonomyClassifier": (mtl.TaxonomyClassifier(), LOGISTIC),
    "HierCostClassifier": (mtl.HierCostClassifier(), SVM),
    "RecursiveRegularizationClassifier": (mtl.RecursiveRegularizationClassifier(), SVM),
    "HierarchicalBayesClassifier": (
        mtl.HierarchicalBayesClassifier(),
        LogisticRegression(alpha=0.01),
    ),
    "HierarchicalSVC": (mtl.HierarchicalSVC(), CRAMMER_SINGER),
    "OrthogonalTransferClassifier": (mtl.OrthogonalTransferClassifier(), CRAMMER_SINGER),
    "TaxonomyFlattener": (mtl.TaxonomyFlattener(), peers.PerParent()),
    "TaxonomyRewirer": (mtl.TaxonomyRewirer(), peers.PerParent()),
    "MultiTaskClassifier": (mtl.MultiTaskClassifier(), LOGISTIC),
    "MultiTaskClassifier:graph": (mtl.MultiTaskClassifier("graph"), LOGISTIC),
    "MultiTaskClassifier:trace": (mtl.MultiTaskClassifier("trace"), LOGISTIC),
    "MultiHierarchyClassifier": (mtl.MultiHierarchyClassifier(), LOGISTIC),
}
ESTIMATORS = RIVALS | UNRIVALLED
SIDES, JOBS = ["ours", "peer"], ["fit", "apply", "one_row"]


class Trial:
    """An estimator and a problem. To apply it is to predict or transform the test rows."""

    def __init__(self, name, side, data):
        model, self.data = clone(ESTIMATORS[name][SIDES.index(side)]), data
        if sp.issparse(data.y) and name != "SCutClassifier":
            tags = get_tags(ESTIMATORS[name][0]).classifier_tags
            if tags and not tags.multi_label:
                raise SkipNotImplemented(f"{name} takes one label a row")
            if isinstance(model, peers.PerParent | LogisticRegression):
                model = clone(SVM if isinstance(model, peers.PerParent) else LOGISTIC)
        known = {"hierarchy": data.hierarchy, "hierarchies": [data.hierarchy], "random_state": 0}
        self.model = model.set_params(**{k: known[k] for k in known if k in model.get_params()})
        self.corpus = {"external": data.external} if has_fit_parameter(model, "external") else {}
        self.method = "predict" if hasattr(model, "predict") else "transform"
        self.row = data.X_test[:1]

    def fit(self):
        with warnings.catch_warnings():
            if not type(self.model).__module__.startswith("sklearn_mtl"):
                warnings.simplefilter("ignore", ConvergenceWarning)
            self.model.fit(self.data.X, self.data.y, **self.corpus)

    def apply(self):
        return getattr(self.model, self.method)(self.data.X_test)

    def one_row(self):
        getattr(self.model, self.method)(self.row)

    def warm_up(self):
        for job in JOBS:
            getattr(self, job)()
        return self

    def macro_f1(self):
        """A transformer scores as a linear model of its output does."""
        if self.method == "predict":
            return f1_scores(self.data.y_test, self.apply())["macro"]
        if isinstance(self.model, peers.MinHash):
            raise SkipNotImplemented("Signatures are not features")
        model = mtl.STLClassifier(random_state=0)
        model.fit(self.model.transform(self.data.X), self.data.y)
        return f1_scores(self.data.y_test, model.predict(self.apply()))["macro"]


def trial(name, side, problem_name):
    """Thresholds are for multi-label data only."""
    changes = {"multi_label": True, "table": False} if name == "SCutClassifier" else {}
    return Trial(name, side, problem(problem_name, **changes))


class Times:
    params = (list(ESTIMATORS), SIZES)
    param_names = ("estimator", "problem")

    def setup(self, name, problem_name):
        threadpool_limits(1)
        self.trial = trial(name, "ours", problem_name).warm_up()

    def time_fit(self, *_):
        self.trial.fit()

    def time_apply(self, *_):
        self.trial.apply()

    def time_one_row(self, *_):
        self.trial.one_row()


class Speedups:
    params = (list(ESTIMATORS), JOBS, SIZES)
    param_names = ("estimator", "job", "problem")
    unit = "times faster"

    def track_speedup(self, name, job, problem_name):
        threadpool_limits(1)
        trials = [trial(name, side, problem_name).warm_up() for side in SIDES]
        ours, theirs = (mean_time(getattr(each, job)) for each in trials)
        return theirs / ours


class SideBySide:
    params = (list(ESTIMATORS), SIDES, SIZES)
    param_names = ("estimator", "side", "problem")

    def setup(self, *case):
        self.trial = trial(*case)

    def peakmem_fit_and_apply(self, *_):
        self.trial.warm_up()

    def track_macro_f1(self, *_):
        return self.trial.warm_up().macro_f1()


class ColdStart:
    """From a new process to the first result: with nothing compiled, and with numba's cache."""

    params = (list(ESTIMATORS), ["compiling", "cached", "peer"])
    param_names = ("estimator", "start")
    number = repeat = rounds = 1

    def setup(self, name, start):
        if start == "cached":
            trial(name, "ours", SIZES[0]).warm_up()

    def timeraw_first_result(self, name, start):
        side = "peer" if start == "peer" else "ours"
        setup = f"import os, sys, tempfile; sys.path.insert(0, {str(Path(__file__).parents[1])!r})"
        if start == "compiling":  # A new folder in each process, since asv also runs to warm up.
            setup += "; d = tempfile.TemporaryDirectory(); os.environ['NUMBA_CACHE_DIR'] = d.name"
        code = f"from benchmarks.estimators import trial; trial{name, side, SIZES[0]}.warm_up()"
        return code, setup


def report(make_trial, names):
    print(f"{'Our milliseconds, and speed-up':34}", *(f"{job:>17}" for job in JOBS), "  macro-F1")
    for name in names:
        try:
            trials = [make_trial(name, side) for side in SIDES]
        except SkipNotImplemented:
            continue
        trials[0].warm_up()
        times = [[mean_time(getattr(each, job)) for each in trials] for job in JOBS]
        scores = [f"{each.macro_f1():.1f}" for each in trials if each.method == "predict"]
        cells = (f"{1e3 * a:10.3f} {b / a:5.1f}x" for a, b in times)
        print(f"{name:34}", *cells, " ", " / ".join(scores), flush=True)


if __name__ == "__main__":
    threadpool_limits(1)
    report(partial(trial, problem_name=sys.argv[1]), sys.argv[2:] or ESTIMATORS)

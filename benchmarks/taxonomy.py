"""The flat classifiers that a taxonomy guides, beside plain flat ones."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, ShuffleSplit

from sklearn_mtl import (
    Hierarchy,
    HierCostClassifier,
    RecursiveRegularizationClassifier,
    SCutClassifier,
    STLClassifier,
    TaxonomyClassifier,
)

from . import corpora
from .common import best_time, f1_scores
from .corpora import multi_label, taxonomy

MODELS = {
    "flat_logistic": STLClassifier,
    "flat_squared_hinge": partial(STLClassifier, loss="squared_hinge", alpha=1),
    "hier_cost": HierCostClassifier,
    "hier_cost_logistic": partial(HierCostClassifier, loss="log_loss", alpha=0.1),
    "recursive": RecursiveRegularizationClassifier,
    "hr_lr": partial(RecursiveRegularizationClassifier, loss="log_loss", alpha=0.01),
    "hr_svm": partial(RecursiveRegularizationClassifier, loss="hinge"),
    "taxonomy": TaxonomyClassifier,
}
HIERARCHIES = ["true", "shuffled", "none"]


def make(model_name, data_name, hierarchy="true", **parameters):
    """With "shuffled" the leaves swap places at random; with "none" all are the root's children."""
    model = MODELS[model_name](random_state=0, **parameters)
    if not hasattr(model, "hierarchy"):
        return model
    true = taxonomy(data_name)
    leaves = true.nodes[true.is_leaf].tolist()
    if hierarchy == "none":
        return model.set_params(hierarchy=Hierarchy([("top", leaf) for leaf in leaves]))
    moved = np.random.default_rng(0).permutation(leaves) if hierarchy == "shuffled" else leaves
    swaps = dict(zip(leaves, moved, strict=True))
    return model.set_params(hierarchy=Hierarchy([(a, swaps.get(b, b)) for a, b in true.to_edges()]))


def single_label_scores(model, name):
    """Also give macro-F1 over the classes of the test file, leaving out those only predicted."""
    data = corpora.load(name)
    predicted = model.fit(data.X, data.y).predict(data.X_test)
    macro_true = f1_score(data.y_test, predicted, labels=np.unique(data.y_test), average="macro")
    return f1_scores(data.y_test, predicted) | {"macro_true": 100 * macro_true}


def multi_label_scores(model, name):
    X, y, X_test, y_test, classes = multi_label(name)
    if hasattr(model, "classes"):
        model.classes = classes
    if not isinstance(model, TaxonomyClassifier):  # It tunes its own thresholds.
        model = SCutClassifier(model, random_state=0)
    return f1_scores(y_test, model.fit(X, y).predict(X_test))


def tuned_on_clef(model):
    """Choose alpha on a fifth of the training rows, and refit."""
    data, split = corpora.load("clef"), ShuffleSplit(1, test_size=0.2, random_state=0)
    search = GridSearchCV(model, {"alpha": [0.3, 1, 3, 10, 30]}, cv=split, refit=False)
    best = search.fit(data.X, data.y).best_params_
    print(best)
    return single_label_scores(model.set_params(**best), "clef")


def calibration_error(model, data):
    """The mean gap between the best class's probability and its hit rate, over ten bins."""
    probabilities = model.predict_proba(data.X_test.astype(np.float32))
    confidence, best = probabilities.max(axis=1), model.classes_[probabilities.argmax(axis=1)]
    gaps = np.bincount((10 * confidence).astype(int), confidence - (best == data.y_test))
    return np.abs(gaps).sum() / len(best)


class Clef:
    params = (["flat_logistic", "hier_cost_logistic", "hr_lr", "hr_svm"], HIERARCHIES[:2])
    param_names = ("model", "hierarchy")

    def track_macro_f1(self, model, hierarchy):
        print(scores := tuned_on_clef(make(model, "clef", hierarchy)))
        return scores["macro"]


class Dewey:
    """All of tib_ddc, on two threads."""

    params = (list(MODELS), HIERARCHIES)
    param_names = ("model", "hierarchy")
    number = repeat = rounds = 1

    def setup(self, model, hierarchy):
        self.data, self.model = corpora.load("tib_ddc"), make(model, "tib_ddc", hierarchy, n_jobs=2)
        self.model.fit(self.data.X[:300], self.data.y[:300])

    def track_macro_f1(self, *_):
        print(scores := single_label_scores(self.model, "tib_ddc"))
        if hasattr(self.model, "predict_proba"):
            print("calibration error:", calibration_error(self.model, self.data))
        return scores["macro"]

    def track_cost_in_flat_fits(self, *_):
        """The flat fit has the same loss."""
        flat = "flat_logistic" if self.model.loss == "log_loss" else "flat_squared_hinge"
        ours, theirs = (
            best_time(partial(model.fit, self.data.X, self.data.y), 1)
            for model in (self.model, make(flat, "tib_ddc", n_jobs=2))
        )
        return ours / theirs

    def peakmem_fit(self, *_):
        self.model.fit(self.data.X, self.data.y)


class MultiLabel:
    params = (["flat_squared_hinge", "hier_cost", "recursive", "taxonomy"], ["tib_bk", "go_terms"])
    param_names = ("model", "data")

    def track_macro_f1(self, model, name):
        print(scores := multi_label_scores(make(model, name), name))
        return scores["macro"]


class _Columns(sp.csc_matrix):
    """LibMultiLabel asks for column sums as axis 2, which only old versions of SciPy took."""

    def sum(self, axis=None, **options):
        return super().sum(0 if axis == 2 else axis, **options)


class AgainstLibMultiLabel:
    """On a sample of tib_bk's labels, spread by size, since the peer takes hours for all."""

    params = (["thresholding", "cost_sensitive"],)
    param_names = ("method",)

    def track_macro_f1_gain(self, method):
        try:
            from libmultilabel import linear
        except ImportError as error:
            raise SkipNotImplemented("libmultilabel is not installed") from error
        X, y, X_test, y_test, classes = multi_label("tib_bk")
        predicted = make("taxonomy", "tib_bk", classes=classes).fit(X, y).predict(X_test)
        print("all labels:", f1_scores(y_test, predicted))

        step = 15 if method == "thresholding" else 30
        sample = np.argsort(np.ravel(y.sum(axis=0)), kind="stable")[step // 2 :: step]
        np.random.seed(0)  # noqa: NPY002  The peer draws its folds from this.
        train = getattr(linear, f"train_{method}")
        peer = train(_Columns(y[:, sample]), X, options="-s 1 -B 1", verbose=False)
        truth = y_test[:, sample]
        ours = f1_scores(truth, predicted[:, sample])["macro"]
        theirs = f1_scores(truth, np.asarray(peer.predict_values(X_test)) > 0)["macro"]
        print(f"{len(sample)} labels: {ours:.1f} against {theirs:.1f}")
        return ours - theirs

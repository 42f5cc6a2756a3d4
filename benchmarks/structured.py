"""The structured and Bayesian classifiers: accuracy on the dense sets, and cost on text."""

import time

from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.preprocessing import MultiLabelBinarizer

from sklearn_mtl import (
    HierarchicalBayesClassifier,
    HierarchicalSVC,
    OrthogonalTransferClassifier,
    STLClassifier,
)

from .common import data_folder
from .corpora import _vectorise, load, taxonomy

MODELS = {
    "svc": HierarchicalSVC,
    "orthogonal": OrthogonalTransferClassifier,
    "bayes": HierarchicalBayesClassifier,
}


def make(model, name):
    return MODELS[model](taxonomy(name), random_state=0)


class DenseAccuracy:
    """Micro-F1 on the test file, with alpha chosen on a fifth of the training rows."""

    params = (list(MODELS), ["clef", "diatoms"])
    param_names = ("model", "data")
    timeout = 300

    def setup(self, model, name):
        self.data = load(name)
        split = ShuffleSplit(1, test_size=0.2, random_state=0)
        self.search = GridSearchCV(make(model, name), {"alpha": [3, 10, 30]}, cv=split)

    def track_micro_f1(self, model, name):
        data = self.data
        return 100 * self.search.fit(data.X, data.y).score(data.X_test, data.y_test)


class TextCost:
    """A fit with the defaults: on tib_bk for the multi-label model, and otherwise on tib_ddc."""

    params = (list(MODELS),)
    param_names = ("model",)
    timeout = 1800

    def setup(self, model):
        if model == "bayes":
            (self.X, labels), _ = _vectorise(data_folder("tib_bk"), ("train",), ("test",))
            binarizer = MultiLabelBinarizer(sparse_output=True)
            self.y = binarizer.fit_transform(labels)
            self.model = make(model, "tib_bk").set_params(classes=binarizer.classes_)
        else:
            data = load("tib_ddc")
            self.X, self.y, self.model = data.X, data.y, make(model, "tib_ddc")
        self.flat = STLClassifier(random_state=0)
        for estimator in (self.model, self.flat):  # Compiles the kernels.
            clone(estimator).fit(self.X[:200, :200], self.y[:200])

    def seconds(self, estimator):
        start = time.process_time()
        estimator.fit(self.X, self.y)
        return time.process_time() - start

    def track_time_in_flat_fits(self, model):
        return self.seconds(self.model) / self.seconds(self.flat)

    def peakmem_fit(self, model):
        self.model.fit(self.X, self.y)

"""What docs/migrating.rst says of hiclass, against hiclass itself."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from sklearn_mtl import Hierarchy, STLClassifier, TopDownClassifier, metrics

hiclass = pytest.importorskip("hiclass")
their_metrics = pytest.importorskip("hiclass.metrics")

LEAVES = ["A/a/1", "A/a/2", "A/b/1", "A/b/2", "A/c", "B/a/1", "B/a/2", "B/d", "C"]
HIERARCHY = Hierarchy.from_paths(LEAVES, full_names=True)
EXACT = {"alpha": 1, "tol": 1e-8, "prune": 0, "random_state": 0}
LOCAL = OneVsRestClassifier(LogisticRegression(solver="liblinear", tol=1e-8))

rng = np.random.default_rng(0)
CODES = np.arange(180) % len(LEAVES)
X, X_TEST = 0.7 * rng.normal(size=(len(LEAVES), 12))[CODES] + rng.normal(size=(2, 180, 12))
y = np.array(LEAVES)[CODES]


def levels(labels):
    return np.array([[*label.split("/"), "", ""][:3] for label in labels])


def theirs(model, y=y):
    paths = model.fit(X, levels(y)).predict(X_TEST)
    return np.array(["/".join(filter(None, path)) for path in paths])


def ours(y=y, **options):
    model = TopDownClassifier(HIERARCHY, loss="log_loss", beam_width=1, **EXACT, **options)
    return model.fit(X, y).predict(X_TEST)


def test_per_parent_per_level_and_flat():
    assert_array_equal(ours(), theirs(hiclass.LocalClassifierPerParentNode(LOCAL)))
    assert_array_equal(ours(strategy="per_level"), theirs(hiclass.LocalClassifierPerLevel(LOCAL)))
    flat = STLClassifier(loss="squared_hinge", **EXACT).fit(X, y)
    assert_array_equal(flat.predict(X_TEST), theirs(hiclass.FlatClassifier(LinearSVC(tol=1e-8))))


@pytest.mark.parametrize("policy", hiclass.BinaryPolicy.IMPLEMENTED_POLICIES)
def test_every_policy_but_inclusive_is_the_same(policy):
    expected = theirs(hiclass.LocalClassifierPerNode(LOCAL, policy))
    is_same = np.array_equal(ours(strategy="per_node", policy=policy), expected)
    assert is_same == (policy != "inclusive")


def test_only_ours_stops_at_an_inner_node():
    stopping = np.where(y == "C", "A", y)
    assert "A" in ours(stopping)
    assert "A" not in theirs(hiclass.LocalClassifierPerParentNode(LOCAL), stopping)


@pytest.mark.filterwarnings("ignore:F-score is ill-defined")
@pytest.mark.parametrize("name", ["precision", "recall", "f1"])
@pytest.mark.parametrize(("their_average", "average"), [("micro", "micro"), ("macro", "samples")])
def test_metrics_are_equal_if_names_are_unique(name, their_average, average):
    def unique(labels):
        return [["/".join(p[: n + 1]) * bool(p[n]) for n in range(3)] for p in levels(labels)]

    predicted, peer = ours(), getattr(their_metrics, name)
    score = getattr(metrics, f"hierarchical_{name}_score")(y, predicted, HIERARCHY, average=average)
    assert score == pytest.approx(peer(unique(y), unique(predicted), average=their_average))
    assert score < peer(levels(y), levels(predicted), average=their_average)

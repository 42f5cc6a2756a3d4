"""`SelectiveClassifier` on models whose true precision is known, and its display."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import sklearn_mtl as mtl
from sklearn_mtl import Hierarchy, SelectiveClassifier
from sklearn_mtl.plot import PrecisionCoverageDisplay

from ..base.test_prediction import peak_memory
from ..checks import classifier_checks
from ..fitted_models import CLASSES, TREE, documents, make, texts

NOTHING = "Nothing will be accepted"
X, Y = documents(300, 0), CLASSES[np.arange(300) % 6]


class Echo(ClassifierMixin, BaseEstimator):
    """Its probabilities are the first columns of X."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)[:, : len(self.classes_)]


def echo(classes, **options):
    return SelectiveClassifier(FrozenEstimator(Echo().fit(None, list(classes))), **options)


def binary(sure):
    return np.c_[1 - sure, sure, np.arange(len(sure))]


@pytest.mark.filterwarnings(f"ignore:{NOTHING}")
@pytest.mark.parametrize("power", [1, 2])
def test_the_promise_holds_and_keeps_its_power(power):
    """Confidences are uniform from a half to 1, and too high if the power is 2."""
    rng, model, thresholds = np.random.default_rng(0), echo([0, 1], precision=0.9), []
    for _ in range(150):
        sure = rng.uniform(0.5, 1, 1000)
        thresholds.append(model.fit(binary(sure), 1 * (rng.random(1000) < sure**power)).threshold_)
    t = np.minimum(thresholds, 1)
    precision = sum(t**i for i in range(power + 1)) / (power + 1)
    assert np.mean(precision >= 0.9) >= 0.9
    # In hindsight they are 0.2 and 0.103, of which a margin for chance must cost a part.
    assert np.mean(1 - t) > {1: 0.13, 2: 0.03}[power]


@pytest.mark.filterwarnings(f"ignore:{NOTHING}")
def test_a_model_just_under_the_precision_seldom_passes():
    rng, model = np.random.default_rng(0), echo([0, 1], precision=0.9)
    rows = binary(rng.uniform(0.9, 1, 400))
    passes = [model.fit(rows, 1 * (rng.random(400) < 0.895)).coverage_ > 0 for _ in range(200)]
    assert np.mean(passes) <= 0.1


@pytest.mark.parametrize("lowest", [0.6, 0.99])
def test_it_needs_as_many_rows_as_it_says(lowest):
    rows, y = binary(np.linspace(lowest, 1, 45)), np.ones(45, int)
    assert echo([0, 1]).fit(rows, y).coverage_ == 1
    for few, weights in [
        (rows[:44], None),
        (rows[:44], [100] * 44),
        (rows[:44].repeat(9, 0), None),
    ]:
        with pytest.warns(UserWarning, match="at least 45 distinct .* there are 44"):
            model = echo([0, 1]).fit(few, np.ones(len(few), int), weights)
        assert not model.decide(rows).accepted.any()


def test_no_threshold_splits_a_tie():
    rows = binary(np.repeat([0.99, 0.8], 200))
    model = echo([0, 1]).fit(rows, 1 * (np.arange(400) < 300))
    assert (model.threshold_, model.coverage_, model.precision_) == (0.99, 0.5, 1)


def test_a_weight_is_a_repeated_row():
    rng = np.random.default_rng(0)
    rows, weights = binary(rng.uniform(0.5, 1, 900)), rng.integers(0, 4, 900)
    y = 1 * (rng.random(900) < rows[:, 1])
    weighted = echo([0, 1], precision=0.8).fit(rows, y, weights)
    repeated = clone(weighted).fit(rows.repeat(weights, 0), y.repeat(weights))
    assert 0 < weighted.coverage_ == pytest.approx(repeated.coverage_)
    assert weighted.threshold_ == repeated.threshold_


def test_uneven_weights_are_less_evidence():
    rows, y = binary(np.linspace(0.9, 1, 60)), np.ones(60, int)
    assert echo([0, 1]).fit(rows, y, np.full(60, 0.1)).coverage_ == 1
    with pytest.warns(UserWarning, match="there are 31"):
        echo([0, 1]).fit(rows, y, np.tile([0.5, 0.01], 30))


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
def test_a_model_is_not_tested_on_copies_of_its_rows(cv):
    rng = np.random.default_rng(0)
    rows, y = rng.random((200, 3)).repeat(6, 0), rng.integers(2, size=200).repeat(6)
    with pytest.warns(UserWarning, match=NOTHING):
        SelectiveClassifier(KNeighborsClassifier(1), cv=cv, random_state=0).fit(rows, y)


def test_unseen_labels_are_errors():
    with pytest.warns(UserWarning, match="too often wrong"):
        echo([0, 1]).fit(binary(np.linspace(0.6, 1, 200)), np.tile([1, 7], 100))


@pytest.mark.parametrize("top", [[], ["rA", "rB"], ["sr", "rA", "rB"], ["rA", "rB", "Db", "Dc"]])
def test_back_off_gives_the_deepest_safe_ancestor(top):
    hierarchy = Hierarchy.from_edges(map(tuple, ["AC", "Ca", "Cb", "Ac", "Bd", "Be", *top]))
    rng, classes = np.random.default_rng(0), np.array(list("abcde"))
    rows = rng.dirichlet(np.full(5, 0.3), 1500)
    y = classes[(rows.cumsum(axis=1) > rng.random((1500, 1))).argmax(axis=1)]
    model = echo(classes, precision=0.9, back_off=True, hierarchy=hierarchy).fit(rows, y)
    decided = model.decide(rows)
    under = {"C": "ab", "A": "abc", "B": "de"} | ({"D": "bc"} if "Db" in top else {})
    under = {label: label for label in "abcde"} | under
    depths = dict.fromkeys("ABD", 0) | dict.fromkeys("abcde", 2) | {"C": 1}
    for row, label, accepted, probability in zip(rows, *decided.values(), strict=True):
        best = classes[row.argmax()]
        mass = {
            n: row[np.isin(classes, list(own))].sum() for n, own in under.items() if best in own
        }
        safe = [node for node in mass if mass[node] >= model.threshold_ - 1e-12]
        assert accepted == bool(safe)
        assert label in (safe or [best])
        assert depths[label] == max(depths[node] for node in safe or [best])
        assert probability == pytest.approx(mass[label])
    is_right = np.array([true in under[code] for true, code in zip(y, decided.labels, strict=True)])
    assert 0.9 < model.precision_ == pytest.approx(is_right[decided.accepted].mean())
    assert model.coverage_ == pytest.approx(decided.accepted.mean())
    assert {len(under[code]) for code in decided.labels[decided.accepted]} == {1, 2, 3}


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "kind", [mtl.TaxonomyClassifier, mtl.HierarchicalSVC, mtl.TaxonomyFlattener]
)
def test_pipelines_of_texts_back_off_and_are_stored(kind, frozen, tmp_path):
    inner = make_pipeline(mtl.NgramVectorizer(), make(kind))
    if frozen:
        inner = FrozenEstimator(inner.fit(texts(documents(36, 5)), Y[:36]))
    model = SelectiveClassifier(inner, precision=0.9, back_off=True, cv=2, random_state=0)
    new = texts(documents(300, 9))
    decided = model.fit(texts(X), Y, np.arange(300) % 2 + 1).decide(new)
    is_right = TREE.ancestors(TREE.index(Y))[np.arange(300), TREE.index(decided.labels)]
    assert decided.accepted.mean() > 0.7
    assert is_right[decided.accepted].mean() > 0.9
    assert 0.8 < decided.probabilities.mean() <= 1
    mtl.save(model, tmp_path / "model")
    for copy in mtl.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        for name, values in copy.decide(new).items():
            assert_array_equal(values, decided[name])


def test_groups_and_routed_weights():
    weights, groups = np.arange(300) % 2 + 1, np.arange(300) // 30
    plain = SelectiveClassifier(make(mtl.STLClassifier), cv=GroupKFold(2), precision=0.8)
    plain.fit(X, Y, weights, groups=groups)
    with config_context(enable_metadata_routing=True):
        routed = clone(plain)
        routed.estimator.set_fit_request(sample_weight=True)
        assert routed.fit(X, Y, weights, groups=groups).threshold_ == plain.threshold_ < 1


def test_memory_does_not_grow_with_rows_times_classes():
    n_classes, n_rows = 1000, 20_000
    inner = mtl.STLClassifier().fit(sp.eye_array(n_classes, format="csr"), np.arange(n_classes))
    y = np.arange(n_rows) % n_classes
    rows = sp.csr_array((np.linspace(1, 2, n_rows), (np.arange(n_rows), y)))
    model = SelectiveClassifier(FrozenEstimator(inner)).fit(rows[:100], y[:100])
    with config_context(working_memory=1):
        assert peak_memory(lambda: model.fit(rows, y).decide(rows)) < n_rows * n_classes


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (SelectiveClassifier(precision=1), Y, "precision must be under 1"),
        (SelectiveClassifier(back_off=True), Y, "needs a hierarchy"),
        (SelectiveClassifier(mtl.TopDownClassifier(), back_off=True), Y, "needs a hierarchy"),
        (SelectiveClassifier(), np.ones((300, 2)), "one label a row"),
        (echo([0, 1]), Y, "labels like"),
    ],
)
def test_bad_input(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@classifier_checks([SelectiveClassifier(cv=2)])
@pytest.mark.filterwarnings(f"ignore:{NOTHING}")
def test_check(estimator, check):
    check(estimator)


def test_display():
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    models, rows = {"_$a$": Echo().fit(None, [0, 1])}, binary(np.array([0.7, 0.9, 0.7, 0.4]))
    shown = PrecisionCoverageDisplay.from_estimators(models, rows, [1, 1, 0, 0], target=0.8, ax=ax)
    assert_allclose(shown.lines_[0].get_xydata(), [[0.25, 1], [0.75, 2 / 3], [1, 0.75]])
    assert ax.get_legend().get_texts()[0].get_text() == "_$a$ (25% of rows at 80%)"

"""The units of X and of the weights: they must not stop a solver early, or spoil a default."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.preprocessing import normalize

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    STLClassifier,
    TaxonomyClassifier,
    TopDownClassifier,
)
from sklearn_mtl.datasets import (
    load_hierarchy,
    load_lshtc_files,
    load_text_corpus,
    make_transfer_corpora,
)

from .fitted_models import documents, make
from .test_common import CLASSIFIERS

pytestmark = pytest.mark.filterwarnings("ignore:.*fits as STL")

UNIT_FREE = AdaptiveTransferClassifier, TaxonomyClassifier, TopDownClassifier
DATA = make_transfer_corpora(400, n_classes=40, n_external_samples=300, random_state=0)
WEIGH = TfidfTransformer(sublinear_tf=True).fit(DATA.X_external).transform
X, X_TEST, X_EXTERNAL = map(WEIGH, (DATA.X_train, DATA.X_test, DATA.X_external))
BALANCED = np.arange(X.shape[0]) % 40


@pytest.mark.parametrize("loss", ["log_loss", "hinge", "squared_hinge", "squared_error"])
@pytest.mark.parametrize("scale", [0.1, 0.01, 0.001])
def test_small_features_are_not_drowned_by_the_intercept(loss, scale):
    # Classes of one size have nearly equal intercepts, so the least error in them decides.
    options = {"loss": loss, "alpha": 0.01 if loss == "log_loss" else 1, "random_state": 0}
    model = STLClassifier(**options).fit(scale * X, BALANCED)
    exact = STLClassifier(**options, tol=1e-11).fit(scale * X, BALANCED)
    assert model.dual_gap_ <= model.tol
    assert np.mean(model.predict(scale * X) == exact.predict(scale * X)) > 0.97


def fitted(kind, X, y, convert=lambda X: X, **more):
    if kind is not TopDownClassifier:
        more["external"] = Corpus(convert(X_EXTERNAL), DATA.y_external)
    return kind(random_state=0).fit(convert(X), y, **more)


@pytest.mark.parametrize("kind", UNIT_FREE)
def test_defaults_do_not_depend_on_units(kind):
    def accuracy(convert=lambda X: X, **more):
        return fitted(kind, X, DATA.y_train, convert, **more).score(convert(X_TEST), DATA.y_test)

    least = accuracy() - 0.02
    assert least > 0.3
    assert accuracy(lambda X: 0.01 * X) > least
    assert accuracy(lambda X: 100 * X) > least
    assert accuracy(lambda X: normalize(X, "l1")) > least
    assert accuracy(sample_weight=1 / X.shape[0]) > least


def small(seed, kind, **params):
    """Return a classifier with whichever of the parameters it has, rows, labels and new rows."""
    model = make(kind)
    model.set_params(**{key: params[key] for key in params if key in model.get_params()})
    labels = np.array(["cat", "dog", "elm", "fir", "oak", "pig"])[np.arange(36) % 6]
    if "hierarchy" not in model.get_params():
        labels = np.arange(36) % 6
    return model, documents(36, seed), labels, documents(60, seed + 1)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0.01, 0.1, 100.0]))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_at_any_scale_the_default_tol_predicts_as_a_tight_one(kind, seed, scale):
    # A stronger joint penalty would leave no weight, and every class tied.
    model, X, y, X_new = small(seed, kind, coupling=scale / 10)
    # Wrappers, and the classifier without a tol, have defaults that follow the units.
    if "tol" in model.get_params():
        expected = (
            small(seed, kind, coupling=scale / 10, tol=1e-8, max_iter=200)[0]
            .fit(scale * X, y)
            .predict(scale * X_new)
        )
    elif kind is TaxonomyClassifier or "method" in model.get_params():
        expected = make(kind).fit(X, y).predict(X_new)
    else:
        inner = STLClassifier(tol=1e-8, random_state=0)
        expected = make(kind, estimator=inner).fit(scale * X, y).predict(scale * X_new)
    assert np.mean(model.fit(scale * X, y).predict(scale * X_new) == expected) >= 0.95


@pytest.mark.parametrize("kind", CLASSIFIERS)
@settings(max_examples=2, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_weight_is_a_repeated_row(kind, seed):
    # A search's folds would fall differently, so it gets one candidate.
    exact = {"tol": 1e-6, "max_iter": 200, "prune": 0, "alphas": [0.1], "alpha_stars": [0.1]}
    (weighted, X, y, X_new), repeated = small(seed, kind, **exact), small(seed, kind, **exact)[0]
    counts = np.random.default_rng(seed).integers(1, 4, len(y))
    rows = np.arange(len(y)).repeat(counts)
    weighted.fit(X, y, sample_weight=counts), repeated.fit(X[rows], y[rows])
    assert np.mean(weighted.predict(X_new) == repeated.predict(X_new)) >= 0.95
    if "tol" in weighted.get_params() or kind is TaxonomyClassifier:
        scores = weighted.decision_function(X_new)
        assert_allclose(repeated.decision_function(X_new), scores, atol=0.02 * scores.std())


def test_real_phrases_in_small_units(data_folder):
    folder = data_folder / "hwu64_clinc150"
    (texts, y), (new, y_new), (external, y_external) = (
        load_text_corpus(folder / f"{name}.jsonl.gz")
        for name in ("train_10shot", "test", "external")
    )
    own, both = (TfidfVectorizer(sublinear_tf=True).fit(t) for t in (texts, texts + external))
    model = STLClassifier(random_state=0).fit(0.01 * own.transform(texts), y)
    assert model.score(0.01 * own.transform(new), y_new) > 0.61
    X, X_new, X_external = (0.01 * both.transform(part) for part in (texts, new, external))
    model = AdaptiveTransferClassifier(random_state=0)
    assert model.fit(X, y, external=Corpus(X_external, y_external)).score(X_new, y_new) > 0.71


def test_top_down_on_abstracts_in_other_units(data_folder):
    folder = data_folder / "tib_ddc_bk"
    (texts, y), (new, y_new) = (
        load_text_corpus(folder / f"{n}.jsonl.gz") for n in ("train", "test")
    )
    vectorizer = TfidfVectorizer(sublinear_tf=True, norm="l1").fit(texts)
    model = TopDownClassifier(load_hierarchy(folder / "hierarchy.tsv"), random_state=0)
    model.fit(vectorizer.transform(texts), y, sample_weight=1 / len(y))
    assert model.score(vectorizer.transform(new), y_new) > 0.37


@pytest.mark.parametrize(
    ("kind", "accuracy", "macro_f1"),
    # Three points under LinearSVC; omikuji; a cosine centroid, and a point more.
    [(STLClassifier, 33.8, 18.9), (TopDownClassifier, 28.0, 0), (TaxonomyClassifier, 40.4, 25.5)],
)
def test_defaults_on_dmoz(data_folder, kind, accuracy, macro_f1):
    paths = [data_folder / "dmoz" / f"{name}.txt.gz" for name in ("train", "test")]
    X, y, X_new, y_new = load_lshtc_files(paths, document_id=True)
    weigh, model = TfidfTransformer(sublinear_tf=True).fit(X).transform, kind(random_state=0)
    if kind is not STLClassifier:
        model.hierarchy = load_hierarchy(data_folder / "dmoz" / "cat_hier.txt", layout="paths")
    predicted = model.fit(weigh(X), y).predict(weigh(X_new))
    assert 100 * np.mean(predicted == np.ravel(y_new)) > accuracy
    assert 100 * f1_score(np.ravel(y_new), predicted, average="macro") > macro_f1

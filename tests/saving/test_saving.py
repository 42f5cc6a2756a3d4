"""Models come back from `save`, pickle and joblib as they went in."""

import copy
import io
import mmap
import pickle
import re
from functools import cache

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_array_equal
from sklearn import metrics, model_selection
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.callback import ScoringMonitor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import (
    SelectFromModel,
    SelectKBest,
    SelectPercentile,
    VarianceThreshold,
    chi2,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    MultiLabelBinarizer,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import LinearSVC

import sklearn_mtl
from sklearn_mtl import (
    Corpus,
    MTLNeighborhoodClassifier,
    STLClassifier,
    STLClassifierCV,
    TransferPipeline,
    load,
    save,
)
from sklearn_mtl.metrics import hierarchical_scorers, thesis_scorers
from sklearn_mtl.model_selection import RareClassKFold

from ..fitted_models import (
    CLASSES,
    INDICATOR,
    RECIPES,
    X_EXTERNAL,
    X_TEST,
    Y_EXTERNAL,
    Recipe,
    X,
    Y,
    assert_outputs,
    documents,
    outputs,
    texts,
)

TEXTS = texts(X)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mtl"


@pytest.fixture
def reloaded(path):
    def reloaded(model, **options):
        save(model, path, **options)
        return load(path)

    return reloaded


@cache
def fitted(name):
    model = RECIPES[name].fit()
    return model, outputs(model, RECIPES[name].X_test)


def stl(**params):
    return STLClassifier(**{"random_state": 0} | params)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


# The package's estimators


def test_every_public_estimator_has_a_recipe():
    public = {name for name in sklearn_mtl.__all__ if hasattr(getattr(sklearn_mtl, name), "fit")}
    assert public <= RECIPES.keys()


@pytest.mark.parametrize("name", RECIPES)
def test_loaded_model_predicts_pickles_and_refits(name, reloaded):
    (model, expected), recipe = fitted(name), RECIPES[name]
    loaded = reloaded(model)
    assert repr(loaded) == repr(model)
    assert vars(loaded).keys() == vars(model).keys()
    assert_outputs(loaded, recipe.X_test, expected)
    assert_outputs(pickle.loads(pickle.dumps(loaded)), recipe.X_test, expected)
    assert_outputs(recipe.fit(clone(loaded)), recipe.X_test, expected)
    # With warm_start, a second fit goes on from the first.
    expected = outputs(recipe.fit(copy.deepcopy(model)), recipe.X_test)
    assert_outputs(recipe.fit(loaded), recipe.X_test, expected)


@pytest.mark.parametrize("name", RECIPES)
def test_pickle_and_joblib(name, path):
    (model, expected), X_test = fitted(name), RECIPES[name].X_test
    joblib.dump(model, path)
    for loaded in pickle.loads(pickle.dumps(model)), joblib.load(path), joblib.load(path, "r"):
        assert_outputs(loaded, X_test, expected)
    save(loaded, path.with_suffix(".other"))
    assert_outputs(load(path.with_suffix(".other"), mmap=False), X_test, expected)


@pytest.mark.parametrize("name", RECIPES)
def test_models_keep_no_rows_that_they_do_not_need(name):
    """Nothing is as long as X or the corpus, or has as many values, but for rows that vote."""
    model, lengths = fitted(name)[0], set()

    class Spy(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray) or sp.issparse(value):
                lengths.update(value.shape)
            elif isinstance(value, list):
                lengths.add(len(value))

    Spy(io.BytesIO()).dump(model.without_corpus() if hasattr(model, "external") else model)
    votes = isinstance(model, sklearn_mtl.TanimotoNeighbors | sklearn_mtl.TaxonomyClassifier)
    assert (len(Y) in lengths) == (votes or name == "TextClassifier")
    assert not lengths & {len(Y_EXTERNAL), len(Y) + len(Y_EXTERNAL), X_EXTERNAL.nnz}


@pytest.mark.parametrize("name", ["STLClassifier", "sparse weights", "TopDownClassifier"])
def test_weights_are_mapped_unless_told_not_to(name, path):
    def arrays(coef):
        return [coef.data, coef.indices, coef.indptr] if sp.issparse(coef) else [coef]

    save(fitted(name)[0], path)
    assert all(map(is_mapped, arrays(load(path).coef_)))
    assert not any(map(is_mapped, arrays(load(path, mmap=False).coef_)))


def test_changing_a_loaded_model_leaves_its_file_alone(reloaded, path):
    model, expected = fitted("STLClassifier")
    loaded = reloaded(model)
    loaded.coef_[:] = 0
    assert_outputs(load(path), X_TEST, expected)


# Labels and parameters


def objects(*labels):
    return np.fromiter(labels, object)


@pytest.mark.parametrize(
    "labels",
    [
        objects("a", "a\0", "\0", "猫", "🐈", "\udcff"),
        objects(*[(number, "x") for number in range(3)]),
        objects(1, 2, 2**70),
        np.array(["क", "ب", "a\0b"]),
        np.array([b"a", b"\xff"]),
        np.array(["a", "a\0b"], np.dtypes.StringDType()),
        np.array([-1, 0, 1], np.int8),
        np.array([False, True]),
        np.array([1.0, 2.0]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: labels.dtype.str,
)
def test_labels(labels, reloaded):
    model = stl().fit(X, np.arange(len(Y)) % len(labels))
    model.classes_, model.class_weight = labels, dict.fromkeys(labels, 2.0)
    loaded = reloaded(model)
    assert_outputs(loaded, X_TEST, outputs(model, X_TEST))
    assert loaded.class_weight == model.class_weight


@pytest.mark.parametrize(
    "container", [np.array, pd.DataFrame, pl.DataFrame, sp.csr_matrix, sp.coo_array, sp.lil_matrix]
)
def test_indicator_formats(container, reloaded):
    model = stl().fit(X, container(INDICATOR.astype(np.int8)))
    loaded = reloaded(model)
    assert type(loaded.predict(X_TEST)) is type(model.predict(X_TEST))
    assert_outputs(loaded, X_TEST, outputs(model, X_TEST))


@pytest.mark.parametrize("library", [pd, pl])
def test_feature_names(library, reloaded):
    table = library.DataFrame({f"w{j}": column for j, column in enumerate(X.toarray().T)})
    loaded = reloaded(stl().fit(table, library.Series(Y)))
    assert loaded.score(table, Y) > 0.9
    with pytest.raises(ValueError, match="feature names should match"):
        loaded.predict(table[list(table.columns)[::-1]])


def test_random_state_goes_on_where_it_was(reloaded):
    model = stl(random_state=np.random.RandomState(0), class_weight={"cat": 3}).fit(X, Y)
    model.random_state.normal()  # This leaves a spare value in the state.
    loaded = reloaded(model)
    assert_array_equal(loaded.random_state.normal(size=3), model.random_state.normal(size=3))
    assert_outputs(loaded.fit(X, Y), X_TEST, outputs(model.fit(X, Y), X_TEST))


@pytest.mark.parametrize(
    "cv",
    [
        RareClassKFold(2, shuffle=True, random_state=1),
        model_selection.StratifiedKFold(2),
        model_selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        model_selection.StratifiedShuffleSplit(2, test_size=0.5, random_state=0),
        model_selection.PredefinedSplit(np.arange(36) // 18),
        [(np.arange(18), np.arange(18, 36))],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_splitters(cv, reloaded):
    model = STLClassifierCV(alphas=range(1, 3), cv=cv, scoring="f1_macro", random_state=0).fit(X, Y)
    assert_array_equal(reloaded(model).fit(X, Y).scores_, model.scores_)


# scikit-learn around them


def on_texts(*steps):
    return Recipe(make_pipeline(*steps, stl()), TEXTS, Y, texts(X_TEST))


def on_dense(*steps):
    return Recipe(make_pipeline(*steps), X.toarray(), Y, X_TEST.toarray())


def companions():
    table = pd.DataFrame({"text": TEXTS, "kind": Y, "rank": Y, "size": np.arange(36.0), "rest": 1})
    columns = make_column_transformer(
        (TfidfVectorizer(), "text"),
        (OneHotEncoder(), table.columns[1:2]),
        (OrdinalEncoder(), slice(2, 3)),
        (StandardScaler(), make_column_selector(dtype_include=float)),
        remainder="passthrough",
    )
    constant = np.column_stack([INDICATOR, np.zeros(36, int), np.ones(36, int)])
    gaps, na = np.where(INDICATOR, np.nan, 1), pd.DataFrame({"kind": ["a", None]}, dtype="string")
    numbers = make_column_selector(dtype_include=np.number)
    counts = [dict.fromkeys(text.split(), 1) for text in TEXTS]
    tree, grid = RECIPES["TopDownClassifier"].estimator.hierarchy, {"alpha": np.logspace(-1, 0, 2)}
    scoring = thesis_scorers() | hierarchical_scorers(tree) | {"loss": "neg_log_loss"}
    return {
        "tfidf": on_texts(TfidfVectorizer(ngram_range=(1, 2), stop_words=["w1"], min_df=2)),
        "counts": on_texts(CountVectorizer(vocabulary={"w1", "w7"}), MaxAbsScaler()),
        "hashing": on_texts(HashingVectorizer(n_features=64, dtype=np.float32), Normalizer()),
        "union": on_texts(make_union(TfidfVectorizer(), CountVectorizer(analyzer="char"))),
        "selection": on_texts(CountVectorizer(), SelectKBest(chi2, k=20), Binarizer()),
        "columns": Recipe(make_pipeline(columns, stl()), table, Y, table),
        "dicts": Recipe(make_union(DictVectorizer(), FeatureHasher(8)), counts, Y, counts),
        "scalers": on_dense(SimpleImputer(), RobustScaler(), MinMaxScaler(), PCA(5), LinearSVC()),
        "tables out": on_dense(StandardScaler().set_output(transform="pandas"), RidgeClassifier()),
        "function": on_dense(FunctionTransformer(np.log1p), VarianceThreshold(), ComplementNB()),
        "from model": on_dense(
            SelectFromModel(MultinomialNB(), importance_getter="feature_count_")
        ),
        "svd": on_dense(SelectPercentile(percentile=50), TruncatedSVD(), LogisticRegression()),
        "one-vs-rest": Recipe(OneVsRestClassifier(stl())),
        "constant columns": Recipe(OneVsRestClassifier(stl()), y=constant),
        "indicator": Recipe(SimpleImputer(add_indicator=True), gaps, Y, gaps),
        "nullable": Recipe(SimpleImputer(missing_values=pd.NA, strategy="constant"), na, Y, na),
        "numbers": Recipe(make_column_transformer((MaxAbsScaler(), numbers)), table, Y, table),
        "grid": Recipe(GridSearchCV(stl(), [grid, {"class_weight": [None, {"cat": 2}]}], cv=2)),
        "scorers": Recipe(GridSearchCV(stl(), grid, scoring=scoring, refit="lca_f1", cv=2)),
        "sampled": Recipe(RandomizedSearchCV(stl(), grid, n_iter=2, cv=2, scoring="accuracy")),
    } | {
        method: Recipe(CalibratedClassifierCV(stl(), method=method, cv=2))
        for method in ("sigmoid", "isotonic", "temperature")
    }


COMPANIONS = companions()


@pytest.mark.filterwarnings("ignore:Label .* is present in all training examples")
@pytest.mark.parametrize("name", COMPANIONS)
def test_companions(name, reloaded):
    recipe = COMPANIONS[name]
    model = recipe.fit()
    loaded = reloaded(model)
    assert_outputs(loaded, recipe.X_test, outputs(model, recipe.X_test))
    if hasattr(model, "cv_results_"):
        assert pd.DataFrame(loaded.cv_results_).equals(pd.DataFrame(model.cv_results_))
        assert loaded.score(X, Y) == model.score(X, Y)
    assert outputs(recipe.fit(loaded), recipe.X_test).keys() == outputs(model, recipe.X_test).keys()


def test_every_scorer_of_classification(reloaded):
    named = {name: metrics.get_scorer(name) for name in metrics.get_scorer_names()}
    scorers = {
        name: scorer
        for name, scorer in named.items()
        if not re.search("cluster|regression", scorer._score_func.__module__)
    }
    assert len(scorers) > 30
    for name, scorer in reloaded(scorers).items():
        assert scorer._score_func is scorers[name]._score_func


def test_several_things_in_one_file(reloaded):
    binarizer = MultiLabelBinarizer().fit([CLASSES])
    model, expected = fitted("STLClassifier")
    loaded = reloaded({"labels": binarizer, "model": FrozenEstimator(model)})
    assert loaded["labels"].transform([["dog"]]).tolist() == [[0, 1, 0, 0, 0, 0]]
    assert_outputs(loaded["model"], X_TEST, expected)


def test_metadata_requests(reloaded):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(stl().set_fit_request(sample_weight="importance"))
        loaded = reloaded(model).fit(X, Y, importance=Y != "cat")
    assert "cat" not in loaded.predict(X)


def test_callbacks_stay_behind(reloaded):
    model = stl().set_callbacks(ScoringMonitor(scoring_train="accuracy"))
    assert not hasattr(reloaded(model), "_skl_callbacks")


def test_a_cache_comes_back_as_its_folder(reloaded, tmp_path):
    model = make_pipeline(TfidfVectorizer(), stl(), memory=joblib.Memory(tmp_path, verbose=0))
    assert reloaded(model.fit(TEXTS, Y)).memory == str(tmp_path)


def test_another_scikit_learn_warns(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.0")
        save(TfidfVectorizer().fit(TEXTS), path)
    with pytest.warns(InconsistentVersionWarning):
        assert load(path).transform(["w1"]).nnz == 1


class STLSubclass(STLClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            make_pipeline(TfidfVectorizer(tokenizer=lambda text: text.split()), stl()),
            r"model\.steps\[0\]\[1\]\.tokenizer: it is code, <lambda>",
        ),
        (GridSearchCV(stl(), {"loss": [print]}), r"model\.param_grid\['loss'\]\[0\]: it is code"),
        (STLSubclass(), "model: it is of type STLSubclass"),
        (type("STLClassifier", (BaseEstimator,), {})(), "model: it is of type STLClassifier"),
        (
            stl(random_state=np.random.default_rng(0)),
            r"model\.random_state: it is of type Generator",
        ),
        ({"rows": np.zeros(2, "i4,f4")}, r"model\['rows'\]: it has the dtype"),
    ],
)
def test_what_cannot_be_saved_is_named_before_anything_is_written(model, message, path):
    with pytest.raises(TypeError, match=message):
        save(model, path)
    assert not list(path.parent.iterdir())


# The external corpus


def transfer(external, *steps):
    steps = [*(steps or [TfidfVectorizer()]), MTLNeighborhoodClassifier(random_state=0)]
    return TransferPipeline(make_pipeline(*steps).steps, external=external)


@pytest.fixture(params=["save", "pickle", "joblib"])
def stripped(request, path):
    def stripped(model):
        if request.param == "save":
            save(model, path, keep_corpus=False)
            return load(path)
        library = pickle if request.param == "pickle" else joblib
        with path.open("wb") as file:
            library.dump(model.without_corpus(), file)
        return joblib.load(path)

    return stripped


def test_pipeline_without_its_corpus(stripped, path):
    corpus = Corpus(texts(documents(600, 3)), np.arange(600) % 6)
    model = transfer(corpus).fit(TEXTS, Y)
    expected, loaded = outputs(model, TEXTS), stripped(model)
    assert model.external is corpus
    assert max(corpus.X, key=len).encode() not in path.read_bytes()
    for refused in loaded, clone(loaded), loaded[:1], make_pipeline(loaded):
        with pytest.raises(ValueError, match=r"Corpus\(600 documents\) was left out"):
            refused.fit(TEXTS[:12], Y[:12])
    assert_outputs(loaded, TEXTS, expected)
    assert_outputs(clone(loaded).fit(TEXTS, Y, external=corpus), TEXTS, expected)
    assert_outputs(loaded.set_params(external=corpus).fit(TEXTS, Y), TEXTS, expected)


def test_nested_pipelines_leave_the_corpus_out_too(stripped, path):
    corpus = Corpus(["w1 top secret", "w7"], [1, 2])
    inner = TransferPipeline([("tfidf", TfidfVectorizer())], external=corpus)
    loaded = stripped(transfer(corpus, inner).fit(TEXTS, Y))
    assert b"top secret" not in path.read_bytes()
    assert "secret" in loaded.fit(TEXTS, Y, external=corpus)[0][0].vocabulary_


def test_a_pipeline_that_had_no_corpus_still_fits(stripped):
    loaded = stripped(TransferPipeline([("tfidf", TfidfVectorizer()), ("clf", stl())]))
    assert loaded.fit(TEXTS, Y).score(TEXTS, Y) > 0.9


def test_a_search_holds_its_corpus_once_or_not_at_all(reloaded, path):
    corpus = Corpus(["w1 top secret", "w7"], [1, 2])
    search = GridSearchCV(transfer(corpus), {"external": [corpus]}, cv=2).fit(TEXTS, Y)
    loaded = reloaded(search)
    assert loaded.best_estimator_.external is loaded.estimator.external
    assert path.read_bytes().count(b"top secret") == 1
    loaded = reloaded(search, keep_corpus=False)
    assert b"top secret" not in path.read_bytes()
    with pytest.raises(ValueError, match="was left out"):
        loaded.fit(TEXTS, Y)


@pytest.mark.parametrize("library", [pd, pl])
def test_corpus_in_series(library, reloaded):
    model = transfer(Corpus(library.Series(texts(X_EXTERNAL)), library.Series(Y_EXTERNAL)))
    loaded, series = reloaded(model), library.Series(TEXTS)
    assert_outputs(loaded.fit(series, Y), TEXTS, outputs(model.fit(series, Y), TEXTS))


def test_corpus_in_a_table(reloaded):
    def table(X):
        return pd.DataFrame({"text": texts(X), "length": np.diff(X.indptr) / 10})

    columns = make_column_transformer((TfidfVectorizer(), "text"), remainder="passthrough")
    model = transfer(Corpus(table(X_EXTERNAL), pd.Series(Y_EXTERNAL, dtype="category")), columns)
    expected = outputs(model.fit(table(X), Y), table(X))
    assert_outputs(reloaded(model).fit(table(X), Y), table(X), expected)

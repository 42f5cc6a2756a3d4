"""`TextClassifier` as its users call it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.preprocessing import MultiLabelBinarizer

from sklearn_mtl import Corpus, TextClassifier, load, save

from .trades import HIERARCHY, NAMES, Letters, titles

(X, Y), (X_NEW, Y_NEW) = titles(6), titles(10, seed=1)


@pytest.fixture(scope="module")
def model():
    return TextClassifier(HIERARCHY, random_state=0).fit(X, Y)


@pytest.mark.parametrize(
    "container",
    [tuple, np.array, pd.Series, pl.Series, pd.DataFrame, lambda x: pl.DataFrame({"text": x})],
)
def test_texts_in_any_container(model, container):
    same = TextClassifier(HIERARCHY, random_state=0).fit(container(X), pd.Series(Y))
    assert_array_equal(same.predict_proba(container(X_NEW)), model.predict_proba(X_NEW))
    assert same.score(X_NEW, Y_NEW) > 0.95


def test_all_methods_rank_alike(model):
    chances, (labels, best) = model.predict_proba(X_NEW), model.predict_top_k(X_NEW, 2)
    assert_array_equal(labels[:, 0], model.predict(X_NEW))
    assert_array_equal(labels, model.classes_[np.argsort(-chances, axis=1)[:, :2]])
    assert_allclose(np.exp(best[:, 0]), chances.max(axis=1), rtol=1e-5)


def test_typos_are_understood(model):
    assert model.predict(["plumbr", "dentsit", "sausagess"]).tolist() == ["21", "31", "12"]


def test_missing_empty_and_huge_texts(model):
    chances = model.predict_proba([None, float("nan"), "", "  ", "cakes and bread " * 70_000])
    assert_allclose(chances[:4], chances[[0] * 4])
    assert chances[0].max() < 0.5
    assert model.classes_[chances[4].argmax()] == "11"
    with_gaps = TextClassifier(random_state=0).fit([*X, None, ""], [*Y, "11", "12"])
    assert with_gaps.score(X_NEW, Y_NEW) > 0.95


@pytest.mark.parametrize(
    ("texts", "new"),
    [
        (["面包师傅烤面包", "牙科医生看牙齿"], ["烤面包的人", "牙齿"]),
        (["ช่างทำขนมปัง", "หมอฟันรักษาฟัน"], ["ขนมปัง", "หมอฟัน"]),
        (["Пекарь", "Зубной врач"], ["пекари", "ЗУБНЫЕ"]),
        (["🍞 🥐", "🦷 🪥"], ["🥐", "🦷"]),
    ],
)
def test_any_script(texts, new):
    assert TextClassifier().fit(texts, [0, 1]).predict(new).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "texts", "error", "message"),
    [
        ({}, ["bread", 7], TypeError, "row 1 is of type int"),
        ({}, "bread", ValueError, "single str"),
        ({}, ["", None], ValueError, "no terms"),
        ({}, ["bread", "meat", "pipes"], ValueError, "inconsistent numbers"),
        ({"label_names": ["baker"]}, X[:2], TypeError, "label_names must map"),
        ({"label_names": {"11": 5}}, X[:2], TypeError, r"label_names\['11'\]"),
        ({"hierarchy": HIERARCHY, "label_names": {"9": "x"}}, X[:2], ValueError, "not in the hier"),
        ({"external": ["bread"]}, X[:2], TypeError, "must be a Corpus"),
        ({"encoder": 3}, X[:2], TypeError, "encoder must be"),
    ],
)
def test_bad_input_names_its_cause(options, texts, error, message):
    model = TextClassifier(**options)
    with pytest.raises(error, match=message):
        model.fit(texts, Y[:2])
    with pytest.raises(NotFittedError):
        model.predict(["bread"])


@pytest.mark.parametrize("encoder", [None, Letters()])
def test_names_alone(encoder):
    names = NAMES | {"11": ["baker", "bread and cakes", None], "1": "food"}
    model = TextClassifier(HIERARCHY, label_names=names, encoder=encoder).fit([], [])
    assert model.classes_.tolist() == list(NAMES)
    assert model.predict(["cakes", "roofers"]).tolist() == ["11", "22"]


@pytest.mark.parametrize(("n_texts", "n_encoded"), [(0, 2 * 20), (len(X), 0)])
def test_the_corpus_is_encoded_only_where_names_do_the_work(n_texts, n_encoded):
    seen = set()

    class Spy:
        def encode(self, texts):
            seen.update(texts)
            return [[len(text), 1] for text in texts]

    external = Corpus([f"job {i}" for i in range(100)], np.arange(100) % 2)
    TextClassifier(HIERARCHY, external=external, encoder=Spy()).fit(X[:n_texts], Y[:n_texts])
    assert len(seen & set(external.X)) == n_encoded


def test_the_corpus_lends_its_words():
    external = Corpus(["bread loaves", "loaves buns", "pipes leaks", "leaks sinks"], [0, 0, 1, 1])
    model = TextClassifier(external=external, random_state=0).fit(["bread", "pipes"], ["11", "21"])
    assert model.predict(["buns", "sinks"]).tolist() == ["11", "21"]


def test_lists_of_labels_are_closed_as_in_training():
    sets = [[label[0], label] for label in Y]
    model = TextClassifier(HIERARCHY, random_state=0).fit(X, sets)
    assert model.predict(["baker of bread", ""]).tolist() == [("1", "11"), ()]
    binarizer = MultiLabelBinarizer().fit(sets)
    model.set_params(classes=binarizer.classes_).fit(X, binarizer.transform(sets))
    assert binarizer.inverse_transform(model.predict(["baker of bread"])) == [("1", "11")]


def test_inside_scikit_learns_tools():
    model = TextClassifier(HIERARCHY, classes=np.unique(Y), random_state=0)
    search = GridSearchCV(model, {"encoder": [None, Letters()]}, cv=2).fit(X, Y)
    assert search.score(X_NEW, Y_NEW) > 0.95
    chances = cross_val_predict(model, X, Y, cv=3, method="predict_proba")
    assert np.mean(np.unique(Y)[chances.argmax(axis=1)] == Y) > 0.9
    assert CalibratedClassifierCV(model, cv=2).fit(X, Y).score(X_NEW, Y_NEW) > 0.9


def test_a_weight_is_a_repeat():
    counts = np.random.default_rng(0).integers(1, 4, len(X))
    weighted = TextClassifier(HIERARCHY, random_state=0).fit(X, Y, counts)
    repeated = TextClassifier(HIERARCHY, random_state=0).fit(*np.repeat([X, Y], counts, axis=1))
    assert_allclose(repeated.predict_proba(X_NEW), weighted.predict_proba(X_NEW), atol=0.01)


def test_progress_and_saving_without_the_corpus(tmp_path, capsys):
    model = TextClassifier(HIERARCHY, external=Corpus(*titles(3, seed=2)), verbose=1).fit(X, Y)
    assert "[TextClassifier] reading 60 texts" in capsys.readouterr().out
    save(model, tmp_path / "model", keep_corpus=False)
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X_NEW), model.predict_proba(X_NEW))
    with pytest.raises(ValueError, match="left out"):
        loaded.fit(X, Y)

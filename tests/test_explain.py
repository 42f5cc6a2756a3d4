from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from scipy.special import log_softmax
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import sklearn_mtl as mtl
from sklearn_mtl.inspection import explain

from .text.trades import HIERARCHY, NAMES, Letters, titles

TEXTS, Y = titles(6)
NEW = ["senior bread baker", "mends drains and teeth", "", "zzzz"]
EXTERNAL = mtl.Corpus(
    ["bread cakes oven", "oven dough", "drains pipes wrench", "wrench taps", "teeth gums"],
    ["food", "food", "water", "water", "mouth"],
)


def words(classifier, external=None):
    steps = [("tfidf", TfidfVectorizer()), ("clf", classifier)]
    return mtl.TransferPipeline(steps, external=external)


MODELS = {
    "flat": lambda: words(mtl.STLClassifier()),
    "adaptive": lambda: words(mtl.AdaptiveTransferClassifier(random_state=0), EXTERNAL),
    "taxonomy": lambda: words(mtl.TaxonomyClassifier(HIERARCHY, random_state=0), EXTERNAL),
    "text": lambda: mtl.TextClassifier(HIERARCHY, external=EXTERNAL, random_state=0),
    "encoder": lambda: mtl.TextClassifier(HIERARCHY, encoder=Letters(), random_state=0),
    "thresholds": lambda: mtl.SCutClassifier(mtl.TextClassifier(random_state=0), cv=2),
    "search": lambda: GridSearchCV(words(mtl.TaxonomyClassifier()), {}, cv=2, scoring=lambda *_: 0),
}


@pytest.mark.parametrize("task", ["one label", "two classes", "several labels"])
@pytest.mark.parametrize("name", MODELS)
def test_the_parts_add_up_to_the_score(name, task):
    X, y = TEXTS, Y
    if task == "two classes":
        X, y = zip(*(pair for pair in zip(X, y, strict=True) if pair[1] < "13"), strict=True)
    elif task == "several labels":
        X, y = [*X, "bread and teeth"], [*((label,) for label in y), ("11", "31")]
    model = MODELS[name]()
    if name == "search":
        model.set_params(cv=[(np.arange(len(X)),) * 2])
    model.fit(list(X), list(y))
    scores = model.decision_function(NEW)
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    for label in None, "12":
        for row, why in enumerate(explain(model, NEW, label=label)):
            column = model.classes_.tolist().index(why.label)
            assert column == (1 if label else scores[row].argmax())
            assert why.score == pytest.approx(scores[row, column], abs=1e-4)
            assert sum(why.parts.values()) == pytest.approx(why.score, abs=1e-4)
            if hasattr(model, "predict_proba"):
                assert why.probability == pytest.approx(model.predict_proba(NEW)[row, column], 1e-3)
            if "baseline" in why.parts and task != "several labels":
                # So the sources account for all that sets the class apart.
                assert why.parts["baseline"] == pytest.approx(scores[row].mean(), abs=1e-3)


@pytest.mark.parametrize("classifier", [mtl.STLClassifier, LogisticRegression])
@pytest.mark.parametrize("container", [np.array, sp.coo_array, pd.DataFrame, pl.DataFrame, list])
def test_a_linear_term_is_its_value_times_its_weight(classifier, container):
    model = classifier().fit(np.eye(3, 4), ["a", "b", "c"])
    model.coef_ = np.array([[0, 0, 0, 0], [1, -5, 3, 7], [0, 0, 0, 0]], np.float32)
    model.intercept_ = np.array([0, 0.5, 0], np.float32)
    X = container(np.array([[2.0, 1, 4, 0]]))
    if container is pl.DataFrame:
        model.feature_names_in_ = np.array(X.columns, object)
    (why,) = explain(model, X, feature_names=list("pqrs"))
    assert (why.label, why.parts) == ("b", {"terms": 9, "intercept": 0.5})
    assert why.terms == [("r", 12), ("q", -5), ("p", 2)]


@pytest.mark.parametrize("name", ["adaptive", "taxonomy", "text"])
def test_borrowing_is_named(name):
    model = MODELS[name]().fit(["bread", "pipes", "teeth"], ["11", "21", "31"])
    (why,) = explain(model, ["wrench"])
    assert (why.label, why.external_classes[0][0]) == ("21", "water")
    assert why.parts["external corpus"] > 0


@pytest.mark.parametrize("name", ["taxonomy", "text", "encoder"])
def test_similar_rows_are_numbered_as_in_fit(name):
    X = ["bakes bread", "bakes bread", "mends old taps", "pulls teeth", "mends taps", "lays pipes"]
    weights = {"sample_weight" if name != "taxonomy" else "clf__sample_weight": [1, 1, 0, 1, 1, 1]}
    model = MODELS[name]().fit(X, ["11", "11", "21", "31", "21", "21"], **weights)
    (why,) = explain(model, ["mends taps"], n_similar=30)
    text = None if name == "taxonomy" else "mends taps"
    assert why.similar_rows[0] == (4, pytest.approx(1, abs=1e-4), ("21",), text)
    assert {row.position for row in why.similar_rows} <= {0, 3, 4, 5}


def test_words_and_the_name_that_matched():
    names = NAMES | {"31": ["orthodontist", "dental surgeon"]}
    model = mtl.TextClassifier(label_names=names, random_state=0).fit(TEXTS, Y)
    first, second = explain(
        model, pd.Series(["a dental Surgeon", "teeth bread"], [5, 3]), label="31"
    )
    assert first.name == "dental surgeon"
    assert {term for term, _ in first.terms[:2]} == {"dental", "surgeon"}
    assert dict(second.terms)["teeth"] > 0 > dict(second.terms)["bread"]


def test_names_alone_and_encoded_labels():
    model = mtl.TextClassifier(label_names=NAMES).fit([], [])
    (why,) = explain(model, ["dentists"])
    assert (why.label, why.name, why.similar_rows) == ("31", "dentist", [])
    classes, numbers = np.unique(Y, return_inverse=True)
    for y in numbers, numbers * 1.0, np.eye(len(classes), dtype=int)[numbers], Y:
        model = mtl.TextClassifier(HIERARCHY, classes=classes).fit(TEXTS, y)
        assert explain(model, ["dentists"])[0].name == "dentist"


def test_a_frozen_and_selective_model_and_a_saved_one(tmp_path):
    model = MODELS["text"]().fit(TEXTS, Y)
    selective = mtl.SelectiveClassifier(FrozenEstimator(model), precision=0.5).fit(*titles(5, 1))
    mtl.save(model, tmp_path / "model")
    expected = explain(model, NEW)
    assert explain(selective, NEW) == expected == explain(mtl.load(tmp_path / "model"), NEW)


def test_a_dense_row_loses_what_its_term_gave():
    X = np.random.default_rng(0).random((12, 4))
    model = mtl.TaxonomyClassifier(random_state=0).fit(X, np.arange(12) % 3)
    model._scorer._tempering[1] = 0  # Every row is then stretched alike.
    (why,) = explain(model, X[:1], label=[1])
    scores = log_softmax(model.decision_function(np.r_[X[:1], X[0] * (1 - np.eye(4))]), axis=1)
    lifts = scores[:, 1] - scores.mean(axis=1)
    expected = {f"x{column}": lifts[0] - lifts[1 + column] for column in range(4)}
    assert dict(why.terms) == pytest.approx(expected, abs=1e-3)


def test_users_text_stays_text():
    class Page(HTMLParser):
        text = ""

        def handle_starttag(self, tag, attributes):
            assert tag in {"table", "tr", "th", "td", "code"}

        def handle_data(self, data):
            self.text += data

    text, label, name = "<b>bold</b> &amp; \x1b[31m\nred", "<i>", "<u>bold</u>"
    model = mtl.TextClassifier(label_names={label: name}).fit([text, "other"], [label, "b"])
    explanations, page = explain(model, [text] * 21), Page()
    page.feed(explanations._repr_html_())
    for shown in page.text, str(explanations):
        assert all(repr(value) in shown for value in (text, label, name, "<b>bold</b>"))
        assert "\x1b" not in shown
        assert shown.endswith("and 1 more")


def test_errors_name_the_cause():
    with pytest.raises(NotFittedError):
        explain(mtl.TextClassifier(), NEW)
    with pytest.raises(ValueError, match="flat linear classifier"):
        explain(words(mtl.TopDownClassifier()).fit(TEXTS, Y), NEW)
    model = mtl.TextClassifier().fit(TEXTS, Y)
    with pytest.raises(ValueError, match=r"pass \[text\]"):
        explain(model, "baker")
    with pytest.raises(ValueError, match="'99' is not in classes_"):
        explain(model, NEW, label="99")
    with pytest.raises(ValueError, match="each of the 4 rows"):
        explain(model, NEW, label=["11"])

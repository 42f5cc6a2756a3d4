import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score, matthews_corrcoef, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from sklearn_mtl.metrics import (
    class_size_report,
    lshtc_macro_f1_score,
    macro_mcc_score,
    thesis_report,
    thesis_scorers,
)

label_sets = st.sets(st.integers(0, 4), max_size=3).map(tuple)


def oracle(T, P):
    precision, recall, f1, _ = precision_recall_fscore_support(
        T, P, average="macro", zero_division=0
    )
    mcc = [
        matthews_corrcoef(t, p) if 0 < t.mean() < 1 else 0 for t, p in zip(T.T, P.T, strict=True)
    ]
    return {
        "micro_f1": f1_score(T, P, average="micro", zero_division=0),
        "macro_precision": precision,
        "macro_recall": recall,
        "macro_f1": f1,
        "macro_mcc": np.mean(mcc),
    }


@given(st.lists(st.tuples(*[st.sampled_from("abcde")] * 2), max_size=20))
def test_single_label_report(rows):
    y_true, y_pred = map(np.array, zip(("a", "b"), *rows, strict=True))
    for labels in [None, ["b", "a", "absent"]]:
        classes = labels or np.union1d(y_true, y_pred)
        expected = oracle(y_true[:, None] == classes, y_pred[:, None] == classes)
        assert thesis_report(y_true, y_pred, labels=labels) == pytest.approx(expected)


@given(st.lists(st.tuples(label_sets, label_sets), max_size=20))
def test_multilabel_report(rows):
    y_true, y_pred = zip(((0, 1), (1,)), *rows, strict=True)
    T, P = map(MultiLabelBinarizer(classes=range(6)).fit_transform, [y_true, y_pred])
    expected = pytest.approx(oracle(T, P))
    assert thesis_report(T, P) == expected
    assert thesis_report(sp.csr_array(T), P.tolist()) == expected
    assert thesis_report(T, list(map(tuple, P))) == expected
    assert thesis_report(y_true, y_pred, labels=range(6)) == expected
    lshtc = lshtc_macro_f1_score(y_true, y_pred)
    assert lshtc == pytest.approx(lshtc_macro_f1_score(T, P))
    assert lshtc >= thesis_report(y_true, y_pred)["macro_f1"] - 1e-12


def test_lshtc_macro_f1():
    # Precisions are 1 and 1/3, and so are recalls, the other way round.
    y_true, y_pred = [0, 0, 0, 1], [0, 1, 1, 1]
    assert lshtc_macro_f1_score(y_true, y_pred) == pytest.approx(2 / 3)
    assert lshtc_macro_f1_score(y_true, y_pred, labels=[0, 1, 2]) == pytest.approx(4 / 9)
    assert lshtc_macro_f1_score(np.zeros((2, 2)), np.zeros((2, 2))) == 0


def test_class_size_report():
    y_train = ["rare"] + ["edge"] * 10 + ["large"] * 101
    y_true = ["rare", "edge", "large", "large", "new"]
    y_pred = ["rare", "large", "large", "rare", "edge"]
    report = class_size_report(y_true, y_pred, y_train)
    groups = {"0": (["new"], 1), "1-10": (["rare", "edge"], 2), "101+": (["large"], 2)}
    assert list(report) == list(groups)
    for name, (labels, support) in groups.items():
        figures = thesis_report(y_true, y_pred, labels=labels)
        assert report[name] == {"n_classes": len(labels), "support": support, **figures}


@pytest.mark.parametrize("names", ["ab", "abcdefghijklmnopqrstuvwxyz0123"])
@pytest.mark.parametrize("n_rows", [32, 1000])
def test_scorers_agree_with_the_report_and_do_not_warn(names, n_rows):
    X, y = np.zeros((n_rows, 1)), np.resize(list(names), n_rows)
    model = DummyClassifier(strategy="uniform", random_state=0).fit(X, y)
    expected = thesis_report(y, model.predict(X))
    expected["lshtc_macro_f1"] = lshtc_macro_f1_score(y, model.predict(X))
    scores = {name: scorer(model, X, y) for name, scorer in thesis_scorers().items()}
    assert scores == pytest.approx(expected)


def test_many_classes_need_no_square_array():
    y = np.arange(200_000) % 50_000
    tracemalloc.start()
    score = macro_mcc_score(y, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert score == pytest.approx(1)
    assert peak < 50e6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: thesis_report([1, 2], [1]), "number of rows"),
        (lambda: thesis_report([], []), "at least one"),
        (lambda: thesis_report([1], ["1"]), "numbers.*strings"),
        (lambda: thesis_report([0.5], [1]), "continuous"),
        (lambda: thesis_report(np.eye(2), np.eye(2, 3)), "2 columns.*3 columns"),
        (lambda: thesis_report(np.eye(2), np.eye(2), labels=[1, 2]), "column numbers"),
        (lambda: thesis_report([1], [1], labels=["1"]), "no class"),
        (lambda: class_size_report([1], [1], ["1"]), "y_train holds strings"),
        (lambda: class_size_report([1], [1], [1], bounds=[5, 2]), "increasing"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("column", [pd.Series, pl.Series])
def test_lists_of_labels_in_a_column(column):
    true, predicted = [["a"], ["a", "b"]], [["a", "b"], ["b"]]
    assert thesis_report(column(true), column(predicted)) == thesis_report(true, predicted)

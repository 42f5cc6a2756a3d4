import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, top_k_accuracy_score
from sklearn.model_selection import cross_val_predict, cross_validate
from sklearn.preprocessing import MultiLabelBinarizer

from sklearn_mtl.model_selection import RareClassKFold, train_validation_test_split

class_sizes = st.lists(st.integers(1, 12), max_size=12).map(lambda sizes: np.array([*sizes, 5]))
seeds = st.integers(0, 1000)


def labels_of(sizes, seed):
    return np.random.default_rng(seed).permutation(np.arange(len(sizes)).repeat(sizes))


@given(class_sizes, st.integers(2, 5), seeds)
def test_folds_are_even_and_keep_every_class(sizes, n_splits, seed):
    y = labels_of(sizes, seed)
    splits = list(RareClassKFold(n_splits, shuffle=True, random_state=seed).split(y, y))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(len(y)))
        assert set(y[train]) == set(y)
    counts = np.array([np.bincount(y[test], minlength=len(sizes)) for _, test in splits])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1
    tested = np.sort(np.concatenate([test for _, test in splits]))
    assert_array_equal(tested, np.flatnonzero(sizes[y] > 1))


@given(st.lists(st.sets(st.integers(0, 9), max_size=4), max_size=15), seeds)
def test_multilabel_splits_keep_every_class(label_sets, seed):
    label_sets += [set()] * 5
    Y = MultiLabelBinarizer(classes=range(10), sparse_output=True).fit_transform(label_sets)
    rows = np.arange(len(label_sets))
    for y in [Y, label_sets]:
        splits = RareClassKFold(2, shuffle=True, random_state=seed).split(rows, y)
        trains = [train for train, _ in splits]
        trains.append(train_validation_test_split(rows, y, random_state=seed)[0])
        for train in trains:
            assert set(Y[train].indices) == set(Y.indices)


def test_every_fold_scores_the_same_columns():
    y = np.array(["lone", "pair", "pair", *["large"] * 9])
    X, classes = (y[:, None] == np.unique(y)) * 5.0, np.unique(y)
    scorer = make_scorer(top_k_accuracy_score, response_method="predict_proba", labels=classes)
    results = cross_validate(
        LogisticRegression(), X, y, cv=RareClassKFold(3), scoring=scorer, return_estimator=True
    )
    assert results["test_score"].tolist() == [1, 1, 1]
    assert all(model.classes_.tolist() == classes.tolist() for model in results["estimator"])
    cv = RareClassKFold(3, keep_classes=False)
    assert cross_val_predict(LogisticRegression(), X, y, cv=cv)[1:].tolist() == y[1:].tolist()


def test_the_seed_decides_the_split():
    y = np.arange(50) % 3

    def split(seed):
        _, test = next(RareClassKFold(shuffle=True, random_state=seed).split(y, y))
        rows = train_validation_test_split(range(50), y, random_state=seed)[0]
        return test.tolist(), rows

    assert split(0) == split(0)
    assert all(first != second for first, second in zip(split(0), split(1), strict=True))


@given(class_sizes, seeds)
def test_three_to_one_to_one(sizes, seed):
    y = labels_of(sizes, seed)
    parts = train_validation_test_split(np.arange(len(y)), y, random_state=seed)
    assert sorted(np.concatenate(parts[:3])) == list(range(len(y)))
    for rows, labels, share in zip(parts[:3], parts[3:], [0.6, 0.2, 0.2], strict=True):
        assert_array_equal(y[rows], labels)
        assert (abs(np.bincount(labels, minlength=len(sizes)) - share * sizes) < 1).all()
    assert set(parts[3]) == set(y)


def test_containers_are_kept():
    y = pd.Series(np.arange(10) % 2, index=np.arange(10)[::-1])
    X = sp.coo_array(y.to_numpy()[:, None])
    X_train, _, _, y_train, _, _ = train_validation_test_split(X, y, random_state=0)
    assert_array_equal(X_train.toarray().ravel(), y_train.to_numpy())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RareClassKFold(1), "n_splits"),
        (lambda: RareClassKFold(random_state=0), "shuffle"),
        (lambda: next(RareClassKFold(2).split([1, 2, 3], [1, 2, 3])), "0 of the 3 rows"),
        (lambda: next(RareClassKFold(2).split([1, 2, 3], [1, 1])), "inconsistent"),
        (lambda: next(RareClassKFold(2).split([1, 2])), "y is None"),
        (lambda: next(RareClassKFold(2).split([1, 2], [1, 1], groups=[1, 1])), "groups"),
        (lambda: train_validation_test_split([1, 2, 3], [1, 1, 2]), "Too few"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()

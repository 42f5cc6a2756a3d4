"""Cross-validation for data in which many classes have only one or two examples."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import check_consistent_length, check_random_state, indexable
from sklearn.utils.parallel import Parallel, delayed

from ._base import fit_on_rows, in_columns
from ._data import encode_any_labels
from ._runtime import Array, MatrixLike, Seed, Sparse, check_flag, check_integer, safe_indexing

__all__ = ["RareClassKFold", "cross_val_predict_proba", "train_validation_test_split"]

_TRAIN, _VALIDATION, _TEST = -1, 0, 1


class RareClassKFold(BaseCrossValidator):
    """Stratified k-fold cross-validation that keeps every class in every training set.

    The rows of each class are dealt to the folds in turn, however few they are. A row with several
    labels is dealt with its rarest one. So all the fitted models have the same ``classes_``.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds, at least 2.
    shuffle : bool, default=False
        Shuffle the rows of each class before dealing them.
    random_state : int, RandomState instance or None, default=None
        Controls the shuffle.
    keep_classes : bool, default=True
        If a fold would take all the rows of a class, such as a class of one, one of them is always
        trained on and never tested. Pass False to test every row once, as ``cross_val_predict``
        requires.

    Examples
    --------
    >>> from sklearn_mtl.model_selection import RareClassKFold
    >>> y = ["a", "a", "b", "b", "lone"]
    >>> for train, test in RareClassKFold(2).split(y, y):
    ...     print(train, test)
    [1 3 4] [0 2]
    [0 2 4] [1 3]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        shuffle: bool = False,
        random_state: Seed = None,
        keep_classes: bool = True,
    ) -> None:
        check_integer("n_splits", n_splits, low=2)
        check_flag("shuffle", shuffle)
        check_flag("keep_classes", keep_classes)
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect unless shuffle=True.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state
        self.keep_classes = keep_classes

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def split(
        self, X: MatrixLike, y: MatrixLike = None, groups: Any = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the row numbers of each training and test set.

        Parameters
        ----------
        X : array-like of length n_samples
            Only its length is used.
        y : labels, an indicator matrix, or a list of tuples of labels
            The classes to spread over the folds.
        groups : None
            Not supported.
        """
        if groups is not None:
            raise ValueError("RareClassKFold cannot keep groups together.")
        members = encode_any_labels(y).members
        check_consistent_length(X, y)
        random_state = check_random_state(self.random_state) if self.shuffle else None
        turns = _deal(members, random_state, withhold_singletons=self.keep_classes)
        folds = np.where(turns < 0, _TRAIN, turns % self.n_splits)
        if self.keep_classes:
            lowest, highest = _range_by_class(members, folds)
            _withhold(folds, members, lowest == highest)
        if len(np.unique(folds[folds != _TRAIN])) < self.n_splits:
            raise ValueError(
                f"Cannot fill {self.n_splits} folds: {np.count_nonzero(folds != _TRAIN)} of the "
                f"{len(folds)} rows can be held out. The last row of a class never is, unless "
                "keep_classes=False."
            )
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def cross_val_predict_proba(
    estimator: Any,
    X: MatrixLike,
    y: MatrixLike,
    *,
    groups: MatrixLike = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """Estimate each row's probabilities with a model that has not seen it.

    Unlike scikit-learn's ``cross_val_predict``, this hands the estimator the labels as they are, so
    a hierarchy, ``class_weight`` and label names keep their meaning. A class that a fold's model
    never saw, as when its only row is held out, has probability 0 there.

    Parameters
    ----------
    estimator : classifier or pipeline
        It needs ``predict_proba``.
    X : list, array, sparse matrix or data frame
        Whatever the estimator takes.
    y : labels, an indicator matrix, or a list of tuples of labels
        The classes of the rows.
    groups : array-like of shape (n_samples,), default=None
        For a ``cv`` that keeps groups together.
    cv : int, splitter or iterable of splits, default=5
        It must test every row once. A number means ``RareClassKFold(cv, keep_classes=False)``.
    n_jobs : int, default=None
        Number of folds to fit at once, as in joblib.
    params : dict, default=None
        Passed to the estimator's ``fit``. ``sample_weight`` and ``task_mask`` are split among the
        folds; anything else, such as ``external``, goes to each fit whole.

    Returns
    -------
    probabilities : ndarray of shape (n_samples, n_classes)
        In the order of the rows.
    classes : ndarray of shape (n_classes,)
        The label of each column.

    Examples
    --------
    >>> from sklearn_mtl import STLClassifier
    >>> from sklearn_mtl.model_selection import cross_val_predict_proba
    >>> X, y = [[1, 0], [1, 0], [0, 1], [0, 1], [1, 1]], ["a", "a", "b", "b", "lone"]
    >>> probabilities, classes = cross_val_predict_proba(STLClassifier(), X, y, cv=2)
    >>> classes[probabilities.argmax(axis=1)][:4].tolist()
    ['a', 'a', 'b', 'b']
    """
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(f"estimator must have predict_proba; got {estimator!r}.")
    labels, (X, y) = encode_any_labels(y), indexable(X, y)
    cv = RareClassKFold(int(cv), keep_classes=False) if isinstance(cv, Integral) else check_cv(cv)
    rows = np.arange(labels.members.shape[1])
    folds = [(rows[train], rows[test]) for train, test in cv.split(X, y, groups)]
    if not folds or not np.array_equal(np.sort(np.concatenate([t for _, t in folds])), rows):
        raise ValueError("cv must test every row once. RareClassKFold needs keep_classes=False.")

    def predict(train: Array, test: Array) -> tuple[Array, Array, Array]:
        seen = labels.classes[labels.members[:, train].sum(axis=1) > 0]
        if len(seen) == 1 and not labels.has_columns:  # No classifier takes a single class.
            return test, np.ones((len(test), 1)), seen
        model = fit_on_rows(estimator, X, y, params or {}, train)
        return test, model.predict_proba(safe_indexing(X, test)), model.classes_

    probabilities, classes = np.empty(labels.members.shape[::-1]), labels.classes
    jobs = (delayed(predict)(*fold) for fold in folds)
    for test, estimates, own in Parallel(n_jobs, return_as="generator")(jobs):
        if labels.has_columns:
            probabilities[test], classes = estimates, own
        else:
            probabilities[test] = in_columns(estimates, own, classes, 0)
    return probabilities, classes


def train_validation_test_split(
    X: MatrixLike, y: MatrixLike, *, random_state: Seed = None
) -> list[Any]:
    """Split the rows of each class at random in the ratio 3:1:1, as Naik's thesis does.

    Every class keeps at least one training row. A row with several labels goes with its rarest.

    Parameters
    ----------
    X : list, array, sparse matrix or data frame
        The documents or their features.
    y : labels, an indicator matrix, or a list of tuples of labels
        Their classes.
    random_state : int, RandomState instance or None, default=None
        Controls the split.

    Returns
    -------
    X_train, X_validation, X_test, y_train, y_validation, y_test
        Each part keeps the order of its rows. Sparse matrices become CSR.

    Examples
    --------
    >>> from sklearn_mtl.model_selection import train_validation_test_split
    >>> y = ["a"] * 5 + ["b"] * 5
    >>> train_validation_test_split(list(range(10)), y, random_state=0)[3:]
    [['a', 'a', 'a', 'b', 'b', 'b'], ['a', 'b'], ['a', 'b']]
    """
    members = encode_any_labels(y).members
    check_consistent_length(X, y)
    turns = _deal(members, check_random_state(random_state), withhold_singletons=True)
    # Of any two turns in a row one is for training, so a class of two needs no mending.
    cycle = np.array([_TRAIN, _VALIDATION, _TRAIN, _TEST, _TRAIN])
    parts = np.where(turns < 0, _TRAIN, cycle[turns % len(cycle)])
    _withhold(parts, members, _range_by_class(members, parts)[0] != _TRAIN)
    rows = [np.flatnonzero(parts == part) for part in (_TRAIN, _VALIDATION, _TEST)]
    if not all(map(len, rows)):
        raise ValueError("Too few rows can be held out: every class must keep one for training.")
    return [safe_indexing(data, part) for data in indexable(X, y) for part in rows]


def _deal(
    members: Sparse, random_state: np.random.RandomState | None, *, withhold_singletons: bool
) -> Array:
    """Number the rows class by class, each under its rarest label, with -1 for those withheld."""
    n_classes, n_rows = members.shape
    sizes = np.diff(members.indptr)
    # Classes of like size follow each other, so that each fold gets its share of the rare ones.
    by_size = np.argsort(sizes, kind="stable")
    strata = np.full(n_rows, n_classes)
    np.minimum.at(strata, members.indices, np.argsort(by_size).repeat(sizes))

    order = np.arange(n_rows) if random_state is None else random_state.permutation(n_rows)
    order = order[np.argsort(strata[order], kind="stable")]
    if withhold_singletons:
        order = order[strata[order] >= np.count_nonzero(sizes <= 1)]
    turns = np.full(n_rows, -1)
    turns[order] = np.arange(len(order))
    return turns


def _range_by_class(members: Sparse, parts: Array) -> tuple[Array, Array]:
    """Return the lowest and the highest part among the rows of each class that has any."""
    starts, values = _first_entries(members), parts[members.indices]
    return np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)


def _withhold(parts: Array, members: Sparse, lacks_training: Array) -> None:
    """Move a row of each marked class, among the classes that have any, to training."""
    parts[members.indices[_first_entries(members)[lacks_training]]] = _TRAIN


def _first_entries(members: Sparse) -> Array:
    return members.indptr[:-1][np.diff(members.indptr) > 0]

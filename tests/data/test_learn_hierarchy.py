import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from sklearn_mtl._data._hierarchy._learning import class_nodes, learn_hierarchy


def one_row_each(n_classes):
    return sp.eye_array(n_classes, format="csr")


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_similar_classes_become_siblings(container):
    topics = np.arange(40) % 2
    X = np.c_[np.eye(2)[topics], np.eye(40)]
    tree = learn_hierarchy(
        container(X), one_row_each(40), np.arange(40), branching=2, max_leaves=20, random_state=0
    )
    parents = tree.parents.indices[: len(topics)]
    assert len(set(parents)) == len(set(zip(parents, topics, strict=True))) == 2


def test_words_that_all_classes_have_do_not_sort_them():
    topics, languages = np.arange(40) % 2, np.arange(40) // 20
    X = np.c_[np.eye(2)[topics], 1 + 3 * np.eye(2)[languages]]
    tree = learn_hierarchy(
        X, one_row_each(40), np.arange(40), branching=2, max_leaves=20, random_state=0
    )
    parents = tree.parents.indices[: len(topics)]
    assert len(set(parents)) == len(set(zip(parents, topics, strict=True))) == 2


@given(st.integers(1, 70), st.integers(2, 9), st.sampled_from([0, 0.1, 1]), st.integers(0, 99))
def test_every_class_is_a_leaf_of_one_narrow_tree(n_classes, branching, density, seed):
    X = sp.random_array((n_classes, 6), density=density, format="csr", rng=seed)
    classes = np.arange(n_classes)
    tree = learn_hierarchy(
        X, one_row_each(n_classes), classes, branching=branching, random_state=seed
    )
    assert tree.is_forest
    assert tree.is_root.sum() == 1
    assert tree.nodes[tree.is_leaf].tolist() == classes.tolist()
    assert tree.children.sum(axis=1).max() <= branching


@pytest.mark.parametrize(
    "classes",
    [
        [False, True],
        [-1.0, 2.0, 1e300],
        ["<cluster 0>", "<cluster 1>", "a"],
        [b"a", b"b", b"c"],
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
)
def test_labels_of_any_type(classes):
    n = len(classes)
    tree = learn_hierarchy(np.eye(n), one_row_each(n), np.array(classes), branching=2)
    assert sorted(class_nodes(tree, np.array(classes))) == np.flatnonzero(tree.is_leaf).tolist()

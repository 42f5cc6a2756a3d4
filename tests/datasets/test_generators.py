import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import config_context
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from sklearn_mtl.datasets import make_hierarchical_corpus, make_transfer_corpora


def centroids(X, y):
    return normalize(sp.csr_array((np.ones(len(y)), (y, np.arange(len(y))))) @ X)


def test_shapes_and_long_tails():
    corpora = make_transfer_corpora(random_state=0)
    for part, n_rows in [("train", 1000), ("test", 2000), ("external", 10_000)]:
        X = corpora[f"X_{part}"]
        assert X.shape == (n_rows, 20_000) == (len(corpora[f"y_{part}"]), 20_000)
        assert X.indices.dtype == np.int32
        assert X.sum(axis=1).mean() == pytest.approx(40, rel=0.1)
    sizes = np.bincount(corpora.y_train)
    assert (len(sizes), sizes.min()) == (200, 1)
    assert np.median(sizes) <= 4 < sizes.max() / 10
    assert len(np.unique(corpora.y_external)) == 300
    frequencies = np.sort(corpora.X_external.sum(axis=0).A1)[::-1]
    slope = np.polyfit(np.log(np.arange(1, 1001)), np.log(frequencies[:1000]), 1)[0]
    assert -1.2 < slope < -0.7


def test_seed_decides_the_corpora():
    first, again, other = (make_transfer_corpora(random_state=seed) for seed in (1, 1, 2))
    assert (first.X_external != again.X_external).nnz == 0
    assert (first.X_external != other.X_external).nnz > 0


@pytest.mark.parametrize(("relatedness", "low", "high"), [(0, 0, 0.1), (1, 0.8, 1)])
def test_relatedness(relatedness, low, high):
    corpora = make_transfer_corpora(n_classes=50, relatedness=relatedness, random_state=0)
    tfidf = TfidfTransformer().fit(corpora.X_external)
    target = centroids(tfidf.transform(corpora.X_train), corpora.y_train)
    external = centroids(tfidf.transform(corpora.X_external), corpora.y_external)
    nearest = (external @ target.T).toarray().argmax(axis=1)
    assert low <= np.mean(nearest == corpora.related_class) <= high


def test_extreme_sizes_and_sparse_arrays():
    sizes = {"n_classes": 1, "n_test_samples": 0, "n_external_samples": 1, "n_external_classes": 1}
    with config_context(sparse_interface="sparray"):
        corpora = make_transfer_corpora(1, n_features=2**40, random_state=0, **sizes)
    assert isinstance(corpora.X_train, sp.csr_array)
    assert corpora.X_test.shape == (0, 2**40)


@pytest.mark.parametrize(
    "params", [{"n_samples": 10}, {"relatedness": 1.5}, {"n_features": 0}, {"n_classes": 2.5}]
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        make_transfer_corpora(**params)


@pytest.mark.parametrize(("n_classes", "depth"), [(1, 1), (2, 4), (100, 3), (500, 5)])
def test_classes_are_the_leaves_of_a_tree(n_classes, depth):
    corpus = make_hierarchical_corpus(n_classes=n_classes, depth=depth, random_state=0)
    tree = corpus.hierarchy
    assert tree.is_forest
    assert tree.is_root.sum() == 1
    np.testing.assert_array_equal(tree.nodes[tree.is_leaf], np.unique(corpus.y_train))
    assert tree.depths[tree.is_leaf].tolist() == [depth] * n_classes
    assert (corpus.X_train.shape, corpus.X_test.shape) == ((2000, 20_000), (1000, 20_000))


def test_classes_that_are_close_in_the_tree_are_alike():
    corpus = make_hierarchical_corpus(60_000, topicality=0.6, random_state=0)
    assert corpus.X_train.sum(axis=1).mean() == pytest.approx(40, rel=0.05)
    means = centroids(TfidfTransformer().fit_transform(corpus.X_train), corpus.y_train)
    first, second = np.triu_indices(100, 1)
    similarities = (means @ means.T).toarray()[first, second]
    distances = corpus.hierarchy.distances(first, second)
    siblings, cousins, strangers = (similarities[distances == d].mean() for d in (2, 4, 6))
    assert siblings > cousins + 0.1 > strangers + 0.2


@pytest.mark.parametrize("params", [{"n_samples": 10}, {"topicality": 1.5}, {"depth": 0}])
def test_bad_hierarchical_parameters(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        make_hierarchical_corpus(**params)

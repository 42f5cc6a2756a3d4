"""The classifiers that train in rounds: when they stop, and what they spend their time on."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from sklearn_mtl import (
    HierarchicalBayesClassifier,
    HierarchicalSVC,
    Hierarchy,
    HierCostClassifier,
    MultiTaskClassifier,
    OrthogonalTransferClassifier,
    RecursiveRegularizationClassifier,
)
from sklearn_mtl._hierarchical._guided._smoothing import GraphPenalty
from sklearn_mtl.datasets import load_hierarchy, load_text_corpus

from ..oracles import dense, small_corpora, weights_of

# Classes of one size have nearly equal intercepts, so the least error in them decides.
y = np.arange(160) % 16
X = normalize(small_corpora(n_classes=16, n_samples=160, n_features=400)[0])
EDGES = [(100, 101 + t % 4) for t in range(4)] + [(101 + t % 4, t) for t in range(16)]
TREE = Hierarchy(EDGES)
UNUSED = {
    "children": [(100, node) for node in range(1000, 21_000)],
    "subtree": [(101, 1000)] + [(1000 + i // 3, 1001 + i) for i in range(20_000)],
    "chain": [(102, 1000)] + [(node, node + 1) for node in range(1000, 21_000)],
}
MODELS = {
    "recursive": partial(RecursiveRegularizationClassifier, TREE),
    "softmax": partial(HierarchicalBayesClassifier, TREE),
    "bayes": partial(HierarchicalBayesClassifier, TREE, multi_class="ovr"),
    "svc": partial(HierarchicalSVC, TREE),
    "orthogonal": partial(OrthogonalTransferClassifier, TREE),
    "graph": partial(MultiTaskClassifier, "graph"),
    "l21": partial(MultiTaskClassifier, "l21", coupling=0.01),
    "trace": partial(MultiTaskClassifier, "trace", coupling=0.01),
}


@pytest.mark.parametrize(("scale", "weight"), [(0.01, 1), (1, 1 / len(y))])
@pytest.mark.parametrize("name", MODELS)
def test_small_features_and_weights_do_not_end_a_fit_early(name, scale, weight):
    fit = {"X": scale * X, "y": y, "sample_weight": np.full(len(y), weight)}
    model = MODELS[name](random_state=0).fit(**fit)
    exact = MODELS[name](random_state=0, tol=model.tol / 100).fit(**fit)
    assert model.score(scale * X, y) > exact.score(scale * X, y) - 0.02 > 0.5


@pytest.mark.parametrize("name", ["svc", "orthogonal"])
def test_separated_rows_end_a_fit(name):
    model = MODELS[name](random_state=0, prune=0).fit(1000 * X, y)
    assert model.n_iter_ < 100
    assert model.score(1000 * X, y) == 1


@pytest.fixture(scope="module", params=UNUSED)
def overgrown(request):
    return Hierarchy(EDGES + UNUSED[request.param])


@pytest.mark.parametrize(
    "make", [MODELS["recursive"], MODELS["bayes"], MODELS["svc"], HierCostClassifier]
)
def test_unused_nodes_change_nothing(make, overgrown):
    plain, model = (
        make(random_state=0).set_params(hierarchy=hierarchy).fit(X, y)
        for hierarchy in (TREE, overgrown)
    )
    assert_allclose(weights_of(model), weights_of(plain), atol=1e-6)


def test_unused_nodes_are_not_solved_for(overgrown):
    assert GraphPenalty(overgrown, overgrown.index(range(16))).n_inner == 5
    assert len(OrthogonalTransferClassifier(overgrown).fit(X, y).edges_) == 20


def test_a_chain_is_solved_for_as_one_link():
    chain = [(100, 1000), *((node, node + 1) for node in range(1000, 1500)), (1500, 101)]
    hierarchy = Hierarchy(EDGES[1:] + chain)
    assert GraphPenalty(hierarchy, hierarchy.index(range(16))).n_inner == 5
    model = RecursiveRegularizationClassifier(hierarchy, random_state=0).fit(X, y)
    assert model.dual_gap_ <= model.tol


def test_recursive_defaults_come_within_a_percent_on_abstracts(data_folder):
    texts, labels = load_text_corpus(data_folder / "tib_ddc_bk/train.jsonl.gz")
    X, y = TfidfVectorizer(sublinear_tf=True).fit_transform(texts), np.ravel(labels)
    hierarchy = load_hierarchy(data_folder / "tib_ddc_bk/hierarchy.tsv", dtype=str)
    model = RecursiveRegularizationClassifier(hierarchy, random_state=0).fit(X, y)

    # In a tree, the weights of two classes covary by the number of nodes above both.
    nodes = hierarchy.index(model.classes_)
    paths = dense(hierarchy.ancestors(nodes)).astype(float)
    penalty = np.linalg.inv(paths @ paths.T + np.diag(~hierarchy.is_leaf[nodes]))

    def objective(model):
        W, signs = weights_of(model), np.where(y[:, None] == model.classes_, 1, -1)
        shortfalls = np.maximum(1 - signs * model.decision_function(X), 0)
        return np.sum(shortfalls**2) + np.vdot(penalty, W @ W.T) / 2

    default = objective(model)
    assert model.set_params(tol=1e-4, max_iter=100).fit(X, y).dual_gap_ <= 1e-4
    assert default < 1.009 * objective(model.set_params(prune=0).fit(X, y))

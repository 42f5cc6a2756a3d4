"""Hierarchical Bayes, against its mean-field equations written out with networkx."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from sklearn_mtl import HierarchicalBayesClassifier, Hierarchy, RecursiveRegularizationClassifier
from sklearn_mtl._hierarchical._guided import _bayes

from ..oracles import signs, small_corpora, weights_of, with_constant
from .test_structured import X, paths_of, y
from .test_taxonomy_guided import CYCLE, EXACT, GRAPHS


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(("multi_class", "strength"), [("ovr", 0.2), ("multinomial", 1)])
def test_the_fit_solves_the_mean_field_equations(graph, multi_class, strength):
    alpha, counts, hierarchy = 0.5, 1 + np.arange(16) % 3, Hierarchy(GRAPHS[graph])
    model = HierarchicalBayesClassifier(hierarchy, alpha=alpha, prior_strength=strength, **EXACT)
    W = weights_of(model.set_params(multi_class=multi_class, tol=1e-6).fit(X, y, counts))
    precisions = dict(zip(hierarchy.nodes, model.precisions_, strict=True))
    (graph, paths), rows = paths_of(GRAPHS[graph]), with_constant(X)
    graph = graph.subgraph(set().union(*paths)).copy()  # Branches without a class take no part.
    nx.set_edge_attributes(graph, {edge: precisions[edge[0]] for edge in graph.edges}, "weight")
    leaves = [f"below {t}" if graph.out_degree[t] else t for t in range(4)]
    order = leaves + [node for node in graph if node not in leaves]
    prior = nx.laplacian_matrix(graph.to_undirected(), order).toarray()
    prior += np.diag([alpha * (graph.in_degree[node] == 0) for node in order])

    covariance = np.linalg.inv(prior)[:, :4]
    penalty = np.linalg.inv(covariance[:4])

    def objective(w):
        W, labels = w.reshape(4, 4), np.eye(4)[y]
        scores = rows @ W.T
        if multi_class == "ovr":
            losses = np.logaddexp(0, -signs(labels) * scores)
        else:
            losses = -labels * log_softmax(scores, axis=1)
        return counts @ losses.sum(axis=1) + np.vdot(W, penalty @ W) / 2

    assert objective(W) == pytest.approx(minimize(objective, np.zeros(16)).fun, rel=1e-6)

    p = expit(W @ rows.T) if multi_class == "ovr" else softmax(W @ rows.T, axis=0)
    assert_allclose(model.predict_proba(X), (p / p.sum(axis=0)).T, atol=1e-6)
    means, hessians = covariance @ penalty @ W, np.outer(prior.diagonal(), np.ones(4))
    hessians[:4] += counts * p * (1 - p) @ rows**2
    for parent in (node for node in graph if graph[node]):
        p, children = order.index(parent), [order.index(child) for child in graph[parent]]
        shape = strength * len(children) * 4 / 2
        spread = np.sum(
            (means[children] - means[p]) ** 2 + 1 / hessians[children] + 1 / hessians[p]
        )
        expected = (shape + len(children) * 4 / 2) / (shape / alpha + spread / 2)
        assert precisions[parent] == pytest.approx(expected, rel=3e-3)


def test_a_strong_prior_is_recursive_regularisation():
    options = {"hierarchy": Hierarchy(GRAPHS["tree"]), "alpha": 1, "tol": 1e-6, **EXACT}
    bayes = HierarchicalBayesClassifier(multi_class="ovr", prior_strength=1e9, **options).fit(X, y)
    fixed = RecursiveRegularizationClassifier(loss="log_loss", **options).fit(X, y)
    assert_allclose(bayes.predict_proba(X), fixed.predict_proba(X), atol=1e-4)


def test_the_softmax_without_edges_is_logistic_regression():
    X, y, _ = small_corpora()
    options = {"fit_intercept": False, "tol": 1e-7}
    ours = HierarchicalBayesClassifier(Hierarchy([], range(4)), alpha=0.1, **options).fit(X, y)
    assert ours.multi_class_ == "multinomial"
    theirs = LogisticRegression(alpha=0.1, **options).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=5e-3)


def test_large_problems_are_one_vs_rest(monkeypatch):
    monkeypatch.setattr(_bayes, "_SOFTMAX_SIZE", 4 * (16 + 3) - 1)
    assert HierarchicalBayesClassifier(alpha=1).fit(X, y).multi_class_ == "ovr"


def test_alike_siblings_get_a_higher_precision():
    rng, labels = np.random.default_rng(0), np.arange(400) % 8
    centres = np.r_[np.full((4, 5), -1), 3 * np.eye(4, 5)]
    hierarchy = Hierarchy([("alike" if t < 4 else "unlike", t) for t in range(8)])
    model = HierarchicalBayesClassifier(hierarchy, alpha=3, prior_strength=0.1, random_state=0)
    model.fit(centres[labels] + rng.normal(size=(400, 5)), labels)
    alike, unlike = model.precisions_[hierarchy.index(["alike", "unlike"])]
    assert alike > 3 * unlike


def test_several_labels_and_no_edges():
    Y = np.eye(4, dtype=int)[y] | np.eye(4, dtype=int)[y // 2]
    for hierarchy in (Hierarchy(GRAPHS["dag"]), Hierarchy([], range(4))):
        assert HierarchicalBayesClassifier(hierarchy).fit(Y, Y).score(Y, Y) == 1


def test_refusals():
    with pytest.raises(ValueError, match="cycle"):
        HierarchicalBayesClassifier(Hierarchy(CYCLE)).fit(X, y)
    with pytest.raises(ValueError, match="prior_strength"):
        HierarchicalBayesClassifier(prior_strength=0).fit(X, y)
    with pytest.raises(ValueError, match="one label a row"):
        HierarchicalBayesClassifier(multi_class="multinomial").fit(X, np.eye(4)[y])
    with pytest.warns(ConvergenceWarning, match="After 2 rounds"):
        HierarchicalBayesClassifier(max_iter=2, tol=1e-6).fit(X, y)

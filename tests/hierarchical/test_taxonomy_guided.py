"""HierCost and recursive regularisation, against their definitions written out with networkx."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

from sklearn_mtl import (
    Hierarchy,
    HierCostClassifier,
    RecursiveRegularizationClassifier,
    STLClassifier,
)
from sklearn_mtl._hierarchical._guided import _alternation
from sklearn_mtl._hierarchical._guided._costs import TaxonomyCosts, imbalance_costs
from sklearn_mtl._hierarchical._guided._inner_step import factorise, substitute
from sklearn_mtl.datasets import make_hierarchical_corpus
from sklearn_mtl.metrics import tree_error

from ..oracles import LOSSES, Objective, dense, signs, small_corpora, weights_of, with_constant

EXACT = {"prune": 0, "random_state": 0}
X, y, _ = small_corpora(n_classes=4, n_samples=30, n_features=25)
Y = np.c_[y == 0, y == 1, (y == 2) | (np.arange(30) % 7 == 0), (y == 3) & (np.arange(30) % 2 == 0)]

# The classes are 0 to 3. Node 19 is an empty leaf.
GRAPHS = {
    "tree": [(10, 11), (10, 12), (11, 0), (11, 1), (12, 13), (13, 2), (10, 3), (12, 19)],
    "inner labels": [(10, 0), (0, 1), (1, 2), (10, 3)],
    "forest": [(10, 0), (10, 1), (11, 2), (3, 19)],
    "dag": [(10, 11), (10, 12), (11, 0), (11, 1), (12, 1), (12, 2), (2, 3), (11, 3)],
}
CYCLE = [(10, 11), (11, 12), (12, 10), (11, 10), (10, 0), (11, 1), (12, 2), (12, 3)]

both_classifiers = pytest.mark.parametrize(
    "make", [HierCostClassifier, RecursiveRegularizationClassifier]
)


@pytest.mark.parametrize(
    ("cost", "expected"),
    [("trd", [4, 2, 4]), ("nca", [3, 1, 2]), ("etrd", [2.44140625, 1.5625, 2.44140625])],
)
def test_costs_on_a_toy_tree(cost, expected):
    tree = Hierarchy.from_paths(["r/A/a1", "r/A/a2", "r/B/b1"])
    nodes = tree.index(["a1", "a2", "b1"])
    costs = TaxonomyCosts.build(cost, 1.25, tree, nodes, sp.eye_array(3, format="csr"))
    assert_allclose(costs.table()[costs.row_groups, 0], expected)


def test_imbalance_costs():
    costs = imbalance_costs(sp.eye_array(6, format="csr"), np.array([1, 10, 11, 12, 20, 1e6]))
    assert_allclose(costs, [11, 11, 6.37883, 3.38406, 1.00091, 1], rtol=1e-5)


def defined_costs(cost, edges, t, indicator):
    graph = nx.DiGraph(edges)
    if len(roots := [node for node, degree in graph.in_degree if not degree]) > 1:
        graph.add_edges_from(("top", root) for root in roots)

    def remoteness(label):
        if cost == "nca":
            return -len(nx.ancestors(graph, t) & nx.ancestors(graph, label))
        return nx.shortest_path_length(graph.to_undirected(), t, label)

    g = np.array([min(map(remoteness, np.flatnonzero(row)), default=np.nan) for row in indicator])
    g = np.nan_to_num(g, nan=np.nanmax(g))
    if cost == "nca":
        return np.where(indicator[:, t], -g.min() + 1, g - g.min() + 1)
    g = np.where(indicator[:, t], g.max(), g)
    return g if cost == "trd" else 1.5**g


@pytest.mark.parametrize("cost", ["trd", "etrd", "nca"])
@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize(("target", "loss"), [(y, "log_loss"), (Y, "squared_hinge")])
def test_hier_cost_objective(cost, graph, target, loss):
    indicator = target if target.ndim == 2 else np.eye(4, dtype=bool)[target]
    model = HierCostClassifier(Hierarchy(GRAPHS[graph]), cost=cost, base=1.5, loss=loss, **EXACT)
    sizes = indicator.sum(axis=0)
    rarest = np.array([sizes[row].min(initial=100) for row in indicator])
    imbalance = 1 + 20 / (1 + np.exp(np.maximum(rarest - 10, 0)))
    for t, w in enumerate(weights_of(model.fit(X, target))):
        costs = imbalance * defined_costs(cost, GRAPHS[graph], t, indicator)
        rows = signs(indicator[:, t])[:, None] * with_constant(X)
        assert Objective(loss, rows, model.alpha, costs).excess(w) < 1e-3


def recursive_objective(loss, edges, alpha):
    """Return the objective over the classes' weights, with the other nodes at their best."""
    graph = nx.DiGraph(edges)
    roots = [node for node, degree in graph.in_degree if not degree] or [0]
    leaves = [f"below {t}" if graph.out_degree[t] else t for t in range(4)]
    graph.add_edges_from((t, leaf) for t, leaf in enumerate(leaves) if leaf != t)
    order = leaves + [node for node in graph if node not in leaves]
    laplacian = nx.laplacian_matrix(graph.to_undirected(), order).toarray()
    covariance = np.linalg.inv(laplacian + np.diag([node in roots for node in order]))
    penalty = np.kron(alpha * np.linalg.inv(covariance[:4, :4]), np.eye(X.shape[1] + 1))
    rows = block_diag(*(signs(y == t)[:, None] * with_constant(X) for t in range(4)))
    return Objective(loss, rows, penalty)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("edges", [*GRAPHS.values(), CYCLE], ids=[*GRAPHS, "cycle"])
def test_recursive_objective(loss, edges):
    model = RecursiveRegularizationClassifier(Hierarchy(edges), loss=loss, alpha=0.5, **EXACT)
    weights = weights_of(model.set_params(tol=1e-3).fit(X, y)).ravel()
    assert recursive_objective(loss, edges, 0.5).excess(weights) < model.dual_gap_ <= 1e-3


def test_recursive_rounds_that_stop_early_report_a_true_bound():
    model = RecursiveRegularizationClassifier(Hierarchy(GRAPHS["tree"]), max_iter=1, **EXACT)
    with pytest.warns(ConvergenceWarning, match="After 1 rounds"):
        weights = weights_of(model.fit(X, y)).ravel()
    assert (
        1e-3 < recursive_objective(model.loss, GRAPHS["tree"], 1).excess(weights) < model.dual_gap_
    )


@pytest.mark.parametrize("prune", [0.002, 0.3])
def test_pruning_does_not_stall_the_rounds(prune, monkeypatch):
    monkeypatch.setattr(_alternation, "_SMALL_MODEL", 0)
    model = RecursiveRegularizationClassifier(Hierarchy(GRAPHS["tree"]), tol=1e-4, **EXACT)
    whole, gap = weights_of(model.fit(X, y)), model.dual_gap_
    pruned = weights_of(model.set_params(prune=prune).fit(X, y))
    assert model.dual_gap_ == gap <= 1e-4
    assert_array_equal(pruned, whole * (pruned != 0))


def test_a_model_over_its_budget_is_pruned_harder(monkeypatch):
    X, y, _ = small_corpora(n_classes=70, n_samples=200)
    model = RecursiveRegularizationClassifier(random_state=0)
    light = weights_of(model.fit(X, y))
    monkeypatch.setattr(_alternation, "_LARGE_MODEL", budget := np.count_nonzero(light) // 2)
    hard = weights_of(model.fit(X, y))
    assert budget / 2 < np.count_nonzero(hard) <= budget
    assert_array_equal(hard, light * (hard != 0))


def test_rounds_that_cannot_reach_tol_stop_and_warn():
    model = RecursiveRegularizationClassifier(Hierarchy(GRAPHS["tree"]), tol=1e-30, **EXACT)
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        assert model.fit(X, y).n_iter_ < 300


@settings(max_examples=15)
@given(seed=st.integers(0, 10_000), n_edges=st.integers(12, 24))
def test_recursive_objective_on_graphs_with_chains_and_dead_ends(seed, n_edges):
    rng = np.random.default_rng(seed)
    names = rng.permutation(20).tolist()
    pairs = np.sort([rng.choice(20, 2, replace=False) for _ in range(n_edges)])
    edges = [(names[parent], names[child]) for parent, child in pairs]
    edges += [(20 + t, t) for t in range(4) if not any(t in edge for edge in edges)]
    model = RecursiveRegularizationClassifier(Hierarchy(edges), classes=range(4), **EXACT)
    model.set_params(tol=1e-3).fit(X, y)
    excess = recursive_objective(model.loss, edges, 1).excess(weights_of(model).ravel())
    assert excess < model.dual_gap_ <= 1e-3


def test_a_recursive_warm_start_saves_rounds():
    model = RecursiveRegularizationClassifier(Hierarchy(GRAPHS["tree"]), warm_start=True, **EXACT)
    assert model.fit(X, y).n_iter_ > 2 * model.fit(X, y).n_iter_


@given(seed=st.integers(0, 1000), n=st.integers(1, 12), n_columns=st.integers(1, 70))
def test_substitution(seed, n, n_columns):
    rng = np.random.default_rng(seed)
    root = sp.random_array((n, n), density=0.2, rng=rng)
    matrix, x = root @ root.T + sp.eye_array(n), rng.random((n, n_columns), np.float32)
    expected = np.linalg.solve(dense(matrix), x)
    substitute(factorise(matrix), x)
    assert_allclose(x, expected, atol=1e-6)


@both_classifiers
def test_a_weight_equals_repeated_rows(make):
    counts = np.arange(30) % 4
    model = make(Hierarchy(GRAPHS["tree"]), tol=1e-7, **EXACT)
    rows = np.repeat(np.arange(30), counts)
    assert_allclose(
        weights_of(model.fit(X, y, counts)), weights_of(model.fit(X[rows], y[rows])), atol=2e-3
    )


@both_classifiers
def test_named_columns_of_an_indicator(make):
    names = dict(enumerate("dbca")) | {node: str(node) for node in range(10, 20)}
    named = Hierarchy([(names[parent], names[child]) for parent, child in GRAPHS["dag"]])
    model = make(named, classes=list("dbca"), tol=1e-7, **EXACT).fit(X, sp.csr_array(Y))
    numbered = make(Hierarchy(GRAPHS["dag"]), tol=1e-7, **EXACT).fit(X, Y)
    assert_allclose(weights_of(model), weights_of(numbered), atol=2e-3)
    assert_array_equal(model.predict_top_k(X)[0], model.classes_[numbered.predict_top_k(X)[0]])
    with pytest.raises(ValueError, match="Name the columns"):
        make(named).fit(X, Y)
    with pytest.raises(ValueError, match="4 columns once"):
        make(named, classes=list("aabc")).fit(X, Y)


@both_classifiers
def test_bad_hierarchies(make):
    with pytest.raises(ValueError, match=r"not in the hierarchy: \[3\]"):
        make(Hierarchy(GRAPHS["tree"][:6])).fit(X, y)
    with pytest.raises(ValueError, match="from_edges"):
        make(GRAPHS["tree"]).fit(X, y)


@pytest.mark.parametrize("cost", ["trd", None])
def test_hier_cost_refuses_cycles(cost):
    with pytest.raises(ValueError, match="cycle"):
        HierCostClassifier(Hierarchy(CYCLE), cost=cost).fit(X, y)


def test_a_very_deep_hierarchy():
    chain = Hierarchy([(node, node + 1) for node in range(3000)])
    deep = np.array([0, 1, 2, 3000])[y]
    assert RecursiveRegularizationClassifier(chain).fit(X, deep).score(X, deep) > 0.8
    with pytest.raises(ValueError, match="Lower base"):
        HierCostClassifier(chain, cost="etrd").fit(X, deep)


@both_classifiers
def test_classes_without_edges(make):
    model = make(Hierarchy([], range(4))).fit(X, y)
    assert model.score(X, y) > 0.8


@both_classifiers
def test_stock_search(make):
    search = GridSearchCV(make(Hierarchy(GRAPHS["tree"])), {"alpha": [1, 2]}, cv=2)
    assert search.fit(np.eye(4)[y], y).best_score_ == 1
    assert search.best_estimator_.hierarchy_ is search.estimator.hierarchy


def test_recursive_mistakes_land_nearer_in_the_taxonomy():
    data = make_hierarchical_corpus(200, n_classes=70, n_features=2000, random_state=0)
    X_train, X_test = normalize(data.X_train), normalize(data.X_test)
    flat = STLClassifier(loss="squared_hinge", alpha=1, random_state=0)
    ours, theirs = (
        tree_error(data.y_test, model.fit(X_train, data.y_train).predict(X_test), data.hierarchy)
        for model in (RecursiveRegularizationClassifier(data.hierarchy, random_state=0), flat)
    )
    assert ours < theirs


@both_classifiers
def test_n_jobs_does_not_change_the_model(make):
    X, y, _ = small_corpora(n_classes=70, n_samples=200)
    serial, parallel = (make(tol=0.5, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2))
    assert_array_equal(weights_of(serial), weights_of(parallel))

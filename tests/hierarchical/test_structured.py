"""The structured classifiers, against their definitions written out for SciPy's SLSQP."""

import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from sklearn_mtl import HierarchicalSVC, Hierarchy, OrthogonalTransferClassifier
from sklearn_mtl._hierarchical._structured import _ascent

from ..oracles import dense, small_corpora, weights_of, with_constant
from .test_taxonomy_guided import CYCLE, GRAPHS

TIGHT = {"tol": 1e-4, "prune": 0, "random_state": 0}
y = np.arange(16) % 4
X = np.random.default_rng(0).normal(size=(16, 3)) + np.eye(4, 3)[y]
DEEP = [(10, 11), (10, 3), (11, 12), (11, 2), (12, 0), (12, 1)]

both_classifiers = pytest.mark.parametrize("make", [HierarchicalSVC, OrthogonalTransferClassifier])


def paths_of(edges):
    """Return the graph with extra leaves, and the set of nodes that each class sums."""
    graph = nx.DiGraph(edges)
    leaves = [f"below {t}" if graph.out_degree[t] else t for t in range(4)]
    graph.add_edges_from((t, leaf) for t, leaf in enumerate(leaves) if leaf != t)
    return graph, [nx.ancestors(graph, leaf) | {leaf} for leaf in leaves]


class MaxMargin:
    """``alpha * penalty(W) + sum_i max(0, target - direction' W x_i)`` over a row's constraints.

    The penalty is ``sum_v sizes_v |w_v|^2 / 2 + coupling * sum_pairs |w_u.w_v|``.
    """

    def __init__(self, X, by_class, alpha, sizes, pairs=(), coupling=0):
        constraints = [
            (i, np.outer(direction, x).ravel(), target)
            for i, x in enumerate(with_constant(X))
            for direction, target in by_class[y[i]]
        ]
        self.rows, self.directions, self.targets = map(np.array, zip(*constraints, strict=True))
        self.alpha, self.sizes, self.coupling = alpha, np.asarray(sizes, float), coupling
        self.pairs = np.array(pairs, int).reshape(-1, 2).T

    def _parts(self, w):
        W = w.reshape(len(self.sizes), -1)
        return self.sizes @ (W**2).sum(axis=1) / 2, (W @ W.T)[*self.pairs]

    def __call__(self, W):
        squares, products = self._parts(W)
        slacks = np.zeros(len(y))
        np.maximum.at(slacks, self.rows, self.targets - self.directions @ W.ravel())
        return self.alpha * (squares + self.coupling * np.abs(products).sum()) + slacks.sum()

    def minimum(self):
        """Minimise over the weights, the slacks, and a bound on each product."""
        n, n_pairs = self.directions.shape[1], self.pairs.shape[1]
        bounds_at = n + len(y)

        def objective(z):
            penalty = self._parts(z[:n])[0] + self.coupling * z[bounds_at:].sum()
            return self.alpha * penalty + z[n:bounds_at].sum()

        def products_within_bounds(z):
            return (z[bounds_at:] + np.outer([1, -1], self._parts(z[:n])[1])).ravel()

        matrix = np.c_[self.directions, np.eye(len(y), len(y) + n_pairs)[self.rows]]
        constraints = [LinearConstraint(matrix, self.targets)]
        constraints += [{"type": "ineq", "fun": products_within_bounds}] * bool(n_pairs)
        result = minimize(
            objective,
            np.r_[np.zeros(n), np.full(len(y) + n_pairs, 5.0)],
            method="SLSQP",
            bounds=[(None, None)] * n + [(0, None)] * (len(y) + n_pairs),
            constraints=constraints,
            options={"ftol": 1e-10, "maxiter": 500},
        )
        return self(result.x[:n])


def svc_excess(model, edges, X=X):
    graph, paths = paths_of(edges)
    sums = np.array([[node in path for node in graph] for path in paths], float)

    def constraint(own, other):
        distance = len(paths[own] ^ paths[other]) / 2 if model.rescaling else 1
        return (sums[own] - sums[other]) * (distance if model.rescaling == "slack" else 1), distance

    by_class = [[constraint(own, other) for other in range(4) if other != own] for own in range(4)]
    problem = MaxMargin(X, by_class, model.alpha, np.ones(len(graph)))
    return problem(np.linalg.pinv(sums) @ weights_of(model)) / problem.minimum() - 1


def orthogonal_excess(model, edges):
    """Every node has weights here, also those that the classifier leaves at zero."""
    graph, paths = paths_of(edges)
    graph.add_edges_from(("top", node) for node, degree in list(graph.in_degree) if not degree)
    nodes = [node for node in graph if node != "top"]
    unit, alive = dict(zip(nodes, np.eye(len(nodes)), strict=True)), set().union(*paths)
    by_class = [
        [
            (unit[node] - unit[sibling], 1)
            for node in path
            for sibling in graph[next(graph.predecessors(node))]
            if sibling != node and sibling in alive
        ]
        for path in paths
    ]
    below = [nx.descendants(graph, node) for node in nodes]
    W = sum(
        np.outer(unit[f"below {child}" if parent == child else child], w)
        for (parent, child), w in zip(model.edges_, weights_of(model), strict=True)
    )
    pairs = [(u, nodes.index(v)) for u in range(len(nodes)) for v in below[u]]
    pairs = [pair for pair in pairs if W[list(pair)].any(axis=1).all()]
    sizes = [1 + len(descendants) for descendants in below]
    problem = MaxMargin(X, by_class, model.alpha, sizes, pairs, model.coupling_)
    return problem(W) / problem.minimum() - 1


@pytest.mark.parametrize("rescaling", ["margin", "slack", None])
@pytest.mark.parametrize("graph", GRAPHS)
def test_svc_objective(graph, rescaling):
    model = HierarchicalSVC(Hierarchy(GRAPHS[graph]), rescaling=rescaling, **TIGHT).fit(X, y)
    assert -1e-6 < svc_excess(model, GRAPHS[graph]) < model.dual_gap_ + 1e-6 < 2e-4


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), share=st.sampled_from([0, 1, 10]), alpha=st.floats(0.1, 10))
def test_svc_objective_with_rare_features(seed, share, alpha):
    rows = sp.random_array((16, 6), density=0.25, format="csr", rng=seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_ascent, "_RARE_SHARE", share)
        model = HierarchicalSVC(Hierarchy(DEEP), alpha=alpha, **TIGHT).fit(rows, y)
    assert -1e-6 < svc_excess(model, DEEP, rows) < model.dual_gap_ + 1e-6


def test_svc_without_edges_is_crammer_and_singer():
    X, y, _ = small_corpora(n_classes=30, n_samples=100)
    ours = HierarchicalSVC(Hierarchy([], range(30)), alpha=2, **TIGHT | {"tol": 1e-5}).fit(X, y)
    theirs = LinearSVC(multi_class="crammer_singer", C=0.5, tol=1e-7, random_state=0)
    assert_allclose(weights_of(ours), weights_of(theirs.fit(dense(X), y)), atol=3e-3)


@pytest.mark.parametrize("share", [0, 10], ids=["frequent", "rare"])
@pytest.mark.parametrize("edges", [DEEP, GRAPHS["tree"], GRAPHS["inner labels"], GRAPHS["forest"]])
def test_orthogonal_objective(edges, share, monkeypatch):
    monkeypatch.setattr(_ascent, "_RARE_SHARE", share)
    model = OrthogonalTransferClassifier(Hierarchy(edges), alpha=0.5, **TIGHT).fit(X, y)
    assert -1e-5 < orthogonal_excess(model, edges) < model.dual_gap_ + 1e-6 < 2e-4


def test_the_coupling_is_a_share_of_the_largest_convex_one():
    model = OrthogonalTransferClassifier(Hierarchy(DEEP), orthogonality=0.5).fit(X, y)
    # The nodes 11, 12, 2, 0 and 1.
    pairs = nx.to_numpy_array(nx.Graph([(0, 1), (0, 2), (0, 3), (0, 4), (1, 3), (1, 4)]))
    comparison = np.diag([5, 3, 1, 1, 1]) - 2 * model.coupling_ * pairs
    assert np.linalg.eigvalsh(comparison)[0] == pytest.approx(0, abs=1e-12)


def test_orthogonality_turns_children_away_from_their_parents():
    def overlap(orthogonality):
        model = OrthogonalTransferClassifier(Hierarchy(DEEP), alpha=0.5, **TIGHT)
        model.set_params(orthogonality=orthogonality)
        w = dict(zip(model.fit(X, y).edges_[:, 1], weights_of(model), strict=True))
        return sum(abs(w[u] @ w[v]) for u in (11, 12) for v in nx.descendants(nx.DiGraph(DEEP), u))

    assert overlap(0.9) < 0.8 * overlap(0)


def test_orthogonal_transfer_predicts_top_down():
    model = OrthogonalTransferClassifier(Hierarchy(DEEP), random_state=0).fit(X, y)
    queries = 3 * np.random.default_rng(1).normal(size=(200, 3))
    graph, expected = nx.DiGraph(DEEP), []
    for scores in queries @ model.coef_.T + model.intercept_:
        node, by_node = 10, dict(zip(model.edges_[:, 1], scores, strict=True))
        while graph[node]:
            node = max(graph[node], key=by_node.get)
        expected.append(node)
    assert set(expected) == set(y)
    assert_array_equal(model.predict(queries), expected)
    assert_array_equal(model.decision_function(queries) > 0, np.eye(4)[expected])


@pytest.mark.parametrize("labels", [y, np.where(y > 1, 3, 0)], ids=["four", "two"])
def test_svc_scores_are_linear(labels):
    model = HierarchicalSVC(Hierarchy(DEEP), intercept_scaling=3).fit(X, labels)
    scores = model.decision_function(sp.csr_array(X))
    assert_allclose(scores, (X @ model.coef_.T + model.intercept_).squeeze(), atol=1e-5)
    best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
    assert_array_equal(model.predict(X), model.classes_[best])


@pytest.mark.parametrize(
    ("make", "excess"),
    [(HierarchicalSVC, svc_excess), (OrthogonalTransferClassifier, orthogonal_excess)],
)
def test_stopping_early_reports_a_true_bound(make, excess):
    with pytest.warns(ConvergenceWarning, match="After 1 rounds.*Raise max_iter") as caught:
        model = make(Hierarchy(DEEP), alpha=0.5, max_iter=1, **TIGHT).fit(X, y)
    assert caught[0].filename == __file__
    assert 1e-3 < excess(model, DEEP) < model.dual_gap_


@both_classifiers
def test_a_weight_equals_repeated_rows(make):
    counts, model = np.arange(16) % 3, make(Hierarchy(DEEP), alpha=2, **TIGHT | {"tol": 1e-5})
    rows = np.repeat(np.arange(16), counts)
    assert_allclose(
        weights_of(model.fit(X, y, counts)), weights_of(model.fit(X[rows], y[rows])), atol=1e-2
    )


@both_classifiers
def test_unscaled_features_converge(make):
    shifted = X * [1, 30, 1000] + 500
    assert make(Hierarchy(DEEP), random_state=0).fit(shifted, y).dual_gap_ <= 0.05


@both_classifiers
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rows_without_features(make, fit_intercept):
    model = make(Hierarchy(DEEP), fit_intercept=fit_intercept).fit(sp.csr_array((16, 3)), y)
    assert np.isfinite(model.decision_function(X)).all()


@both_classifiers
def test_many_classes_with_a_learned_hierarchy(make):
    X, y, _ = small_corpora(n_classes=300, n_samples=500, n_features=3000)
    model = make(n_jobs=2, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    scores = pickle.loads(pickle.dumps(model)).decision_function(sp.vstack([X] * 3))[-500:]
    assert_array_equal(model.predict_top_k(X, 3)[1], -np.sort(-scores)[:, :3])
    pruned = make(prune=0.1, random_state=0).fit(X, y)
    assert np.count_nonzero(dense(pruned.coef_)) < np.count_nonzero(dense(model.coef_))


@both_classifiers
def test_stock_search(make):
    search = GridSearchCV(make(Hierarchy(DEEP)), {"alpha": [0.01, 0.1]}, cv=2)
    assert search.fit(np.eye(4)[y], y).best_score_ == 1


@both_classifiers
def test_refusals(make):
    with pytest.raises(ValueError, match="one label a row"):
        make().fit(X, np.eye(4)[y])
    with pytest.raises(ValueError, match="cycle"):
        make(Hierarchy(CYCLE)).fit(X, y)
    with pytest.raises(MemoryError, match=r"about .* GB for 4 classes"):
        make(max_memory=1e-9).fit(X, y)
    with pytest.raises(ValueError, match="Raise alpha"):
        make(alpha=1e-20).fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (HierarchicalSVC(rescaling="both"), "rescaling must be"),
        (HierarchicalSVC(max_memory=0), "max_memory must be"),
        (OrthogonalTransferClassifier(orthogonality=1), "under 1"),
        (OrthogonalTransferClassifier(Hierarchy(GRAPHS["dag"])), "several parents"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)

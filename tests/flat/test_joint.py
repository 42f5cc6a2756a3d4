"""The joint penalties against independent solvers, and the estimators built on them."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_score

from sklearn_mtl import Hierarchy, MultiHierarchyClassifier, MultiTaskClassifier, STLClassifier
from sklearn_mtl._flat._joint import _graph

from ..checks import classifier_checks
from ..oracles import (
    LOSSES,
    SLOPES,
    TIGHT,
    Objective,
    dense,
    signs,
    small_corpora,
    weights_of,
    with_constant,
)

REGULARIZERS = ["l21", "trace", "graph"]
EXACT = {"tol": 1e-5, "prune": 0, "random_state": 0}


class Joint:
    """The documented objective, for signed costs of shape rows x tasks."""

    def __init__(self, model, X, costs, links=None):
        self.model, self.costs = model, costs
        self.X = with_constant(X, model.intercept_scaling * model.fit_intercept)
        if links is not None:
            self.laplacian = np.diag(links.sum(axis=1)) - links

    def loss(self, W):
        margins = np.sign(self.costs) * (self.X @ W.T)
        value = np.vdot(abs(self.costs), LOSSES[self.model.loss](margins))
        return value, (self.costs * SLOPES[self.model.loss](margins)).T @ self.X

    def __call__(self, W):
        if self.model.regularizer == "graph":
            omega = np.vdot(W, self.laplacian @ W)
        elif self.model.regularizer == "l21":
            omega = np.linalg.norm(W[:, :-1], axis=0).sum()
        else:
            omega = np.linalg.norm(W[:, :-1], "nuc")
        return self.loss(W)[0] + self.model.alpha / 2 * (
            np.vdot(W, W) + self.model.coupling * omega
        )

    def minimiser(self):
        """Run L-BFGS. Either norm is the least ``(|A|^2 + |B|^2) / 2`` over factors of W."""
        alpha, kind = self.model.alpha, self.model.regularizer
        strength = alpha * self.model.coupling
        n_tasks, n_weights = self.costs.shape[1], self.X.shape[1]
        shape = {"graph": (0,), "l21": (n_weights - 1,), "trace": (n_tasks, n_tasks)}[kind]

        def unpack(point):
            A, B = point[: n_tasks * n_weights].reshape(n_tasks, -1), point[n_tasks * n_weights :]
            B, W = B.reshape(shape), A.copy()
            if kind != "graph":
                W[:, :-1] = B * A[:, :-1] if kind == "l21" else B @ A[:, :-1]
            return A[:, :-1], B, W

        def smooth(point):
            A, B, W = unpack(point)
            value, G = self.loss(W)
            value, G = value + alpha / 2 * np.vdot(W, W), G + alpha * W
            if kind == "graph":
                pull = strength * self.laplacian @ W
                return value + np.vdot(W, pull) / 2, (G + pull).ravel()
            F = G[:, :-1]
            dA, dB = (B * F, (A * F).sum(axis=0)) if kind == "l21" else (B.T @ F, F @ A.T)
            G[:, :-1], dB = dA + strength / 2 * A, dB + strength / 2 * B
            return value + strength / 4 * (np.vdot(A, A) + np.vdot(B, B)), np.append(G, dB)

        start = np.random.default_rng(0).normal(size=n_tasks * n_weights + np.prod(shape))
        options = TIGHT | {"ftol": 1e-13, "maxcor": 10}
        return unpack(minimize(smooth, start, jac=True, method="L-BFGS-B", options=options).x)[2]

    def excess(self, W):
        return self(W) / self(self.minimiser()) - 1


def one_vs_rest(y):
    return signs(y[:, None] == np.unique(y))


@pytest.fixture(scope="module")
def corpus():
    return small_corpora(n_classes=6, n_samples=48, n_features=60)[:2]


# MultiTaskClassifier


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_matches_an_independent_solver(corpus, regularizer, loss):
    X, y = corpus
    model = MultiTaskClassifier(regularizer, loss=loss, alpha=0.1, coupling=6, **EXACT).fit(X, y)
    objective = Joint(model, X, one_vs_rest(y), dense(model.graph_))
    assert abs(objective.excess(weights_of(model))) < 1e-5
    apart = STLClassifier(loss=loss, alpha=0.1).fit(X, y)
    assert objective(weights_of(apart)) > 1.01 * objective(weights_of(model))


@settings(max_examples=15)
@given(
    seed=st.integers(0, 1000),
    regularizer=st.sampled_from(REGULARIZERS),
    coupling=st.sampled_from([0.1, 2, 30]),
    scale=st.sampled_from([0.3, 1, 5]),
    constant=st.sampled_from([0, 1, 3]),
    tol=st.sampled_from([1e-2, 1e-4]),
)
def test_the_gap_bounds_the_excess_with_masks_and_weights(
    seed, regularizer, coupling, scale, constant, tol
):
    rng = np.random.default_rng(seed)
    X, y = scale * rng.normal(0.5, size=(25, 8)), rng.random((25, 4)) < 0.3
    mask, weights = rng.random(y.shape) < 0.7, rng.integers(0, 4, 25)
    links = np.triu(rng.random((4, 4)), 1)
    model = MultiTaskClassifier(regularizer, coupling=coupling, graph=links, alpha=0.5, **EXACT)
    model.set_params(tol=tol, fit_intercept=constant > 0, intercept_scaling=constant or 1)
    model.fit(X, y, weights, task_mask=sp.coo_array(mask) if seed % 2 else mask)
    objective = Joint(model, X, signs(y) * mask * weights[:, None], links + links.T)
    assert -1e-6 < objective.excess(weights_of(model)) <= model.dual_gap_ + 1e-6
    assert model.dual_gap_ <= tol


def test_graph_with_the_hinge(corpus):
    X, y = corpus
    model = MultiTaskClassifier("graph", loss="hinge", alpha=1, coupling=2, **EXACT).fit(X, y)
    links, X = dense(model.graph_), with_constant(X)
    penalty = np.eye(6) + 2 * (np.diag(links.sum(axis=1)) - links)
    rows = block_diag(*(X * column[:, None] for column in one_vs_rest(y).T))
    objective = Objective("hinge", rows, np.kron(penalty, np.eye(X.shape[1])))
    assert abs(objective.excess(weights_of(model).ravel())) < 2e-5


def test_l21_drops_the_features_that_the_optimum_drops(corpus):
    X, y = corpus
    counts = []
    for coupling in (1, 10, 15):
        model = MultiTaskClassifier("l21", alpha=0.1, coupling=coupling, **EXACT).fit(X, y)
        norms = np.linalg.norm(Joint(model, X, one_vs_rest(y)).minimiser()[:, :-1], axis=0)
        kept = dense(model.coef_).any(axis=0)
        assert kept[norms > 0.01].all()
        assert not kept[norms < 1e-4].any()
        counts.append(kept.sum())
    assert counts[0] > counts[1] > counts[2] > 0


def test_the_trace_norm_finds_a_planted_rank():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 15))
    y = X @ rng.normal(size=(15, 2)) @ rng.normal(size=(2, 10)) > 0
    ranks = [
        np.linalg.matrix_rank(MultiTaskClassifier("trace", alpha=1, coupling=c).fit(X, y).coef_)
        for c in (0, 100)
    ]
    assert ranks[0] > 8
    assert ranks[1] == 2


@pytest.mark.parametrize("regularizer", ["l21", "trace"])
def test_a_strong_penalty_leaves_the_intercepts(corpus, regularizer):
    model = MultiTaskClassifier(regularizer, coupling=1e6, **EXACT).fit(*corpus)
    assert not dense(model.coef_).any()
    assert_allclose(1 / (1 + np.exp(-model.intercept_)), np.bincount(corpus[1]) / 48, atol=0.01)


@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_no_coupling_is_stl(corpus, regularizer):
    model = MultiTaskClassifier(regularizer, coupling=0, **EXACT).fit(*corpus)
    assert_allclose(weights_of(model), weights_of(STLClassifier(**EXACT).fit(*corpus)), atol=0.03)


@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_empty_rows_and_tasks(regularizer):
    y = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 1, 0]])
    for X in (np.zeros((4, 2)), np.eye(4)):
        for fit_intercept in (True, False):
            model = MultiTaskClassifier(regularizer, fit_intercept=fit_intercept)
            scores = model.fit(X, y, task_mask=np.tile([1, 1, 0], (4, 1))).decision_function(X)
            assert np.isfinite(scores).all()
            assert not scores[:, 2].any()


@pytest.mark.parametrize("regularizer", ["l21", "graph"])
def test_many_pruned_tasks_on_any_number_of_threads(regularizer, monkeypatch):
    monkeypatch.setattr(_graph, "_SMALL_MODEL", 0)
    X, y, _ = small_corpora(n_classes=70, n_samples=300, n_features=400)
    model = MultiTaskClassifier(regularizer, coupling=2, random_state=0)
    pruned = weights_of(model.fit(X, y))
    assert_array_equal(pruned, weights_of(model.set_params(n_jobs=2).fit(X, y)))
    whole = weights_of(model.set_params(prune=0, tol=1e-3).fit(X, y))
    assert np.count_nonzero(pruned) < 0.9 * np.count_nonzero(whole)
    objective = Joint(model, X, one_vs_rest(y), dense(model.graph_))
    assert objective(pruned) < 1.01 * objective(whole)


def test_pruning_does_not_hold_the_gap_open(monkeypatch):
    monkeypatch.setattr(_graph, "_SMALL_MODEL", 0)
    X, y, _ = small_corpora(n_classes=20, n_samples=200, n_features=400)
    model = MultiTaskClassifier("graph", coupling=5, prune=0.2, tol=1e-4, random_state=0)
    assert model.fit(X, y).dual_gap_ <= 1e-4


def test_pruning_that_must_hold_the_gap_open_ends_the_fit(monkeypatch):
    monkeypatch.setattr(_graph, "_SMALL_MODEL", 0)
    monkeypatch.setattr(_graph, "_LARGE_MODEL", 0)
    X, y, _ = small_corpora(n_classes=20, n_samples=200, n_features=400)
    with pytest.warns(ConvergenceWarning, match="lower prune"):
        model = MultiTaskClassifier("graph", coupling=5, prune=0.2, tol=1e-4, random_state=0).fit(
            X, y
        )
    assert model.n_iter_ < 50


@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_warm_start_and_max_iter(corpus, regularizer):
    model = MultiTaskClassifier(regularizer, coupling=10, warm_start=True, **EXACT)
    n_cold = model.fit(*corpus).n_iter_
    assert model.fit(*corpus).n_iter_ < n_cold
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model.set_params(warm_start=False, max_iter=1).fit(*corpus)


def test_graph_on_a_card(corpus, card):
    model = MultiTaskClassifier("graph", coupling=2, device="cuda", prune=0).fit(*corpus)
    objective = Joint(model, corpus[0], one_vs_rest(corpus[1]), dense(model.graph_))
    assert objective.excess(weights_of(model)) < model.tol


def test_graphs_in_every_form():
    X, y = np.eye(3), np.array(["a", "b", "c"])
    expected = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]])
    for graph in (
        [("a", "c"), ("c", "a"), ("b", "b"), ("b", "unseen")],
        np.array([["c", "a"]]),
        np.triu(expected) + np.eye(3),
        sp.csr_matrix(expected),
    ):
        model = MultiTaskClassifier("graph", graph=graph)
        assert_array_equal(dense(model.fit(X, y).graph_), expected)
        assert_array_equal(dense(model.set_params(classes=y).fit(X, np.eye(3)).graph_), expected)


def test_the_default_graph_links_similar_classes():
    X = [[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [1, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0, 1]]
    graph = MultiTaskClassifier("graph").fit(X, range(5)).graph_
    assert np.argwhere(np.triu(dense(graph))).tolist() == [[0, 2], [1, 3]]


def test_the_trace_norm_refuses_what_would_not_fit():
    X, y = sp.eye_array(100_000, format="csr"), np.arange(100_000) % 5000
    with pytest.raises(MemoryError, match=r"about \d+(\.\d)? GB .* max_memory=8"):
        MultiTaskClassifier("trace").fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "data", "message"),
    [
        ({"regularizer": "l1"}, {}, "regularizer must be one of"),
        ({"coupling": -1}, {}, "coupling must be"),
        ({"regularizer": "l21", "loss": "hinge"}, {}, "smooth loss"),
        ({"regularizer": "trace", "alpha": 1e-60}, {}, "Raise alpha"),
        ({"regularizer": "l21", "alpha": 1e-60}, {}, "Raise alpha"),
        ({"graph": [("x", "y")]}, {}, "No edge of graph joins"),
        ({"graph": [(0, 1, 2)]}, {}, "must be a pair"),
        ({"graph": 3}, {}, "list of pairs"),
        ({"graph": np.eye(4)}, {}, r"expected \(3, 3\)"),
        ({"graph": np.eye(3) - 1}, {}, "not the Laplacian"),
        ({}, {"task_mask": np.ones((3, 2))}, r"expected \(3, 3\)"),
        ({}, {"task_mask": np.full((3, 3), 2)}, "only True and False"),
    ],
)
def test_bad_input(parameters, data, message):
    with pytest.raises(ValueError, match=message):
        MultiTaskClassifier("graph").set_params(**parameters).fit(np.eye(3), [0, 1, 2], **data)


# MultiHierarchyClassifier

# "A" is a class as well as an inner node, and "b1" is a label in both hierarchies.
FIRST = Hierarchy.from_paths(["root/A/a1", "root/A/a2", "root/B/b1", "root/B/unused"])
SECOND = Hierarchy.from_paths(["P/p1", "P/b1", "q"])
CLASSES = [["A", "a1", "a2", "b1"], ["b1", "p1", "q"]]
TABLE = 3 * [["a1", "p1"], ["a2", "b1"], ["b1", "q"], ["A", None], [None, "q"], ["a1", "p1"]]
# The tasks in the model's order: classes, then inner nodes. Each has its hierarchy and its labels.
TASKS = [(h, [label]) for h in (0, 1) for label in CLASSES[h]]
TASKS += [(0, ["A", "a1", "a2"]), (0, ["b1"]), (1, ["b1", "p1"])]
WITHIN = [(0, 7), (1, 7), (2, 7), (3, 8), (4, 9), (5, 9)]
ACROSS = [(1, 5), (2, 4), (3, 6), (8, 6), (7, 9)]
INDICATOR = np.array([[row[h] in labels for h, labels in TASKS[:7]] for row in TABLE])


@pytest.fixture(scope="module")
def documents():
    return np.tile(np.eye(6), (3, 1)) + np.random.default_rng(0).normal(0, 0.1, (18, 6))


@pytest.mark.parametrize("setting", ["stl", "shmtl", "mhmtl"])
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_settings_match_an_independent_solver(documents, regularizer, setting):
    model = MultiHierarchyClassifier([FIRST, SECOND], setting=setting, regularizer=regularizer)
    model.set_params(alpha=0.2, coupling=4, **EXACT).fit(documents, TABLE)
    assert model.inner_nodes_ == [(0, "A"), (0, "B"), (1, "P")]
    W = np.r_[weights_of(model), np.c_[dense(model.inner_coef_), model.inner_intercept_]]

    costs = np.array([[signs(row[h] in own) * bool(row[h]) for h, own in TASKS] for row in TABLE])
    links = np.zeros((10, 10))
    for a, b in WITHIN + ACROSS:
        links[a, b] = links[b, a] = 1
    sources = np.array([h for h, _ in TASKS])
    model.coupling *= setting != "stl"
    for group in [sources == 0, sources == 1] if setting == "shmtl" else [sources >= 0]:
        objective = Joint(model, documents, costs[:, group], links[group][:, group])
        assert abs(objective.excess(W[group])) < 1e-5


def test_given_cross_edges(documents):
    edges = [((0, "B"), (1, "P")), ((0, "unused"), (1, "q"))]
    model = MultiHierarchyClassifier([FIRST, SECOND], cross_edges=edges).fit(documents, TABLE)
    assert model.cross_edges_ == edges[:1]


def test_weights_count_in_the_jaccard_index():
    flat = Hierarchy.from_edges([], nodes=[0, 1])
    y = [[0, 0], [0, 1], [1, 0], [1, 1]]
    for weights, partner in ([5, 1, 1, 5], 0), ([1, 5, 5, 1], 1):
        model = MultiHierarchyClassifier([flat, flat]).fit(np.eye(4), y, weights)
        assert model.cross_edges_ == [((0, 0), (1, partner)), ((0, 1), (1, 1 - partner))]


def test_tables_and_indicators_give_one_model(documents):
    table = MultiHierarchyClassifier([FIRST, SECOND], random_state=0).fit(documents, TABLE)
    stacked = MultiHierarchyClassifier([FIRST, SECOND], classes=CLASSES, random_state=0)
    stacked.fit(documents, sp.csr_matrix(INDICATOR))
    assert_array_equal(table.decision_function(documents), stacked.decision_function(documents))
    assert table.classes_.tolist() == CLASSES[0] + CLASSES[1]
    assert isinstance(stacked.predict(documents), sp.csr_matrix)

    # Rows 0 to 2 of these have two labels and row 3 has one: seven in all.
    X, wrong = documents[:4], [["a2", "p1"], *TABLE[1:4]]
    assert table.predict(X)[:3].tolist() == TABLE[:3]
    assert table.score(X, wrong) == pytest.approx(6 / 7)
    assert table.score(X, wrong, [0, 1, 1, 1]) == 1
    assert stacked.score(X[[1, 1, 2]], INDICATOR[[0, 1, 2]]) == pytest.approx(2 / 3)


def test_predictions_stay_within_a_hierarchy(documents):
    model = MultiHierarchyClassifier([FIRST, SECOND]).fit(documents, TABLE)
    model = pickle.loads(pickle.dumps(model))
    probabilities = model.predict_proba(documents)
    for number in (0, 1):
        assert_allclose(probabilities[:, model.class_hierarchies_ == number].sum(axis=1), 1)
        labels, _ = model.predict_top_k(documents, 9, hierarchy=number)
        assert sorted(labels[0]) == CLASSES[number]
        assert_array_equal(labels[:, 0], model.predict(documents)[:, number])


def test_data_frames_with_gaps_and_learned_trees(documents):
    pd = pytest.importorskip("pandas")
    y = pd.DataFrame({"name": [row[0] for row in TABLE], "code": 3 * [7, 8, 9, np.nan, 9, 7]})
    model = MultiHierarchyClassifier([FIRST, None])
    assert model.fit(documents, y).predict(documents[:2]).tolist() == [["a1", 7], ["a2", 8]]
    assert cross_val_score(model, documents, y, cv=KFold(3)).min() > 0.8


def test_a_hierarchy_may_have_cycles():
    hierarchy = Hierarchy.from_edges(map(tuple, ["pq", "qp", "pa", "pb", "qc"]))
    model = MultiHierarchyClassifier([hierarchy]).fit(np.eye(3), list("abc"))
    assert model.predict(np.eye(3)).tolist() == list("abc")


def test_warm_start_finds_the_inner_nodes_again(documents):
    model = MultiHierarchyClassifier([FIRST, SECOND], coupling=5, warm_start=True, **EXACT)
    n_cold = model.fit(documents, TABLE).n_iter_
    assert model.fit(documents, TABLE).n_iter_ < n_cold / 2


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"hierarchies": [[("a", "b")]]}, TABLE, "list of Hierarchy"),
        ({"setting": "all"}, TABLE, "setting must be"),
        ({}, [row[0] for row in TABLE], "a column for each of the 2"),
        ({}, INDICATOR, "classes="),
        ({}, 18 * [[["a1", "a2"], ["q"]]], "one label or None in each cell"),
        ({}, 18 * [["a1", None]], "Column 1 of y has no label"),
        ({}, 18 * [["p1", "q"]], "not in the hierarchy"),
        ({"classes": CLASSES[0]}, INDICATOR, "a list of labels for each"),
        ({"classes": CLASSES}, INDICATOR[:, 1:], "indicator matrix of 7 columns"),
        ({"classes": CLASSES}, TABLE, "indicator matrix of 7 columns"),
        ({"cross_edges": [("A", "P")]}, TABLE, r"names like \(0, 'A'\)"),
    ],
)
def test_bad_hierarchy_input(documents, parameters, y, message):
    with pytest.raises(ValueError, match=message):
        MultiHierarchyClassifier([FIRST, SECOND]).set_params(**parameters).fit(documents, y)


@classifier_checks(
    [MultiTaskClassifier(), MultiHierarchyClassifier()],
    variants=[MultiTaskClassifier("trace"), MultiTaskClassifier("graph")],
)
def test_check(estimator, check):
    check(estimator)

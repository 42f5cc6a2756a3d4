"""Taxonomy repair: the edits, the criteria behind them, and the two meta-estimators."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize

from sklearn_mtl import (
    Hierarchy,
    HierCostClassifier,
    STLClassifier,
    TaxonomyFlattener,
    TaxonomyRewirer,
    TopDownClassifier,
)
from sklearn_mtl._data._labels import encode_labels
from sklearn_mtl._hierarchical._repair._criteria import objectives, outliers
from sklearn_mtl._hierarchical._repair._draft import Draft
from sklearn_mtl._hierarchical._repair._problem import Problem
from sklearn_mtl._hierarchical._repair._similarity import nearest_classes
from sklearn_mtl.datasets import make_hierarchical_corpus

from ..checks import classifier_checks

FLATTENERS = ["global_inf", "level_inf", "level", "validation", "bound"]
every_method = pytest.mark.parametrize(
    "repairer",
    [TaxonomyFlattener(method=method, max_refits=4, random_state=0) for method in FLATTENERS]
    + [
        TaxonomyRewirer(method=m, max_refits=4, random_state=0)
        for m in ("filter", "pairs", "search")
    ],
    ids=lambda repairer: repairer.method,
)


def tree(text):
    """Each word is a parent and its children, with a letter for each node."""
    return Hierarchy([(word[0], child) for word in text.split() for child in word[1:]])


def topics(groups, n_rows=10):
    """Return rows in which each letter has a word of its own and one of its group."""
    labels = [(label, number) for number, group in enumerate(groups.split()) for label in group]
    centres = np.c_[np.eye(len(labels)), 2 * np.eye(len(labels))[[n for _, n in labels]]]
    return centres.repeat(n_rows, axis=0), np.repeat([label for label, _ in labels], n_rows)


def replay(hierarchy, edits, classes):
    """Apply the list of edits with networkx."""
    graph = hierarchy.to_networkx()
    for operation, node, old, new in edits:
        if operation == "flatten":
            children = list(graph.successors(node))
            graph.add_edges_from([(p, c) for p in graph.predecessors(node) for c in children])
            graph.remove_edges_from([(node, child) for child in children])
        if operation == "delete" or (operation == "flatten" and node not in classes):
            assert not graph.out_degree(node)
            graph.remove_node(node)
        elif operation != "flatten":
            graph.add_node(node)
            if old is not None:
                graph.remove_edge(old, node)
            if new is not None:
                graph.add_edge(new, node)
    assert nx.is_directed_acyclic_graph(graph)
    return Hierarchy.from_networkx(graph)


@pytest.fixture(scope="module")
def corpus():
    data = make_hierarchical_corpus(1500, n_classes=60, n_features=2000, random_state=0)
    data.X, data.X_test = (sp.csr_array(normalize(X.sqrt())) for X in (data.X_train, data.X_test))
    data.y = data.y_train
    return data


class Oracle(ClassifierMixin, BaseEstimator):
    """Reads the label from X, but confuses two classes unless the hierarchy pleases it."""

    fits = 0

    def __init__(self, hierarchy=None, confusions=()):
        self.hierarchy = hierarchy
        self.confusions = confusions

    def fit(self, X, y):
        Oracle.fits += 1
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        parents = {child: parent for parent, child in self.hierarchy.to_edges()}
        wrong = {a: b for (a, b), is_mended in self.confusions if not is_mended(parents)}
        return np.array([wrong.get(chr(int(x)), chr(int(x))) for x in X[:, 0]])


def search_with_oracle(repairer, hierarchy, *confusions):
    y = hierarchy.nodes[hierarchy.is_leaf].repeat(5).astype(str)
    Oracle.fits = 0
    repairer.set_params(estimator=Oracle(hierarchy, confusions), random_state=0)
    return repairer.fit(np.array([[ord(label)] for label in y], float), y)


@classifier_checks(
    [TaxonomyFlattener(), TaxonomyRewirer()],
    variants=[
        TaxonomyFlattener(TopDownClassifier(branching=2, max_leaves=2, random_state=0)),
        TaxonomyRewirer(method="search", max_refits=1),
    ],
)
def test_estimator_check(estimator, check):
    check(estimator)


# All methods


@every_method
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_edits_explain_the_result_and_lose_no_class(repairer, seed, is_dag, multi_label):
    rng = np.random.default_rng(seed)
    n_nodes = rng.integers(3, 25)
    edges = [(rng.integers(v), v) for v in range(rng.integers(1, 3), n_nodes)]
    edges += [(rng.integers(v), v) for v in rng.integers(2, n_nodes, 5 * is_dag)]
    hierarchy = Hierarchy(edges, range(n_nodes))
    classes = np.union1d(np.flatnonzero(hierarchy.is_leaf)[1:], rng.choice(n_nodes, 2, False))
    codes = np.arange(80) % len(classes)
    X = rng.normal(size=(len(classes), 6))[codes] + rng.normal(size=(80, 6))
    y = classes[codes]
    if multi_label:
        y = (y[:, None] == classes) | (rng.random((80, len(classes))) < 0.05)

    model = clone(repairer).set_params(hierarchy=hierarchy, classes=classes).fit(X, y)
    assert model.hierarchy_ == replay(hierarchy, model.edits_, classes)
    assert model.estimator_.hierarchy_ == model.hierarchy_
    assert model.original_hierarchy_ == hierarchy
    assert model.hierarchy_.is_forest or is_dag
    leaves = model.hierarchy_.nodes[model.hierarchy_.is_leaf].tolist()
    assert set(hierarchy.nodes[hierarchy.is_leaf]) <= set(leaves)
    assert set(leaves) <= {*hierarchy.nodes[hierarchy.is_leaf], *classes}
    assert model.predict(X).shape == y.shape


@every_method
def test_fit_equals_the_estimator_on_the_exported_edges(repairer, corpus):
    estimator = TopDownClassifier(corpus.hierarchy, loss="log_loss", alpha=0.1, random_state=0)
    model = clone(repairer).set_params(estimator=estimator).fit(corpus.X, corpus.y)
    assert not hasattr(estimator, "classes_")
    assert estimator.hierarchy is corpus.hierarchy
    assert clone(model).fit(corpus.X, corpus.y).edits_ == model.edits_

    model, X = pickle.loads(pickle.dumps(model)), corpus.X_test[:50]
    estimator.set_params(hierarchy=Hierarchy.from_edges(model.hierarchy_.to_edges()))
    estimator.fit(corpus.X, corpus.y)
    for name in ["predict", "decision_function", "predict_proba", "predict_top_k", "predict_node"]:
        np.testing.assert_equal(getattr(model, name)(X), getattr(estimator, name)(X))


@every_method
def test_other_estimators_and_learned_trees(repairer, corpus):
    model = clone(repairer).set_params(estimator=HierCostClassifier(alpha=0.1), max_refits=1)
    model.fit(corpus.X[:500], corpus.y[:500])
    assert set(corpus.y[:500]) < set(model.hierarchy_.nodes)
    assert model.estimator_.hierarchy_ == model.hierarchy_
    assert not hasattr(model, "predict_node")


@every_method
def test_rows_without_weight_have_no_say(repairer, corpus):
    model = clone(repairer).set_params(estimator=TopDownClassifier(random_state=0))
    model.set_params(hierarchy=corpus.hierarchy)
    weights = np.arange(len(corpus.y)) % 3
    noisy = np.where(weights, corpus.y, np.roll(corpus.y, 1))
    # Every class must stay in y, since the filter's scale depends on their number.
    noisy = np.where(np.isin(corpus.y, corpus.y[weights > 0]), noisy, corpus.y)
    edits = [clone(model).fit(corpus.X, y, weights).edits_ for y in (corpus.y, noisy)]
    assert edits[0] == edits[1]


@pytest.mark.parametrize("method", ["global_inf", "validation"])
def test_nothing_changes_without_rows_to_hold_out(method):
    model = TaxonomyFlattener(hierarchy=tree("rAB Aab Bcd"), method=method)
    assert model.fit(np.eye(4), list("abcd")).edits_ == []


def test_grid_search_on_a_data_frame():
    X, y = topics("abc def")
    X = pd.DataFrame(X).add_prefix("word")
    model = TaxonomyRewirer(TopDownClassifier(), hierarchy=tree("rAB Aabd Bcef"))
    search = GridSearchCV(model, {"estimator__alpha": [0.1, 1], "n_neighbors": [1, 2]}, cv=2)
    assert search.fit(X, y).best_score_ == 1
    assert search.best_estimator_.feature_names_in_.tolist() == X.columns.tolist()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TaxonomyFlattener(STLClassifier()), "with a hierarchy parameter"),
        (TaxonomyFlattener(hierarchy=[("r", "a")]), "must be a Hierarchy"),
        (TaxonomyFlattener(hierarchy=tree("rab")), "not in the hierarchy"),
        (TaxonomyFlattener(hierarchy=tree("rabcd ar")), "cycle"),
        (TaxonomyFlattener(method="meta"), "method must be"),
        (TaxonomyFlattener(n_deviations=-1), "n_deviations"),
        (TaxonomyFlattener(hierarchy=tree("rAcd Aab"), levels=2), "1 inner level"),
        (TaxonomyFlattener(hierarchy=tree("rAcd Aab"), levels="top"), "levels must"),
        (TaxonomyRewirer(max_refits=0), "max_refits"),
        (TaxonomyRewirer(n_neighbors=0), "n_neighbors"),
        (TaxonomyRewirer(min_similarity=1), "min_similarity"),
    ],
)
def test_bad_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(4), list("abcd"))
    with pytest.raises(NotFittedError):
        model.predict(np.eye(4))


def test_an_indicator_needs_the_names_of_its_columns():
    y = sp.csr_array(np.eye(4, dtype=int))
    with pytest.raises(ValueError, match="classes must name each of"):
        TaxonomyRewirer(hierarchy=tree("rabcd")).fit(y, y)
    model = TaxonomyRewirer(TopDownClassifier(tree("rabcd"), classes=list("dcba"), alpha=0.01))
    assert (model.fit(y, y).predict(y) != y).nnz == 0


# Flattening


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (None, "rCDcf CEa Ebg Dde"),
        (-1, "rAB ACc BDf Cabg Dde"),
        (2, "rAB AEac Bdef Ebg"),
        ([1, 3], "rCDcf Cabg Dde"),
    ],
)
def test_levels(levels, expected):
    hierarchy = tree("rAB ACc BDf CEa Ebg Dde")
    model = TaxonomyFlattener(hierarchy=hierarchy, method="level", levels=levels)
    assert model.fit(np.eye(7), list("abcdefg")).hierarchy_ == tree(expected)


def test_a_flattened_class_stays_and_a_forest_gets_no_root():
    model = TaxonomyFlattener(hierarchy=tree("Aab BC Ccd"), method="level")
    assert model.fit(np.eye(5), list("Aabcd")).hierarchy_ == Hierarchy(
        [("C", "c"), ("C", "d")], "Aab"
    )


def test_objectives_match_their_definition(corpus):
    hierarchy, labels = corpus.hierarchy, encode_labels(corpus.y)
    classes, weights = labels.classes.tolist(), 1.0 + np.arange(len(corpus.y)) % 3
    estimator = TopDownClassifier(loss="log_loss", alpha=0.3, intercept_scaling=2)
    random_state = np.random.RandomState(0)
    problem = Problem(corpus.X, labels, weights, hierarchy, classes, estimator, random_state)
    held_out = problem.hold_out()
    model = held_out.fit(estimator, hierarchy)
    inner = ~hierarchy.is_leaf & ~hierarchy.is_root
    scores = objectives(model, hierarchy, hierarchy.index(classes), held_out, inner)

    graph, y = hierarchy.to_networkx(), labels.classes[held_out.truth.indices]
    expected = np.full(hierarchy.n_nodes, np.nan)
    for (parent, child), w, b in zip(
        model.branches_, model.coef_.toarray(), model.intercept_, strict=True
    ):
        if below := list(nx.descendants(graph, child)):
            rows = np.isin(y, list(nx.descendants(graph, parent)))
            losses = np.logaddexp(0, np.where(np.isin(y, below), -1, 1) * (held_out.X @ w + b))
            penalty = 0.15 * (w @ w + (b / 2) ** 2)
            expected[hierarchy.index([child])] = held_out.weights[rows] @ losses[rows] + penalty
    assert np.isfinite(expected).sum() > 5
    np.testing.assert_allclose(scores, expected, rtol=1e-5)


def test_outliers_by_level_and_overall():
    scores, levels = np.array([50, 60, np.nan, 1, 1, 4]), np.array([1, 1, 1, 2, 2, 2])
    assert np.flatnonzero(outliers(scores, levels, 1)).tolist() == [5]
    assert np.flatnonzero(outliers(scores, 0 * levels, 1)).tolist() == [0, 1]
    assert not outliers(scores, levels, 2).any()


@pytest.mark.parametrize("method", ["global_inf", "level_inf", "validation"])
def test_a_node_that_no_line_separates_is_flattened(method):
    # Eight classes on a circle. A's two lie opposite each other, and the other pairs side by side.
    angles = np.arange(8).repeat(30) * np.pi / 4
    X = 5 * np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(0).random((240, 2))
    y = np.repeat(list("acdebfgh"), 30)
    estimator = TopDownClassifier(tree("rABCeh Aab Bcd Cfg"), beam_width=1, random_state=0)
    model = TaxonomyFlattener(estimator, method=method, random_state=0).fit(X, y)
    assert model.edits_[0] == ("flatten", "A", "r", None)
    assert model.score(X, y) == 1 > estimator.fit(X, y).score(X, y)


def test_bound_pruning_matches_its_definition(corpus):
    estimator = TopDownClassifier(corpus.hierarchy, random_state=0).fit(corpus.X, corpus.y)
    weights = np.c_[estimator.coef_.toarray(), estimator.intercept_]
    graph, expected = corpus.hierarchy.to_networkx(), set()
    for parent in corpus.hierarchy.nodes[corpus.hierarchy.depths < 2]:
        family = {
            v: w for (p, v), w in zip(estimator.branches_, weights, strict=True) if p == parent
        }
        K = {v: sum(np.linalg.norm(w - s) for s in family.values()) for v, w in family.items()}
        ranked = sorted((v for v in K if graph.out_degree(v)), key=K.get, reverse=True)
        expected.update(ranked[:2])
        for first, second, third in zip(ranked, ranked[1:], ranked[2:], strict=False):
            if K[second] - K[third] >= K[first] - K[second]:
                break
            expected.add(third)
    model = TaxonomyFlattener(estimator, method="bound").fit(corpus.X, corpus.y)
    assert len(expected) > 4
    assert {edit.node for edit in model.edits_} == expected


# The searches


def test_one_refit_tries_an_edit_under_each_parent_and_keeps_the_gains():
    hierarchy = tree("rABC ADc BEf CFi Dab Ede Fgh")
    confusions = [("ac", lambda p: "D" not in p), ("df", lambda p: False)]
    confusions.append(("gi", lambda p: "F" not in p))
    model = search_with_oracle(TaxonomyFlattener(method="validation"), hierarchy, *confusions)
    assert sorted(edit.node for edit in model.edits_) == ["D", "F"]
    assert Oracle.fits == 4  # Before, with all three, with the two winners, and on all rows.


def test_an_edit_that_harms_elsewhere_is_dropped():
    confusions = [("ac", lambda p: "D" not in p)]
    confusions += [(pair, lambda p: "D" in p) for pair in ("de", "ed")]
    repairer = TaxonomyFlattener(method="validation")
    assert search_with_oracle(repairer, tree("rAB ADc Dab Bde"), *confusions).edits_ == []


@pytest.mark.parametrize(
    ("is_mended", "expected"),
    [
        (lambda p: p["a"] == "r", [("promote", "a", "A", "r")]),
        (lambda p: p["c"] == "A", [("demote", "c", "r", "A")]),
        (
            lambda p: p["A"] != "r",
            [("create", "<new 0>", None, "r")] + [("merge", v, "r", "<new 0>") for v in "cA"],
        ),
        (lambda p: False, []),
    ],
)
def test_search_finds_the_move_that_helps(is_mended, expected):
    repairer = TaxonomyRewirer(method="search")
    assert search_with_oracle(repairer, tree("rAcd Aab"), ("ac", is_mended)).edits_ == expected


@pytest.mark.parametrize("max_refits", [1, 2, 5])
def test_the_budget_is_kept(max_refits):
    confusions = [(pair, lambda p: False) for pair in ("ac", "ce", "eb")]
    repairer = TaxonomyRewirer(method="search", max_refits=max_refits)
    search_with_oracle(repairer, tree("rABC Aab Bcd Cef"), *confusions)
    assert Oracle.fits == max_refits + 2


def test_demotion_makes_no_cycle():
    draft = Draft(tree("rAB ABa Bb"), ["a", "b"])
    draft.demote("A", "B")
    assert draft.edits == []


# The filter


def test_neighbours_are_those_of_the_cosine():
    X = np.random.default_rng(0).uniform(1, 2, (12, 5))
    similarities, neighbors = nearest_classes(X, sp.eye_array(12, format="csr"), 3, None)
    cosines = cosine_similarity(X) - np.eye(12)
    np.testing.assert_array_equal(neighbors, np.argsort(-cosines)[:, :3])
    np.testing.assert_allclose(similarities, -np.sort(-cosines)[:, :3], rtol=1e-5)


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
def test_filter_rewires_and_deletes(container):
    X, y = topics("abc def ghi")
    model = TaxonomyRewirer(hierarchy=tree("rABC Aabd BefD Dg Chic")).fit(container(X), y)
    assert model.hierarchy_ == tree("rABC Aabc Bdef Cghi")
    assert ("delete", "D", "B", None) in model.edits_
    assert model.set_params(min_similarity=0.99).fit(X, y).edits_ == []


def test_filter_leaves_a_sound_taxonomy_alone():
    assert (
        TaxonomyRewirer(hierarchy=tree("rABC Aabc Bde Cfg")).fit(*topics("abc de fg")).edits_ == []
    )


def test_filter_creates_a_node_with_an_unused_name():
    hierarchy = Hierarchy([*tree("rAB Aabx Bcdy").to_edges(), ("r", "<new 0>")])
    assert TaxonomyRewirer(hierarchy=hierarchy).fit(*topics("ab cd xy")).edits_ == [
        ("create", "<new 1>", None, "r"),
        ("rewire", "x", "A", "<new 1>"),
        ("rewire", "y", "B", "<new 1>"),
    ]


@pytest.mark.parametrize(
    ("directions", "expected"),
    [
        # Each leaf's direction, for a and b under A, and c and d under B.
        ([0, 1, 0, 0], {("A", "b"), ("B", "a"), ("B", "c"), ("B", "d")}),
        ([0, 1, 0, 2], {("A", "b"), ("B", "d"), ("<new 0>", "a"), ("<new 0>", "c")}),
        ([0, 0, 1, 2], {("A", "a"), ("A", "b"), ("B", "c"), ("B", "d")}),
    ],
)
def test_pairs_rewires_or_creates_a_node(directions, expected):
    hierarchy = Hierarchy.from_paths(["r/A/a", "r/A/b", "r/B/c", "r/B/d"])
    model = TaxonomyRewirer(hierarchy=hierarchy, method="pairs", random_state=0)
    model.fit(np.eye(3)[directions], list("abcd"))
    assert {edge for edge in model.hierarchy_.to_edges() if edge[0] != "r"} == expected


def test_a_large_class_does_not_join_a_small_node():
    X, y = topics("abx cd ef")
    model = TaxonomyRewirer(hierarchy=tree("rAB ACD Cab Dcd Befx"))
    assert model.fit(X, y).edits_ == [("rewire", "x", "B", "C")]
    weights = np.select([y == "x", np.isin(y, ["c", "d"])], [5, 10], 1)
    assert model.fit(X, y, weights).edits_ == [("rewire", "x", "B", "A")]


def test_filter_wins_back_what_misplaced_leaves_cost(corpus):
    parents = {child: parent for parent, child in corpus.hierarchy.to_edges()}
    rng, classes = np.random.default_rng(0), np.unique(corpus.y)
    moves = {leaf: parents[rng.choice(classes)] for leaf in rng.choice(classes, 12, False)}
    damaged = Hierarchy([(parent, child) for child, parent in (parents | moves).items()])
    estimator = TopDownClassifier(beam_width=1, random_state=0)
    sound, broken, repaired = (
        model.set_params(hierarchy=hierarchy)
        .fit(corpus.X, corpus.y)
        .score(corpus.X_test, corpus.y_test)
        for model, hierarchy in [
            (estimator, corpus.hierarchy),
            (estimator, damaged),
            (TaxonomyRewirer(estimator), damaged),
        ]
    )
    assert repaired - broken > (sound - broken) / 2 > 0.005

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MultiLabelBinarizer

from sklearn_mtl import Hierarchy
from sklearn_mtl.metrics import (
    hierarchical_f1_score,
    hierarchical_precision_score,
    hierarchical_recall_score,
    hierarchical_scorers,
    lca_f1_score,
    tree_error,
)

from ..data.test_hierarchy import TOY, dags, forests

FOREST = Hierarchy.from_paths(["A/a1", "A/a2", "B/b1"])
nodes = st.integers(0, 9)
label_sets = st.sets(nodes, max_size=3)


@pytest.mark.parametrize("hierarchy", [TOY, FOREST])
@pytest.mark.parametrize(
    ("predicted", "f1", "error", "lca_f1"),
    [
        ("a1", 1, 0, 1),
        ("a2", 1 / 2, 2, 1 / 2),
        ("b1", 0, 4, 1 / 3),
        ("A", 2 / 3, 1, 2 / 3),
    ],
)
def test_toy_tree(hierarchy, predicted, f1, error, lca_f1):
    arguments = ["a1"], [predicted], hierarchy
    assert hierarchical_f1_score(*arguments) == pytest.approx(f1)
    assert tree_error(*arguments) == error
    assert lca_f1_score(*arguments) == pytest.approx(lca_f1)


@pytest.mark.parametrize("average", ["samples", "micro"])
@pytest.mark.parametrize(
    ("hierarchy", "expected"),
    [
        (TOY, [1, 3 / 4, 1 / 2, 6 / 7]),
        (FOREST, [1, 2 / 3, 1 / 3, 4 / 5]),
        (Hierarchy.from_paths(["0/A/a1", "0/A/a2", "0/B/b1"]), [1, 2 / 3, 1 / 3, 4 / 5]),
    ],
    ids=["tree", "forest", "root 0"],
)
def test_roots_count_as_in_the_lshtc_contests(hierarchy, expected, average):
    scores = [
        hierarchical_f1_score(["a1"], [predicted], hierarchy, average=average, include_root=True)
        for predicted in ("a1", "a2", "b1", "A")
    ]
    assert scores == pytest.approx(expected)


@given(dags, st.lists(st.tuples(label_sets, label_sets), min_size=1, max_size=6), st.booleans())
def test_the_further_root_agrees_with_sets(edges, rows, has_root_0):
    def rename(node):
        return 9 - node if has_root_0 else node + 1  # Node 9 never has a parent.

    hierarchy = Hierarchy.from_edges(
        [(rename(parent), rename(child)) for parent, child in edges], map(rename, range(10))
    )
    graph = hierarchy.to_networkx()
    rows = [[set(map(rename, labels)) for labels in row] for row in rows]

    def extend(labels):
        return labels.union(*(nx.ancestors(graph, label) | {0} for label in labels))

    extended = [(extend(t), extend(p)) for t, p in rows]
    expected = np.mean([2 * len(t & p) / max(len(t) + len(p), 1) for t, p in extended])
    y_true, y_pred = zip(*rows, strict=True)
    score = hierarchical_f1_score(y_true, y_pred, hierarchy, average="samples", include_root=True)
    assert score == pytest.approx(expected)


def test_one_name_under_two_parents_earns_nothing():
    hierarchy = Hierarchy.from_paths([["A", "other"], ["B", "other"]])
    assert hierarchical_f1_score(["A/other"], ["B/other"], hierarchy) == 0


@given(dags, st.lists(st.tuples(label_sets, label_sets), min_size=1, max_size=6))
def test_agrees_with_sets(edges, rows):
    graph = nx.DiGraph(edges + [(10, node) for node in set(range(10)) - {c for _, c in edges}])
    hierarchy = Hierarchy.from_networkx(graph)
    y_true, y_pred = zip(*rows, strict=True)

    def extend(labels):
        return labels.union(*(nx.ancestors(graph, label) for label in labels)) - {10}

    extended = [(extend(t), extend(p)) for t, p in rows]
    true, predicted, hits = np.array([(len(t), len(p), len(t & p)) for t, p in extended]).T
    distance = dict(nx.shortest_path_length(graph.to_undirected()))
    errors = [np.mean([min(distance[a][b] for b in t or [10]) for a in p or [10]]) for t, p in rows]

    binarizer = MultiLabelBinarizer(classes=range(9, -1, -1), sparse_output=True)
    for pair in [(y_true, y_pred), map(binarizer.fit_transform, (y_true, y_pred))]:
        arguments, options = (*pair, hierarchy), {"classes": binarizer.classes}
        precision = hierarchical_precision_score(*arguments, **options)
        assert precision == pytest.approx(hits.sum() / max(predicted.sum(), 1))
        recall = hierarchical_recall_score(*arguments, **options)
        assert recall == pytest.approx(hits.sum() / max(true.sum(), 1))
        f1 = hierarchical_f1_score(*arguments, **options, average="samples")
        assert f1 == pytest.approx(np.mean(2 * hits / np.maximum(true + predicted, 1)))
        assert tree_error(*arguments, **options) == pytest.approx(np.mean(errors))
        assert 0 <= lca_f1_score(*arguments, **options) <= 1


@given(forests, nodes, nodes)
def test_lca_f1_follows_the_distance_in_a_tree(edges, true, predicted):
    hierarchy = Hierarchy.from_edges(edges, range(10))
    expected = 2 / (2 + tree_error([true], [predicted], hierarchy))
    # An empty row scores 0, and makes this a multi-label problem.
    score = lca_f1_score([{true}, set()], [{predicted}, set()], hierarchy)
    assert 2 * score == pytest.approx(expected)


@pytest.mark.parametrize(
    ("paths", "true", "predicted", "expected"),
    [
        # An ancestor of another label is dropped.
        ("rAa rBb", "aA", "a", 1),
        # {a, A} against {a, c, A}.
        ("rAa rAc rBb", "a", "ac", 4 / 5),
        # The nearer parent of c counts: {c, B} against {b, B}.
        ("rAc rBc rBb", "c", "b", 1 / 2),
        # c and b meet at A or B, but only B serves d too: {c, B} against {b, d, B}.
        ("rAc rBc rAb rBb rBd", "c", "bd", 2 / 5),
        # c reuses the B that b needs, not A: {b, c, B, r} against {x, r}.
        ("rAc rBc rBb rx", "bc", "x", 1 / 3),
        # Two routes are equally short, through A and through r. Either way the score is the same.
        ("rABc rc", "c", "A", 1 / 2),
        # b meets a at A, though x meets b higher up: {a, b, A, r} against {a, x, A, r}.
        ("rAa rAb rx", "ab", "ax", 3 / 4),
        ("rAa", "a", "", 0),
    ],
)
def test_lca_f1_with_several_labels(paths, true, predicted, expected):
    hierarchy = Hierarchy.from_edges(
        [tuple(p[i : i + 2]) for p in paths.split() for i in range(len(p) - 1)]
    )
    assert lca_f1_score([set(true)], [set(predicted)], hierarchy) == pytest.approx(expected)


def test_scorers_tune_a_classifier():
    X, y = np.tile([0, 1, 3], 4)[:, None], np.tile(["a1", "a2", "b1"], 4)
    search = GridSearchCV(
        KNeighborsClassifier(),
        {"n_neighbors": [6, 1]},
        scoring=hierarchical_scorers(TOY),
        refit="neg_tree_error",
        cv=2,
    ).fit(X, y)
    assert search.best_params_ == {"n_neighbors": 1}
    assert search.cv_results_["mean_test_neg_tree_error"] == pytest.approx([-2, 0])
    assert search.cv_results_["mean_test_hierarchical_f1"] == pytest.approx([0.5, 1])


@pytest.mark.parametrize("metric", [hierarchical_f1_score, tree_error, lca_f1_score])
def test_bad_input(metric):
    with pytest.raises(ValueError, match="'zebra'"):
        metric(["a1"], ["zebra"], TOY)
    with pytest.raises(ValueError, match="classes must name the 2 columns"):
        metric(np.eye(2), np.eye(2), TOY)
    with pytest.raises(ValueError, match="cycle"):
        metric([1], [2], Hierarchy.from_edges([(1, 2), (2, 1)]))
    with pytest.raises(TypeError, match="must be a Hierarchy"):
        metric([1], [2], [(1, 2)])

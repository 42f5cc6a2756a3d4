import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_validate

from sklearn_mtl import Hierarchy, load, save

TOY_EDGES = [("root", "A"), ("root", "B"), ("A", "a1"), ("A", "a2"), ("B", "b1")]
TOY = Hierarchy.from_edges(TOY_EDGES)

graphs = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=14)
dags = graphs.map(lambda edges: [(max(edge), min(edge)) for edge in edges if edge[0] != edge[1]])
forests = dags.map(lambda edges: [(p, c) for c, p in {c: p for p, c in edges}.items()])


def test_toy_tree():
    assert TOY.nodes.tolist() == ["A", "B", "a1", "a2", "b1", "root"]
    assert TOY.nodes[TOY.is_root].tolist() == ["root"]
    assert TOY.nodes[TOY.is_leaf].tolist() == ["a1", "a2", "b1"]
    assert TOY.nodes[TOY.parents[TOY.index(["a2", "B"])].indices].tolist() == ["A", "root"]
    assert TOY.to_edges() == sorted(TOY_EDGES)
    assert TOY.to_paths() == [("root", "A", "a1"), ("root", "A", "a2"), ("root", "B", "b1")]


@given(dags | forests)
def test_agrees_with_networkx(edges):
    hierarchy = Hierarchy.from_edges(edges, nodes=range(10))
    graph = hierarchy.to_networkx()
    assert set(graph.edges) == set(edges)
    assert Hierarchy.from_networkx(graph) == hierarchy
    assert hierarchy.is_forest == nx.is_branching(graph)
    if hierarchy.is_forest:
        assert Hierarchy.from_paths(hierarchy.to_paths()) == hierarchy

    ranks = np.zeros((10, 10))
    for ancestor, lengths in nx.all_pairs_shortest_path_length(graph):
        ranks[list(lengths), ancestor] = np.add(list(lengths.values()), 1)
    assert_array_equal(hierarchy.ancestor_ranks().toarray(), ranks)
    assert_array_equal(hierarchy.ancestors([7, 2, 7]).toarray(), ranks[[7, 2, 7]] > 0)

    graph.add_edges_from([(10, node) for node in graph if not graph.in_degree(node)])
    depths = nx.single_source_shortest_path_length(graph, 10)
    assert hierarchy.depths.tolist() == [depths[node] - 1 for node in range(10)]
    distances = nx.floyd_warshall_numpy(graph.to_undirected(), range(11))[:10, :10]
    assert_array_equal(hierarchy.distances(np.arange(10)[:, None], np.arange(10)), distances)


@given(graphs)
def test_a_cycle_is_held_and_named(edges):
    hierarchy = Hierarchy.from_edges(edges, nodes=range(10))
    graph = hierarchy.to_networkx()
    assert set(hierarchy.ancestors([0]).indices) == {0} | nx.ancestors(graph, 0)
    if nx.is_directed_acyclic_graph(graph):
        hierarchy.check_acyclic()
        return
    with pytest.raises(ValueError, match="cycle") as error:
        hierarchy.check_acyclic()
    cycle = [int(character) for character in str(error.value) if character.isdigit()]
    assert len(cycle) > 1
    assert cycle[0] == cycle[-1]
    assert nx.is_path(graph, cycle)


def test_one_name_under_two_parents():
    paths = [["A", "other"], ["B", "other", "x"]]
    hierarchy = Hierarchy.from_paths(paths)
    assert hierarchy.to_edges() == [("A", "A/other"), ("B", "B/other"), ("B/other", "x")]
    with pytest.raises(ValueError, match=r"did you mean one of \['A/other', 'B/other'\]"):
        hierarchy.index(["other"])
    assert "B.other.x" in Hierarchy.from_paths(paths, separator=".", full_names=True).nodes
    assert not Hierarchy.from_edges([("A", "other"), ("B", "other")]).is_forest


@pytest.mark.parametrize(
    "paths",
    [
        ["a/b/c", "/a/d/", "e"],
        np.array([["a", "b", "c"], ["a", "d", ""], ["e", "", ""]]),
        pd.DataFrame([["a", "b", "c"], ["a", "d", None], ["e", None, None]]),
        pd.DataFrame([["a", "b", "c"], ["a", "d", None], ["e", None, None]], dtype="string"),
    ],
)
def test_ragged_paths(paths):
    expected = Hierarchy.from_edges([("a", "b"), ("b", "c"), ("a", "d")], nodes=["e"])
    assert Hierarchy.from_paths(paths) == expected


@pytest.mark.parametrize("container", [iter, np.array, np.float64, pd.DataFrame])
def test_integer_labels_stay_integers(container):
    hierarchy = Hierarchy.from_edges(container([(0, 10), (0, 2), (0, 2)]))
    assert hierarchy.nodes.dtype == np.int64
    assert hierarchy.to_edges() == [(0, 2), (0, 10)]
    assert hierarchy.index(np.array([10.0, 0.0])).tolist() == [2, 0]


def test_unknown_labels_are_named():
    with pytest.raises(ValueError, match=r"2 label.* \['z', 'y'\]\.$"):
        TOY.index(np.array(["a1", "z", "y", "z"]))
    with pytest.raises(ValueError, match=r"For 1, did you mean one of \['1'\]"):
        Hierarchy.from_edges([("1", "21")]).index([1])


def test_a_long_chain_needs_no_recursion_or_square_array():
    n = 50_000
    hierarchy = pickle.loads(pickle.dumps(Hierarchy.from_paths([range(n)])))
    assert hierarchy.depths[-1] == hierarchy.distances(0, n - 1) == n - 1
    assert hierarchy.ancestors([n - 1]).nnz == n
    assert hierarchy.to_paths() == [tuple(range(n))]


def test_is_an_immutable_value():
    copy = pickle.loads(pickle.dumps(Hierarchy.from_edges(TOY_EDGES[::-1])))
    assert len({TOY, copy, Hierarchy.from_edges([edge[::-1] for edge in TOY_EDGES])}) == 2
    for array in [copy.nodes, copy.edges]:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    for name in ["nodes", "depths"]:
        with pytest.raises(AttributeError):
            setattr(copy, name, None)
    copy.children.indices[:] = 0
    assert copy == TOY


def test_is_neither_copied_nor_sliced():
    class Recorder(DummyClassifier):
        def fit(self, X, y, hierarchy):
            self.hierarchy_ = hierarchy
            return super().fit(X, y)

    assert clone(DummyClassifier(constant=TOY)).constant is TOY
    X, y = np.zeros((TOY.n_nodes, 1)), np.arange(TOY.n_nodes) % 2
    results = cross_validate(
        Recorder(), X, y, cv=2, params={"hierarchy": TOY}, return_estimator=True
    )
    assert [model.hierarchy_ is TOY for model in results["estimator"]] == [True, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hierarchy.from_edges([]), "at least one node"),
        (lambda: Hierarchy.from_edges(["ab"]), "pair"),
        (lambda: Hierarchy.from_edges([(1, 2, 3)]), "pair"),
        (lambda: Hierarchy.from_edges([(1, 2.5)]), "2.5"),
        (lambda: Hierarchy.from_edges([(None, 1)]), "None"),
        (lambda: Hierarchy.from_paths("hierarchy.txt"), "load_hierarchy"),
        (lambda: Hierarchy.from_paths([["a", "", "c"]]), "gap"),
        (lambda: Hierarchy.from_paths([["a", "x"], ["b", "x"], ["a/x"]]), "separator"),
        (lambda: Hierarchy.from_networkx(nx.path_graph(3)), "directed"),
        (lambda: Hierarchy.from_edges([(1, 3), (2, 3)]).to_paths(), "forest"),
        (lambda: Hierarchy.from_edges([(1, 2), (2, 1)]).depths, "cycle"),
        (lambda: TOY.ancestors([6]), "node numbers"),
        (lambda: TOY.distances(["a1"], [0]), "node numbers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


NAMED = Hierarchy.from_edges([(1, 11)], [2], names={1: "Home", 11.0: "Kitchen", 2: None, 3: "x"})


@pytest.mark.parametrize(
    "derive",
    [
        lambda hierarchy: pickle.loads(pickle.dumps(hierarchy)),
        lambda hierarchy: Hierarchy.from_networkx(hierarchy.to_networkx()),
        lambda hierarchy: Hierarchy(hierarchy.to_edges(), names=pd.Series(hierarchy.names)),
        Hierarchy.with_single_root,
        clone,
    ],
)
def test_names_are_kept(derive):
    assert derive(NAMED).names == {1: "Home", 11: "Kitchen"}


def test_names_are_saved(tmp_path):
    save(NAMED, tmp_path / "hierarchy")
    assert load(tmp_path / "hierarchy").names == {1: "Home", 11: "Kitchen"}


def test_names_are_optional():
    unnamed = Hierarchy([(1, 11)], [2])
    assert (unnamed.names, unnamed, hash(unnamed)) == ({}, NAMED, hash(NAMED))


@pytest.mark.parametrize(
    ("names", "message"),
    [(["a"], "must be a dict"), ({1: 5}, "must be a string"), ({"1": "a"}, "None of the labels")],
)
def test_bad_names(names, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy.from_edges([(1, 2)], names=names)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "header", ["child parent", "id pid", "Category_ID Parent_Category_ID", "level2 level1"]
)
def test_headers_turn_frames_the_right_way_up(frame, header):
    table = frame(dict(zip(header.split(), [[11, 12], [1, 1]], strict=True)))
    assert Hierarchy.from_edges(table).to_edges() == [(1, 11), (1, 12)]
    assert Hierarchy.from_paths(table).to_edges() == [(1, 11), (1, 12)]


@pytest.mark.parametrize(
    ("codes", "options", "edges"),
    [
        (["01", "0111", "1", "011"], {}, [("01", "011"), ("011", "0111")]),
        (np.array([1, 11, 1111]), {}, [(1, 11), (11, 1111)]),
        (["31-33", 311, 339, 42], {}, [("31-33", "311"), ("31-33", "339")]),
        (["31", "31-33", "321"], {}, [("31", "31-33")]),
        (["31-33", "3211"], {"lengths": [2, 3]}, [("31-33", "321"), ("321", "3211")]),
        ([111, 112], {"lengths": [2]}, [(11, 111), (11, 112)]),
        (["1", "1.1", "1.10", "10"], {"separator": "."}, [("1", "1.1"), ("1", "1.10")]),
    ],
)
def test_from_codes(codes, options, edges):
    assert Hierarchy.from_codes(codes, **options).to_edges() == edges


@given(st.dictionaries(st.text("01a", min_size=1, max_size=5), st.just("name"), min_size=1))
def test_the_ancestors_of_a_code_are_its_prefixes(names):
    hierarchy = Hierarchy.from_codes(names, lengths=[])
    expected = [[code.startswith(other) for other in sorted(names)] for code in sorted(names)]
    assert hierarchy.ancestors().toarray().tolist() == expected
    assert hierarchy.is_forest
    assert hierarchy.names == names


@pytest.mark.parametrize(
    ("codes", "message"),
    [(["111", "112"], "lengths="), ("11", "list"), (["1", "11 "], "spaces"), ([1.1], "label")],
)
def test_bad_codes(codes, message):
    with pytest.raises(ValueError, match=message):
        Hierarchy.from_codes(codes)


@pytest.mark.parametrize("container", [np.array, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize("seed", range(3))
def test_add_ancestors(container, seed):
    rng = np.random.default_rng(seed)
    graph = nx.DiGraph(np.triu(rng.random((12, 12)) < 0.2, 1))
    classes, Y = rng.permutation(12)[:7], (rng.random((20, 7)) < 0.2).astype(np.int8)
    closed = Hierarchy.from_networkx(graph).add_ancestors(container(Y), classes=classes)
    assert (closed.dtype, sp.issparse(closed)) == (np.int8, container is not np.array)
    for row, marks in zip(Y, sp.csr_array(closed).toarray(), strict=True):
        own = set(classes[row == 1])
        expected = own.union(*(nx.ancestors(graph, node) for node in own))
        assert marks.tolist() == [node in expected for node in range(12)]


@pytest.mark.parametrize(("Y", "message"), [([[1, 0]], "classes"), ([[1, 2, 11]], "zeros and")])
def test_add_ancestors_needs_an_indicator_matrix(Y, message):
    with pytest.raises(ValueError, match=message):
        NAMED.add_ancestors(Y)


@pytest.mark.parametrize(("label", "code"), [(11, "0011"), (11.0, "0011"), (1.2, "01.20")])
def test_lost_zeros_are_named(label, code):
    hierarchy = Hierarchy.from_edges([("1", "11"), ("0", "0011"), ("0", "01.20")])
    with pytest.raises(ValueError, match=f"{label} may be '{code}' with its zeros lost.*dtype=str"):
        hierarchy.index([label])

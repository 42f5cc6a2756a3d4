import re
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_mtl import Hierarchy
from sklearn_mtl.datasets import load_hierarchy


def load(text, **options):
    return load_hierarchy(BytesIO(text.encode()), **options)


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n0 2\n2 5\n",
        "0 1\n0 2 5\n0 2\n0",
        "\ufeff0\t1\r\n\r\n  0  2 # two\r\n# end\r\n2\t5",
        "id,name,parent_id\n0,all,\n1,a,0\n2,b,0\n5,c,2",
        "Child\tParent\tRemarks\n1\t0\tnew\n2\t0\n5\t2",
        "parent,child\n0,1\n0, 2\n,\n2,5,",
        'My export\nOben;Unten\n"0";"1"\n0;2\n2;5',
    ],
)
def test_ids(text):
    assert load(text).to_edges() == [(0, 1), (0, 2), (2, 5)]


@pytest.mark.parametrize(
    "text",
    [
        "Fine arts\tC#\nC#\tx, y",
        'A title\nParent ID,Child ID\nFine arts,C#\nC#,"x, y"',
        "Fine arts\nFine arts > C# > x, y",
        'level 1;level 2;level 3\nFine arts;C#;\nFine arts;C#;"x, y"',
    ],
)
def test_names(text):
    assert load(text) == Hierarchy.from_paths([["Fine arts", "C#", "x, y"]])


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("A x\nB x", {}, [("A", "x"), ("B", "x")]),
        ("A x\nB x", {"paths": True}, [("A", "A/x"), ("B", "B/x")]),
        ("/A/x/y\n/B/x", {}, [("A", "A/x"), ("A/x", "y"), ("B", "B/x")]),
        ("A x y\nB x", {"paths": False}, [("A", "x"), ("B", "x"), ("x", "y")]),
        ("0 00\n0 01", {}, [("0", "00"), ("0", "01")]),
        ("0 01", {"dtype": int}, [(0, 1)]),
        ("0.0 1.0", {"dtype": int}, [(0, 1)]),
        ("1.0 1.1", {}, [("1.0", "1.1")]),
        ("1 11", {"dtype": str}, [("1", "11")]),
        ("root 1\n1 2", {}, [("1", "2"), ("root", "1")]),
        ("parent child\nchild toddler", {}, [("child", "toddler"), ("parent", "child")]),
        ("up down\na b", {"n_header_lines": 1}, [("a", "b")]),
        ("a b/c", {"delimiter": "/"}, [("a b", "c")]),
        ("1 2\n2 1", {}, [(1, 2), (2, 1)]),
    ],
)
def test_options(text, options, edges):
    assert load(text, **options).to_edges() == edges


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Export 2024\n1 2", {}, "line 1: .*n_header_lines"),
        ("My own taxonomy\na b\na c", {}, "line 1: .*n_header_lines"),
        ("My taxonomy\na\tb\na\tc", {}, "line 1: .*n_header_lines"),
        ("a,b\na,c\na;d", {}, "line 3: .*delimiter"),
        ("a b/c", {}, "line 1: .*delimiter"),
        ("a,b\n,c", {}, "line 2: .*missing"),
        ('a,b\na,"c', {}, "line 2: cannot split"),
        ("1 2\n2 x", {"dtype": int}, "line 2: .*integer"),
        ("0,1\n0.0,2", {}, "line 2: '0.0' .*dtype"),
        ("0,1\n#N/A,2", {}, "line 2: '#N/A'"),
        ("parent child\na b c", {}, "line 2: .*2 columns"),
        ("# nothing", {}, "without any node"),
        ("a é", {"encoding": "ascii"}, "encoding"),
        ("1 2", {"delimiter": "->"}, "delimiter must"),
    ],
)
def test_refuses(text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


@pytest.mark.parametrize(
    ("name", "n_nodes", "n_leaves", "is_forest"),
    [("clef", 97, 63, True), ("go_terms", 3883, 1570, False)],
)
def test_real_files(data_folder, name, n_nodes, n_leaves, is_forest):
    hierarchy = load_hierarchy(data_folder / name / "hierarchy.tsv")
    assert (hierarchy.n_nodes, hierarchy.is_leaf.sum()) == (n_nodes, n_leaves)
    assert hierarchy.is_forest == is_forest


PIECES = [b"1", b"0", b"a", b"parent", b" ", b"\t", b",", b"/", b'"', b"\n", b"\r", b"#"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=2)).map(b"".join))
def test_arbitrary_bytes_give_a_hierarchy_or_a_reason(text):
    try:
        assert load_hierarchy(BytesIO(text)).n_nodes > 0
        return
    except ValueError as error:
        message = str(error)
    assert re.match(r"the file, line \d+: |Cannot decode|Several nodes", message)

import csv
import re
from io import BytesIO, StringIO

import pandas as pd
import polars as pl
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
        ("Food,Bread\nTools,Saws", {}, [("Food", "Bread"), ("Tools", "Saws")]),
        ("Art,Pop,Ska\nArt,Pop,Dub", {}, [("Art", "Pop"), ("Pop", "Dub"), ("Pop", "Ska")]),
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


CHILDREN = "Top\tfood\ttools\ttoys\nfood\tbread\tmilk"
GOODS = 'part,itemcode,description,parent\nA,01,Tools; by hand,ALL\nA,0101,"Saws; bow, band",01'
SECTIONS = "Section,Division,Title\nA,,Farming\n,01,Crops"
HOME = {7: "Home Goods", 81: "Kitchen"}
UNDER_ONE = [(1, 11), (1, 12)]
FOOD = [("Food", "Bread"), ("Food", "Milk")]
APART = [("Food", "Bread"), ("Tools", "Saws")]


@pytest.mark.parametrize(
    ("text", "options", "edges", "names"),
    [
        ("01,011\n01,012\n10,101", {}, [("01", "011"), ("01", "012"), ("10", "101")], {}),
        ("a\tb\tc\nb\td", {"layout": "children"}, [("a", "b"), ("a", "c"), ("b", "d")], {}),
        ("category_id,parent_category_id\n11,1\n12,1", {}, UNDER_ONE, {}),
        ("id,pid\n11,1\n12,1", {}, UNDER_ONE, {}),
        ("11,1\n12,1", {"parent": 1, "child": 0}, UNDER_ONE, {}),
        ("level3,level2,level1\nc,b,a", {}, [("a", "b"), ("b", "c")], {}),
        ("subcategory,category\nb,a", {}, [("a", "b")], {}),
        (
            "Unique ID\tParent ID\tName\n10\t\tHome\n11\t10\tKitchen",
            {"delimiter": "\t"},
            [(10, 11)],
            {10: "Home", 11: "Kitchen"},
        ),
        ("id,name,parent\n1,Home,\n2,Bath,Home", {}, [("Home", "Bath")], {}),
        (GOODS, {"child": "itemcode"}, [("01", "0101"), ("ALL", "01")], {}),
        ("id,parent_id\n1,1\n11,1\n12,1", {}, UNDER_ONE, {}),
        ("1 1\n1 2\n2 2", {}, [(1, 2), (2, 2)], {}),
        ("id,parent_id\n1,\n2,1.0", {}, [(1, 2)], {}),
        ("id,parent_id\n1,NULL\n2,1", {}, [(1, 2)], {}),
        ("parent,child\nNA,US", {}, [("NA", "US")], {}),
        (",parent,child\n0,1,11\n1,1,12", {}, UNDER_ONE, {}),
        ("parent,child,\n1,11,x\nparent,child,\n1,12,", {}, UNDER_ONE, {}),
        ('id,parent,name\n1,,"a\n\nb"\n2,1,c', {}, [(1, 2)], {1: "a\n\nb", 2: "c"}),
        ("parent,child,label\n1,3,is a\n2,3,part of", {}, [(1, 3), (2, 3)], {}),
        ("7 - Home Goods\n81 - Home Goods > Kitchen", {}, [(7, 81)], HOME),
        ("7,Home Goods\n81,Home Goods > Kitchen", {}, [(7, 81)], HOME),
        ("7,Home Goods,\n81,Home Goods,Kitchen", {"layout": "paths"}, [(7, 81)], HOME),
        (
            "id;path\n7;Home Goods\n81;Home Goods > Kitchen",
            {"child": "id", "levels": ["path"]},
            [(7, 81)],
            HOME,
        ),
        ("1 - a > 2 - b\n1 - a > 3 - c", {}, [("1 - a", "2 - b"), ("1 - a", "3 - c")], {}),
        ("id,level1,level2\n1,a,b\n2,a,c", {}, [("a", "b"), ("a", "c")], {}),
        ("level1,level2,notes\na,b,new", {}, [("a", "b")], {}),
        ("level1,level2\na,Other\nb,Other", {}, [("a", "a/Other"), ("b", "b/Other")], {}),
        ("level1,level2\n1,NA\n1,11\n1,12", {}, UNDER_ONE, {}),
        (
            SECTIONS,
            {"levels": ["Section", "Division"]},
            [("A", "01")],
            {"A": "Farming", "01": "Crops"},
        ),
        ("- a b\n  - c, d\n- e", {"layout": "outline"}, [("a b", "c, d")], {}),
        ("a,,\n,b,\n,,c", {"layout": "outline"}, [("a", "b"), ("b", "c")], {}),
        ("a,x\nA,y", {"dtype": str}, [("A", "y"), ("a", "x")], {}),
        ("ART,Art\nArt,x", {}, [("ART", "Art"), ("Art", "x")], {}),
        ("a ==> b", {}, [("a", "b")], {}),
        ("Our codes\n1\n  11\n  12", {"layout": "outline"}, UNDER_ONE, {}),
        ("Food\tBread\n\tMilk", {"layout": "outline", "delimiter": "\t"}, FOOD, {}),
        ('"Food",""\n"","Bread"\n"","Milk"', {"layout": "outline"}, FOOD, {}),
        (" Food ,\n,Bread\n,Milk", {"layout": "outline"}, FOOD, {}),
        ("| parent | child |\n|:--|---|\n| Food | Bread |\n| Food | Milk |", {}, FOOD, {}),
        (" id | pid\n----+-----\n 11 |   1\n 12 |   1", {}, UNDER_ONE, {}),
        ("a\n  * b", {"layout": "outline"}, [("a", "b")], {}),
        (",id,parent,depth\n0,11,1,1\n1,12,1,1", {}, UNDER_ONE, {}),
        (
            "Home > Bath,81",
            {"levels": [0], "child": 1, "delimiter": ","},
            [("Home", 81)],
            {81: "Bath"},
        ),
        ("level1,level2\nw,NA\nw,Zone 2", {}, [("w", "NA"), ("w", "Zone 2")], {}),
        ("1 -> 2", {}, [(1, 2)], {}),
        ("Pencils,Pencil # 2", {"layout": "edges"}, [("Pencils", "Pencil # 2")], {}),
        ("parent,child\n#sport,#tennis", {"comments": False}, [("#sport", "#tennis")], {}),
        ("a,b # why\n#a,c", {"comments": True}, [("a", "b")], {}),
        ("# Shop, v2\na,b\n# end", {}, [("a", "b")], {}),
        ("<http://a/b> <http://a/c>", {}, [("<http://a/b>", "<http://a/c>")], {}),
        ("http://a/b http://a/c", {}, [("http://a/b", "http://a/c")], {}),
    ],
)
def test_published_shapes(text, options, edges, names):
    hierarchy = load(text, **options)
    assert (hierarchy.to_edges(), hierarchy.names) == (edges, names)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CHILDREN, {}, 'layout="children"'),
        ("11,1,Bath\n12,1,Hall", {}, "parent= and child="),
        ("11,1\n12,1\n13,1", {}, "parent=1, child=0"),
        ("11,Farming\n111,Crops\n21,Mining", {}, "from_codes"),
        ("Kind,Eltern\n11,1\n12,1", {}, r"\['Kind', 'Eltern'\].*parent= and child="),
        ("Dept,Aisle\nFood,Bread\nFood,Milk", {}, r"\['Dept', 'Aisle'\].*levels="),
        ("A,01\n10,101", {}, "n_header_lines=0"),
        (GOODS, {}, "Pass parent='parent', child='itemcode'"),
        (GOODS, {"delimiter": ","}, "child='itemcode'"),
        (GOODS, {"child": "code"}, r"\['code'\]; the nearest is \['part', "),
        ("itemcode,name,parent\n01,Tools,\n02,Saws,01", {}, "child='itemcode'"),
        ("id,name,source\n1,a,web\n2,b,web", {}, "parent= and child="),
        (SECTIONS, {}, r"\['Section', 'Division', 'Title'\].*levels="),
        ("category,subcategory,product\na,b,c", {}, "levels="),
        ("id,parent\n1,\n2,1\nSource: a survey,", {"child": "id"}, "line 4: .*note"),
        ("id,parent,name\n1,,a\n,,b", {}, "line 3: .*neither"),
        ("id,parent,name\n1,,a\n1,,b", {"name": "name"}, "line 3: 1 has two names"),
        ("a > x\nb > x", {}, 'layout="paths"'),
        ("a\n  b\n  c", {}, 'layout="outline"'),
        ("Home Goods\n  Hand Tools", {}, 'layout="outline"'),
        ("a\n\tb\n\t\tc", {}, 'layout="outline"'),
        ("a\n    b\n  c", {"layout": "outline"}, "line 3: the indentation"),
        ("  Shop\nFood\n  Bread", {"layout": "outline"}, "title.*n_header_lines"),
        ("Food\tBread\n\tMilk", {"layout": "outline"}, r"line 1: .*delimiter='\\t'"),
        ("a,b;c\na,d;e", {}, "delimiter=';' or ','"),
        ("Home,Bath\nHOME,Hall", {}, "'Home' and 'HOME' look alike.*dtype=str"),
        ("a > Caf\xe9\na > Cafe\u0301 > x", {}, "look alike"),
        ("0,1\n0,\uff12", {}, "dtype=int"),
        ("a \u2192 b\na \u2192 c", {}, "delimiter"),
        ("Home > Bath,81\nHome > Hall,82", {}, "its number in levels"),
        ("1 2\n1 3\nEnd of file", {}, "line 3: .*note"),
        ("11\n111\n21", {}, "from_codes"),
        ("level1,level2\n1,1\n1,2\n2,1", {}, "paths=True"),
        ("a\n-b\n--c", {"layout": "outline"}, "no line is indented"),
        ("Pencil # 2,Red", {}, "comments=False"),
        ("2 <- 1", {}, "delimiter"),
        ("Pencils,Pencil # 2", {}, "comments=False"),
        ("parent,child\na,b\n#sport,#tennis", {}, "line 3: .*comments=False"),
        ("1 2 3", {"layout": "edges"}, "parent= and child="),
        ("parent: a child: b\nparent: a child: c", {}, "their numbers"),
        ("@prefix skos: <http://a/> .", {}, "SKOS in Turtle.*rdflib"),
        ("<http://a/b> <http://a/broader> <http://a/c> .", {}, "N-Triples.*rdflib"),
        ('<?xml version="1.0"?>', {}, "SKOS.*rdflib"),
        ("format-version: 1.2\n\n[Term]\nid: GO:1", {}, "OBO.*obonet"),
        ("% A comment\n@RELATION go", {}, "line 2: this is ARFF"),
        ("a\n└── b\n    └── c", {"layout": "outline"}, "line 2: this is a drawn tree"),
        ("a\n|-- b\n|   `-- c", {"layout": "outline"}, "line 2: this is a drawn tree"),
        ('{"a": ["b"]}', {}, "JSON"),
        ("a,b", {"levels": "a"}, "levels must"),
        ("a,b", {"layout": "tree"}, "layout must"),
        ("a,b", {"parent": 0, "child": 0}, "of their own"),
        ("a,b", {"parent": 0, "child": 2}, "no column 2"),
        ("a,b", {"parent": 0, "layout": "children"}, "does not go with"),
    ],
)
def test_asks_where_it_would_have_to_guess(text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


@pytest.mark.parametrize(
    ("text", "message", "options", "edges"),
    [
        # Codes and their names
        ("01,Crops\n011,Cereals", "from_codes", {}, [("01", "Crops"), ("011", "Cereals")]),
        (
            "A Farming\nB Mining",
            "from_codes",
            {"layout": "edges", "n_header_lines": 0},
            [("A", "Farming"), ("B", "Mining")],
        ),
        ("Crops;01\nFish;02", "from_codes", {}, [("Crops", "01"), ("Fish", "02")]),
        ("01,Crops", "from_codes", {}, [("01", "Crops")]),
        ("1,Crops\n1,Grain", "from_codes", {}, [("1", "Crops"), ("1", "Grain")]),
        # Children first
        ("11,1\n12,1", "parent=1, child=0", {"parent": 1, "child": 0}, UNDER_ONE),
        # Edges with a weight, a name or a kind
        ("1 11 0.5\n1 12 0.7", "weights", {"parent": 0, "child": 1}, UNDER_ONE),
        ("1 11 3\n1 12 3", "weights", {"parent": 0, "child": 1}, UNDER_ONE),
        ("1,11,50%\n1,12", "weights", {"parent": 0, "child": 1}, UNDER_ONE),
        ("1,11,0.5\n1,11,1e-3\n1,12,.2", "weights", {"parent": 0, "child": 1}, UNDER_ONE),
        ("1,11,Crops\n1,12,Fish", "names", {"parent": 0, "child": 1}, UNDER_ONE),
        ("a,b,c,9\na,b,d,4", "levels=", {"levels": [1, 2]}, [("b", "c"), ("b", "d")]),
        (
            "1,has,11\n1,has,12\n2,has,21",
            "parent= and child=",
            {"parent": 0, "child": 2},
            [*UNDER_ONE, (2, 21)],
        ),
        ("1,has,11\n1,has,12", "kinds", {"parent": 0, "child": 2}, UNDER_ONE),
        ("Food,is_a,Bread\nFood,Is-A,Milk", "kinds", {"parent": 0, "child": 2}, FOOD),
        ("Food > hasPart > Bread\nFood > has > Milk", "kinds", {"parent": 0, "child": 2}, FOOD),
        ("skos:narrower,1,11\nskos:narrower,1,12", "kinds", {"parent": 1, "child": 2}, UNDER_ONE),
        (
            "Rye,rdfs:subClassOf,Bread\nRye,rdfs:subClassOf,Grain",
            "kinds",
            {"parent": 2, "child": 0},
            [("Bread", "Rye"), ("Grain", "Rye")],
        ),
    ],
)
def test_a_file_with_two_readings_needs_an_option(text, message, options, edges):
    with pytest.raises(ValueError, match=message):
        load(text)
    assert load(text, **options or {"layout": "edges"}).to_edges() == edges


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("Dept,Aisle\nFood,Bread\nFood,Milk", {"layout": "edges"}, FOOD),
        ("Dept,Aisle\nFood,Bread\nFood,Milk", {"layout": "paths"}, FOOD),
        ("Dept,Aisle\nFood,Bread\nFood,Milk", {"parent": 0, "child": 1}, FOOD),
        ("Dept,Aisles\nFood,Bread,Milk", {"layout": "children"}, FOOD),
        ("Dept,Aisle\nFood,\n,Bread\n,Milk", {"layout": "outline"}, FOOD),
        ("Dept,Aisle\nA,Bread\nB,Milk", {"layout": "edges"}, [("A", "Bread"), ("B", "Milk")]),
        ("Kind,Eltern\n11,1\n12,1", {"layout": "edges"}, [(11, 1), (12, 1)]),
        ("Dept,Aisle\nFood,Bread\n,Milk", {"layout": "outline"}, FOOD),
        # No two lines share a label.
        ("Dept,Aisle\nFood,Bread\nTools,Saws", {"layout": "edges"}, APART),
        ("Dept,Aisle\nFood,Bread\nTools,Saws", {"layout": "paths"}, APART),
        ("Dept,Aisle\nFood,Bread\nTools,Saws", {"layout": "children"}, APART),
        ("Dept,Aisle\nFood,Bread\nTools,Saws", {"levels": [0, 1]}, APART),
        ("Aisle,Dept\nBread,Food\nSaws,Tools", {"parent": 1, "child": 0}, APART),
    ],
)
def test_a_layout_does_not_explain_an_unknown_header(text, options, edges):
    with pytest.raises(ValueError, match=r"line 1: if this line heads the columns.*n_header_lines"):
        load(text, **options)
    assert load(text, n_header_lines=1, **options).to_edges() == edges


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    "outline",
    [
        "Food\n  Bread\n  Milk",
        "Food\n\tBread\n\tMilk",
        "- Food\n  - Bread\n  - Milk",
        "Food;\n;Bread\n;Milk",
    ],
)
def test_a_line_above_an_outline_may_be_a_title_or_a_root(outline, gap):
    text = "Our shop" + gap + outline
    with pytest.raises(ValueError, match=r"line 1: 'Our shop' is linked to .*n_header_lines"):
        load(text, layout="outline")
    assert load(text, layout="outline", n_header_lines=1) == Hierarchy(FOOD)
    assert load(text, layout="outline", n_header_lines=0) == Hierarchy(FOOD, ["Our shop"])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_edges_that_may_be_upside_down(frame):
    table = frame({"Kind": [11, 12], "Eltern": [1, 1]})
    with pytest.raises(ValueError, match="parent= and child="):
        load_hierarchy(table, layout="edges")
    assert load_hierarchy(table[["Eltern", "Kind"]], layout="edges").to_edges() == UNDER_ONE


def test_errors_show_the_first_lines():
    with pytest.raises(ValueError, match=r"starts:\n    'Top\\tfood.*\n    'food\\tbread"):
        load(CHILDREN)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames(frame):
    table = frame({"Name": ["Home Goods", "Kitchen"], "id": [7, 81], "parent_id": [None, 7.0]})
    assert (load_hierarchy(table).to_edges(), load_hierarchy(table).names) == ([(7, 81)], HOME)
    table = frame({"Top": ["1", None], "Sub": [None, "11"]})
    assert load_hierarchy(table, levels=["Top", "Sub"]).to_edges() == [("1", "11")]
    assert load_hierarchy(table, layout="outline", dtype=int).to_edges() == [(1, 11)]
    with pytest.raises(ValueError, match=r"\['Top', 'Sub'\].*levels="):
        load_hierarchy(table)
    assert load_hierarchy(frame({"path": ["a > b"]}), layout="paths").to_edges() == [("a", "b")]
    with pytest.raises(ValueError, match="line 3: a label is a float"):
        load_hierarchy(frame({"parent": [None, 1.0], "child": [1.0, 1.10]}))


def test_a_spreadsheet_with_titles():
    sheet = pd.DataFrame(
        {"Codes": ["2018", "Major", 1, None], "Unnamed: 1": [None, "Minor", None, 11]}
    )
    assert load_hierarchy(sheet, levels=["Major", "Minor"]).to_edges() == [(1, 11)]
    with pytest.raises(ValueError, match="pass the frame"):
        load_hierarchy("codes.xlsx")


WORDS = [
    "Other",
    "NA",
    "C#",
    "#tag",
    "No # 2",
    "a, b",
    "a; b",
    "a|b",
    'The "x"',
    "Café",
    "x y",
    "name",
]
LABELS = [
    st.integers(0, 999),
    st.from_regex(r"0[0-9]{1,3}|[A-C][0-9]{2}", fullmatch=True),
    st.builds(str.__add__, st.sampled_from(WORDS), st.sampled_from(["", "s", " z"])),
]


@st.composite
def taxonomies(draw, is_tree):
    """Return the parents of each label, which come before it. The first has two children."""
    labels = draw(st.lists(draw(st.sampled_from(LABELS)), min_size=4, max_size=10, unique=True))
    parents = {labels[0]: [], labels[1]: labels[:1], labels[2]: labels[:1]}
    for label in labels[3:]:
        choices = st.sampled_from(list(parents))
        parents[label] = draw(
            st.lists(choices, min_size=1, max_size=1 if is_tree else 2, unique=True)
        )
    return parents


def paths_to(label, parents):
    return [[*path, label] for up in parents[label] for path in paths_to(up, parents)] or [[label]]


@st.composite
def tables(draw):
    """Return a hierarchy, a header or None, rows, and the options that describe them."""
    kind = draw(
        st.sampled_from(["nodes", "edges", "paths", "children", "outline", "levels", "steps"])
    )
    is_tree = draw(st.booleans())
    parents = draw(taxonomies(is_tree))
    edges = [[up, label] for label in parents for up in parents[label]]
    names = {label: draw(st.sampled_from([*WORDS, "Two\nlines"])) for label in parents}
    order = list(parents).index
    paths = [path for label in parents for path in paths_to(label, parents)]
    paths.sort(key=lambda path: list(map(order, path)))
    depth = max(map(len, paths))
    steps = [[""] * (len(path) - 1) + path[-1:] for path in paths]
    options = {} if is_tree or kind in ("nodes", "edges", "children") else {"paths": False}
    if kind == "nodes":
        header = draw(st.sampled_from([["parent_id", "id", "name"], ["Oben", "Nr", "Text"]]))
        rows = [[up, label, names[label]] for label in parents for up in parents[label] or [""]]
        options |= dict(zip(["parent", "child", "name"], header, strict=True))
    elif kind in ("levels", "steps"):
        header = [draw(st.just(f"Level {i}")) for i in range(depth)]
        header = draw(st.sampled_from([header, [f"Rank{'x' * i}" for i in range(depth)]]))
        rows = [row + [""] * (depth - len(row)) for row in (paths if kind == "levels" else steps)]
        options["levels"] = header
    else:
        children = [[up, *(b for a, b in edges if a == up)] for up in dict(edges)]
        rows = {"edges": edges, "paths": paths, "children": children, "outline": steps}[kind]
        header, options["layout"] = None, kind
    if kind not in ("outline", "steps"):
        rows = draw(st.permutations(rows))
    if header:
        extra = draw(st.sampled_from(["notes", "Owner", ""]))
        columns = draw(st.permutations(range(len(header) + 1)))
        table = [
            [*header, extra],
            *([*row, draw(st.sampled_from(["", "x; y", 1]))] for row in rows),
        ]
        header, *rows = [[row[i] for i in columns] for row in table]
    return Hierarchy(edges, names=names if kind == "nodes" else None), header, rows, options


def paths_to_leaves(hierarchy):
    edges = hierarchy.to_edges()
    parents = {node: [up for up, down in edges if down == node] for node in hierarchy.nodes}
    return [path for leaf in hierarchy.nodes[hierarchy.is_leaf] for path in paths_to(leaf, parents)]


def assert_same(found, expected):
    assert found.to_edges() == expected.to_edges()
    assert (found, found.names) == (expected, expected.names)


@settings(max_examples=300)
@given(
    table=tables(),
    titles=st.sampled_from([[], [["Codes"]], [["Our codes, 2024"], []], [["Saved", "in May"]]]),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_files_come_back_equal_or_without_options_are_refused(table, titles, delimiter, quoting):
    expected, header, rows, options = table
    file = StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
    writer.writerows([*titles, *([header] if header else []), *rows])
    details = {"delimiter": delimiter, "n_header_lines": len(titles)} if not header else {}
    assert_same(load(file.getvalue(), comments=False, **details, **options), expected)
    try:
        found = load(file.getvalue())
    except ValueError as error:
        message = str(error)
    else:
        # In paths, a name under two parents is two nodes unless an option says otherwise.
        if found != expected and "paths" in options:
            paths = [list(map(str, path)) for path in found.to_paths()]
            assert {tuple(label.split("/")[-1] for label in path) for path in paths} == {
                tuple(map(str, path)) for path in paths_to_leaves(expected)
            }
        else:
            assert_same(found, expected)
        return
    assert "The file starts:" in message


@given(tables(), st.sampled_from([pd.DataFrame, lambda d: pl.DataFrame(d, strict=False)]))
def test_frames_come_back_equal(table, frame):
    expected, header, rows, options = table
    header = header or [f"column_{i}" for i in range(max(map(len, rows)))]
    columns = {
        title: [row[i] if row[i:] and row[i] != "" else None for row in rows]
        for i, title in enumerate(header)
    }
    assert_same(load_hierarchy(frame(columns), **options), expected)


@given(
    taxonomies(is_tree=True),
    st.sampled_from(["\t", "  "]),
    st.sampled_from([" - ", " : ", "\t"]),
)
def test_outlines_and_paths_after_ids_come_back_equal(parents, indent, mark):
    paths = [paths_to(label, parents)[0] for label in parents]
    paths.sort(key=lambda path: list(map(list(parents).index, path)))
    outline = "\n".join(indent * (len(path) - 1) + str(path[-1]) for path in paths)
    assert_same(load(outline, layout="outline", comments=False), Hierarchy.from_paths(paths))
    with pytest.raises(ValueError, match="The file starts:"):
        load(outline)

    ids = {label: number for number, label in enumerate(parents)}
    text = "\n".join(f"{ids[path[-1]]}{mark}{' > '.join(map(str, path))}" for path in paths)
    edges = [(ids[up], ids[label]) for label in parents for up in parents[label]]
    names = {number: str(label) for label, number in ids.items()}
    assert_same(load(text, comments=False), Hierarchy(edges, names=names))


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

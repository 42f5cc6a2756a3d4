import bz2
import gzip
import lzma
import re
import tracemalloc
from decimal import Context, Decimal
from io import BytesIO

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from sklearn_mtl.datasets import load_lshtc, load_lshtc_files

CLEAN = "3,4 1:1 3:2.5\n7 2:-1\n"


def load(text, **options):
    X, y = load_lshtc(BytesIO(text.encode()), **options)
    return X.toarray().tolist(), list(y)


def dump(X, y, **options):
    file = BytesIO()
    dump_svmlight_file(X, y, file, zero_based=False, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "  ").replace("\n", " \n\n "),
        "Données de 2012\n\nData\n" + CLEAN,
        "# 1 2 3\n" + CLEAN.replace("\n", " # é 9:9\n#\n"),
        "3, 4 1:1 3:2.5\n7 2:-1",
        "4 ,3,4 3:2.5 1:1\n7 2:-1",
        "+3,4.0 qid:1 01:1. 2:0 3:25E-1\n7 qid:2 2:-.1e+1",
    ],
)
def test_reads_like_a_clean_file(text):
    assert load(text) == ([[1, 0, 2.5], [0, -1, 0]], [(3, 4), (7,)])


@pytest.mark.parametrize(
    ("text", "options", "X", "y"),
    [
        ("5 0:77 2:1\n-1 0:78 1:3", {"document_id": True}, [[0, 1], [3, 0]], [5, -1]),
        ("5 0:77 1:1", {"zero_based": True}, [[77, 1]], [5]),
        ("Id,Data\n1,0 2:1\n2,0 1:3", {"row_id": True}, [[0, 1], [3, 0]], [0, 0]),
        ("1 5, 6 1:1\n2 1:2", {"row_id": True}, [[1], [2]], [(5, 6), ()]),
        ("1,0 1:1\n2,0 1:3", {"row_id": False}, [[1], [3]], [(0, 1), (0, 2)]),
        ("1,2 1:1\n2,3 1:3", {}, [[1], [3]], [(1, 2), (2, 3)]),
        ("3 3 2\n0,1 1:1\n 1:2\n1", {}, [[0, 1, 0], [0, 2, 0], [0, 0, 0]], [(0, 1), (), (1,)]),
        ("3 2 2\n0,1 0:1\n \n1 1:0.5", {}, [[1, 0], [0, 0], [0, 0.5]], [(0, 1), (), (1,)]),
        ("3 1 2\n\n# a\n1 0:2\n\n\n", {}, [[0], [2], [0]], [(), (1,), ()]),
        ("2 1 2\n\n1 0:2\n\n ", {}, [[2], [0]], [(1,), ()]),
        ("2 2 1\n0:1\n1:3", {}, [[1, 0], [0, 3]], [(), ()]),
        ("5 2:1 1:4 2:2", {"sum_duplicates": True}, [[4, 3]], [5]),
        ("5 1:1", {"multilabel": True, "n_features": 3}, [[1, 0, 0]], [(5,)]),
    ],
)
def test_dialects(text, options, X, y):
    assert load(text, **options) == (X, y)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 1:1\n\n2 0:7 1:1", {}, "line 3: feature 0 .*zero_based.*document_id"),
        ("Id,Data\n1,0 1:1", {}, "line 1: .*row_id"),
        ("1,0 1:1\n2,0 1:1", {}, "line 1: .*row_id"),
        ("".join(f"{i},7 1:1\n" for i in range(10)), {}, "line 1: .*row_id"),
        ("1 5 1:1", {}, "line 1: .*commas.*row_id"),
        ("1:1", {"row_id": True}, "line 1: .*label"),
        ("1 1:1\n1 3000000000:1", {}, "line 2: .*n_features"),
        (f"1 {2**64 + 1}:1", {"n_features": 2**40}, "line 1: .*n_features"),
        (f"{2**53 + 1} 1:1", {}, "line 1: .*label"),
        ("1 4:1", {"n_features": 3}, "line 1: .*n_features=3"),
        ("1 1:1\n1 2:1 1:1 2:0", {}, "line 2: .*sum_duplicates"),
        ("1 1:1\n1,2 1:1", {"multilabel": False}, "line 2: .*one label"),
        ("Data\n1 1:0,5", {}, "line 2: .*'1:0,5'"),
        ("1 1:nan", {}, "'1:nan'"),
        ("1 1:", {}, "'1:'"),
        ("1 -1:1", {}, "'-1:1'"),
        ("1, 1:1", {}, "label.*'1:1'"),
        ("cat 1:1", {}, "label.*'cat'"),
        ("0.5 1:1", {}, "label.*'0.5'"),
        ("1 1:1\nData\n1 1:1", {}, "line 2: .*'Data'"),
        ("1\n1 1:1e999", {}, "line 2: .*too large"),
        ("1 1:1e39", {"dtype": np.float32}, "too large for float32"),
        (f"{10**15} 2 2\n0 0:1", {}, "line 1: .*promises"),
        (f"1 {10**15} 2\n0 0:1", {}, "line 1: .*n_features"),
        ("1 2 2\n0 2:1", {}, "line 2: .*2 features"),
        ("1 2 2\n2 1:1", {}, "line 2: .*2 labels"),
        ("label,a,b\n1,0,3\n2,5,0", {}, "line 2: no line has an index:value pair"),
        ("@relation a\n@data\n1,0,3", {"n_features": 2}, "line 3: no line has"),
        ("2 4\n0:1 3:2\n1:1", {}, "line 1: .*'rows columns' header .*only features"),
        ("3 1 2\n0 0:1\n\n\n1 0:1", {}, "line 1: .*promises 3"),
        ("2 1 2\n0 0:1\n \n", {"multilabel": False}, "line 3: .*one label"),
        ("", {}, "ends without"),
        (CLEAN, {"zero_based": "auto"}, "zero_based must"),
        (CLEAN, {"zero_based": True, "document_id": True}, "both"),
        (CLEAN, {"dtype": int}, "dtype must"),
    ],
)
def test_refuses(text, options, message):
    with pytest.raises(ValueError, match=message):
        load(text, **options)


def test_lines_are_counted_across_chunks(monkeypatch):
    monkeypatch.setattr("sklearn_mtl.datasets._dialects._CHUNK_SIZE", 7)
    text = "Data\n\n" + CLEAN * 20
    assert load(text) == ([[1, 0, 2.5], [0, -1, 0]] * 20, [(3, 4), (7,)] * 20)
    for last in ["1 x", "1 0:1"]:
        with pytest.raises(ValueError, match="line 43:"):
            load(text + last)


def test_huge_indices_load_when_asked_for():
    X, _ = load_lshtc(BytesIO(b"1 1:1\n1 3000000000:1"), n_features=2**40)
    assert (X.shape, X.indices.tolist()) == ((2, 2**40), [0, 2999999999])


def test_files_share_their_columns():
    def load_files(*texts, **options):
        return load_lshtc_files([BytesIO(text) for text in texts], **options)

    X, y, X_external, _ = load_files(b"1 0:1 1:2", b"1,2 1:3 2:4", zero_based=True)
    assert (X.toarray().tolist(), X_external.toarray().tolist()) == ([[1, 2, 0]], [[0, 3, 4]])
    assert y == [(1,)]
    _, y, _, y_test = load_files(b"Data\n5 1:1", b"Id,Data\n1,0 1:1", row_id=[False, True])
    assert (y.tolist(), y_test.tolist()) == ([5], [0])
    with pytest.raises(ValueError, match="zero_based=True"):
        load_files(b"1 2 1\n0 1:1", b"0 1:1")
    with pytest.raises(TypeError, match="list of files"):
        load_lshtc_files("train.txt")


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_compressed(tmp_path, suffix, codec):
    path, packed = tmp_path / f"train{suffix}", codec.compress(CLEAN.encode())
    path.write_bytes(packed)
    assert load_lshtc(path)[1] == [(3, 4), (7,)]
    with pytest.raises(ValueError, match="if it is compressed"):
        load_lshtc(BytesIO(packed))
    for damaged in [packed[:-9], CLEAN.encode()]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"Cannot decompress .*train"):
            load_lshtc(path)


def test_other_encodings():
    file = BytesIO(CLEAN.encode("utf-16"))
    with pytest.raises(ValueError, match="encoding"):
        load_lshtc(file)
    file.seek(0)
    assert load_lshtc(file, encoding="utf-16")[1] == [(3, 4), (7,)]


def test_output_types():
    X, y = load_lshtc(BytesIO(b"1 1:1"), dtype=np.float32)
    assert isinstance(X, sp.csr_matrix)
    assert (X.dtype, X.indices.dtype, y.dtype) == (np.float32, np.int32, np.int64)
    with config_context(sparse_interface="sparray"):
        assert isinstance(load_lshtc(BytesIO(b"1 1:1"))[0], sp.csr_array)


def test_values_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    values = rng.standard_normal(5000) * 10.0 ** rng.integers(-320, 300, 5000)
    values = [*values.tolist(), *rng.random(5000).tolist()]
    exact = Context(prec=40)
    halfway = [
        exact.divide(exact.add(Decimal(v), Decimal(np.nextafter(v, np.inf))), 2) for v in values
    ]
    words = [format(v, spec) for spec in ["", ".6g", ".18e", ".25f"] for v in values]
    words += [format(v, spec) for spec in [".17e", ".20e", "e"] for v in halfway]
    words += [str(2**53 + 1), f"{2**53 + 1}.0", "1e23", "0e999", "1e-" + "9" * 30]
    X, _ = load("\n".join(f"1 1:{word}" for word in words))
    assert_array_equal(np.ravel(X), [float(word) for word in words])


def test_agrees_with_scikit_learn_in_under_three_times_the_memory():
    X = sp.random_array((5000, 3000), density=0.03, format="csr", rng=0)
    text = dump(X, np.arange(5000) % 7) * 2
    expected, labels = load_svmlight_file(BytesIO(text))
    load(CLEAN)
    tracemalloc.start()
    X, y = load_lshtc(BytesIO(text))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (expected != X).nnz == 0
    assert_array_equal(y, labels)
    assert peak < 3 * (X.data.nbytes + X.indices.nbytes)


def test_clef(data_folder):
    paths = [data_folder / "clef" / name for name in ["train.svm.gz", "test.svm.gz"]]
    X, y, X_test, _ = load_lshtc_files(paths)
    assert (X.shape, X_test.shape, len(set(y))) == ((10_000, 80), (1006, 80), 63)


PIECES = [
    b"1",
    b"23",
    b"0",
    b":",
    b" 4:5",
    b" ",
    b",",
    b"\n",
    b"\r",
    b".",
    b"e",
    b"-",
    b"#",
    b"qid:",
]


@settings(max_examples=600)
@given(
    text=st.lists(st.sampled_from(PIECES) | st.binary(max_size=3)).map(b"".join),
    start=st.sampled_from([b"", b"1 1:1\n", b"1 1:"]),
    row_id=st.none() | st.booleans(),
)
def test_arbitrary_bytes_give_a_matrix_or_a_line_number(text, start, row_id):
    try:
        X, y = load_lshtc(BytesIO(start + text), row_id=row_id)
    except ValueError as error:
        message = str(error)
    else:
        X.check_format(full_check=True)
        assert X.shape[0] == len(y)
        assert np.isfinite(X.data).all()
        return
    assert re.match(r"the file, line \d+: ", message)

"""Raw texts, and `NgramVectorizer`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

from sklearn_mtl._text._texts import check_texts

GAPPED = ["one", None, "three"]


@pytest.mark.parametrize(
    "X",
    [
        GAPPED,
        ("one", np.nan, np.str_("three")),
        ["one", pd.NA, "three"],
        [[text] for text in GAPPED],
        np.array(["one", "", "three"]),
        np.array(GAPPED)[:, None],
        np.array(GAPPED, dtype=np.dtypes.StringDType(na_object=None)),
        np.ma.array(["one", "two", "three"], mask=[0, 1, 0]),
        pd.Series(GAPPED, index=[5, 3, 4]),
        pd.Series(GAPPED, dtype="string"),
        pd.Series(GAPPED, dtype="category"),
        pd.DataFrame({"text": GAPPED}),
        pl.Series(GAPPED),
        pl.Series(GAPPED, dtype=pl.Categorical),
        pl.DataFrame({"text": GAPPED}),
    ],
)
def test_containers_of_texts(X):
    texts = check_texts(X)
    assert texts == ["one", "", "three"]
    assert {type(text) for text in texts} == {str}


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", r"single str.*\[text\]"),
        (["one", 2], "row 1 is of type int: 2"),
        (["one", None, b"three"], "row 2 is of type bytes.*Decode"),
        ([["one", "two"]], "row 0 is of type list.*several columns"),
        (pd.Series([np.nan, 1.5]), "row 1 is of type float"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), r"one column.*\(1, 2\)"),
        (pl.DataFrame({"a": ["x"], "b": ["y"]}), r"one column.*\(1, 2\)"),
        (sp.eye_array(2), "sparse matrix"),
        ({"text": ["one"]}, "got dict"),
        (None, "got NoneType"),
    ],
)
def test_what_is_not_texts_is_refused(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        check_texts(X)

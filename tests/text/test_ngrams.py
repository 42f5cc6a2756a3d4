"""Raw texts, and `NgramVectorizer`."""

import pickle
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    NgramVectorizer,
    STLClassifier,
    TransferPipeline,
    load,
    save,
)
from sklearn_mtl._text import _counting
from sklearn_mtl._text._characters import encode, fold
from sklearn_mtl._text._kernels import DOUBLE, POINT
from sklearn_mtl._text._texts import check_texts
from sklearn_mtl.inspection import top_terms

# Input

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


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"analyzer": "char"}, "analyzer must be one of 'word', 'char_wb'"),
        ({"ngram_range": 2}, "ngram_range must be a pair"),
        ({"ngram_range": (0, 1)}, r"ngram_range\[0\]"),
        ({"ngram_range": (3, 2)}, r"ngram_range\[1\] must be an integer from 3 to 16"),
        ({"min_df": 0.5}, "min_df must be an integer"),
        ({"min_df": 3}, "no term is in min_df=3"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        NgramVectorizer(**params).fit(["one two", "two"])


@pytest.mark.parametrize("X", [[], [""], ["a ?", None]])
def test_no_terms(X):
    with pytest.raises(ValueError, match="Found no terms"):
        NgramVectorizer().fit(X)


def test_too_long_a_text(monkeypatch):
    monkeypatch.setattr(_counting, "_LONGEST", 2_000_000)
    with pytest.raises(ValueError, match="Row 1 has 2,000,001 characters"):
        NgramVectorizer().fit(["short", "x" * 2_000_001])


# Against TfidfVectorizer

ANALYZERS = st.sampled_from(["word", "char_wb"])
RANGES = st.tuples(st.integers(1, 5), st.integers(1, 5)).map(sorted).map(tuple)
LATIN = st.lists(st.text("aaabbAéÉ1_   \n.-'", max_size=40), max_size=8)
#: Has terms for every range.
ANCHOR = "one two three four five"


def assert_same(rows, other):
    assert rows.shape == other.shape
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(rows, part), getattr(other, part))


@settings(max_examples=150)
@given(LATIN, LATIN, ANALYZERS, RANGES, st.integers(1, 2), st.sampled_from([10, 10_000]))
def test_rows_are_those_of_scikit_learn(train, test, analyzer, ngram_range, min_df, batch_size):
    train, test = [*train, ANCHOR, ANCHOR], [*test, "ab " * 300 + "aa"]
    params = {"analyzer": analyzer, "ngram_range": ngram_range, "min_df": min_df}
    ours, theirs = NgramVectorizer(**params), TfidfVectorizer(sublinear_tf=True, **params)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_counting, "_BATCH_SIZE", batch_size)
        patch.setattr(_counting, "_FEW", batch_size - 10)
        results = ours.fit_transform(train), ours.transform(test)
    expected = theirs.fit_transform(train), theirs.transform(test)
    names = ours.get_feature_names_out()
    assert sorted(names) == theirs.get_feature_names_out().tolist()
    order = [theirs.vocabulary_[name] for name in names]
    assert_allclose(ours.idf_, theirs.idf_[order], rtol=1e-6)
    for rows, reference in zip(results, expected, strict=True):
        rows.check_format()
        assert (rows.format, rows.dtype, rows.indices.dtype) == ("csr", np.float32, np.int32)
        assert rows.has_canonical_format
        assert_allclose(rows.toarray(), reference.toarray()[:, order], rtol=1e-5)


@given(LATIN, LATIN, ANALYZERS, RANGES)
def test_coverage_is_the_known_share_of_the_squared_length(train, test, analyzer, ngram_range):
    train, test = [*train, ANCHOR], [*test, f"zz zz {ANCHOR} qq", ""]
    theirs = TfidfVectorizer(analyzer=analyzer, ngram_range=ngram_range).fit(train)
    idf = dict(zip(theirs.get_feature_names_out(), theirs.idf_, strict=True))
    expected = []
    for text in test:
        masses = {
            term: ((1 + np.log(count)) * idf.get(term, 1 + np.log(1 + len(train)))) ** 2
            for term, count in Counter(theirs.build_analyzer()(text)).items()
        }
        expected.append(sum(masses[t] for t in masses if t in idf) / (sum(masses.values()) or 1))
    ours = NgramVectorizer(analyzer, ngram_range).fit(train)
    rows, coverage = ours.transform_with_coverage(test)
    assert_allclose(coverage, expected, rtol=1e-5)
    assert_same(rows, ours.transform(test))


def test_a_million_terms_stay_apart():
    """With so many columns, the short rows of a batch also need several sorts."""
    rows = NgramVectorizer().fit_transform([f"{i + 1:02} {i:02}" for i in range(1_100_000)])
    assert rows.shape[1] == 1_100_001
    assert_array_equal(rows.indices[4:], np.arange(5, 2_200_001) // 2)


# Scripts


def terms(text, *params):
    return NgramVectorizer(*params).fit([text]).get_feature_names_out().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("牙科医生", ["牙", "牙科", "科", "科医", "医", "医生", "生"]),
        ("新iPhone手机。好", ["新", "iphone", "手", "手机", "机", "好"]),
        ("ｶﾞｽ代", ["ガ", "ガス", "ス", "ス代", "代"]),
        ("ที่นี่", ["ที่", "ที่นี่", "นี่"]),
        ("치과 의", ["치", "치과", "과", "의"]),
        ("दाँतों का डॉक्टर।", ["दाँतों", "का", "डॉक्टर"]),
        ("طَبيب أسنان", ["طَبيب", "أسنان"]),
        ("Straße STRASSE", ["strasse"]),
        ("ΟΔΌΣ οδός", ["οδόσ"]),
        ("İzmir izmir", ["izmir"]),
        ("\ufeffof\ufb01ce of\xadfice \uff2fffice", ["office"]),
        ("one\0two\ud800three\u200bfour\xa0five", ["one", "two", "three", "four", "five"]),
    ],
)
def test_words_in_any_script(text, expected):
    assert terms(text) == expected


def test_ngrams_without_spaces():
    assert terms("牙科医 ok", "word", (2, 3)) == ["牙科", "牙科医", "科医", "科医 ok", "医 ok"]
    assert terms("牙科😀\udc00", "char_wb", (4, 4)) == [" 牙科😀", "牙科😀\ufffd", "科😀\ufffd "]


TRICKY = (
    "aAeéßẞİiΣǰﬁ™각한かﾞｶक़ำ \0\ud800\u0301\u0323\u0307\u1100\u1161\u11a8\u3099\u200d\xad\u09c7\u09be"
)
ANY_TEXT = st.text(st.sampled_from(TRICKY) | st.characters(exclude_categories=()), max_size=20)


@settings(max_examples=200)
@given(st.lists(ANY_TEXT, max_size=4), ANALYZERS)
@example(["\u1100\u1161\u11a8", "ｶﾞ", "\u3131\u314f"], "word")
def test_spelling_and_companions_do_not_matter(texts, analyzer):
    texts = [*texts, ANCHOR]
    vectorizer = NgramVectorizer(analyzer, (1, 3))
    rows = vectorizer.fit_transform(texts)
    for form in ("NFC", "NFD", "NFKD"):
        assert_same(vectorizer.transform([unicodedata.normalize(form, t) for t in texts]), rows)
    assert_same(vectorizer.transform(list(map(fold, texts))), rows)
    assert_same(sp.vstack([vectorizer.transform([text]) for text in texts]), rows)
    names = vectorizer.get_feature_names_out()
    assert len(set(names)) == len(names) == rows.shape[1]
    assert_array_equal(vectorizer.get_terms(rows.indices), names[rows.indices])


@settings(max_examples=100)
@given(st.lists(ANY_TEXT | st.just("Plain " * 12), max_size=8).map("".join))
def test_folding_by_stretches_is_folding_the_whole(text):
    def shown(character):
        category = unicodedata.category(character)
        is_blank = character.isspace() or category == "Cc"
        return " " if is_blank else "\ufffd" if category == "Cs" else character

    codes = encode([text, "End"])
    points = codes.repeat(1 + (codes & DOUBLE > 0)) & POINT
    expected = f"{fold(text)} end "
    assert [shown(chr(point)) for point in points] == list(map(shown, expected))


@pytest.mark.parametrize("analyzer", ["word", "char_wb"])
@pytest.mark.parametrize("piece", ["ab", "ab ", "牙", "ﷺ", "\u0301\u0323"], ids=ascii)
def test_long_texts(analyzer, piece):
    text = "xy" + piece * (1_000_000 // len(fold(piece)))
    vectorizer = NgramVectorizer(analyzer, (1, 2))
    rows = vectorizer.fit_transform(["first", text, "last"])
    assert_allclose(rows.power(2).sum(axis=1), 1, rtol=1e-5)
    assert "".join(vectorizer.get_terms(rows[[1]].indices[:3])).strip().startswith("x")


# As an estimator

TEXTS = ["dental nurse", "dental surgeon", "bus driver", "taxi driver"] * 2
LABELS = ["teeth", "teeth", "road", "road"] * 2


@pytest.mark.parametrize("params", [("word", (1, 2)), ("char_wb", (3, 5))])
def test_threads_and_batches_change_nothing(params, monkeypatch):
    rng = np.random.default_rng(0)
    texts = [" ".join(map("wß{}".format, rng.zipf(1.3, n))) for n in rng.integers(30, size=400)]
    serial, threaded = NgramVectorizer(*params), NgramVectorizer(*params, n_jobs=3)
    rows, (test, coverage) = (
        serial.fit_transform(texts[:300]),
        serial.transform_with_coverage(texts),
    )
    monkeypatch.setattr(_counting, "_BATCH_SIZE", 500)
    assert_same(threaded.fit_transform(texts[:300]), rows)
    assert_array_equal(threaded.get_feature_names_out(), serial.get_feature_names_out())
    assert_same(threaded.transform(texts), test)
    assert_allclose(threaded.transform_with_coverage(texts)[1], coverage)


@pytest.mark.parametrize(
    "check",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_scikit_learn_checks(check):
    """The others feed numbers."""
    getattr(estimator_checks, check)("NgramVectorizer", NgramVectorizer())


def test_unfitted():
    vectorizer = NgramVectorizer()
    for method in ("transform", "transform_with_coverage", "get_terms", "get_feature_names_out"):
        with pytest.raises(NotFittedError):
            getattr(vectorizer, method)([])


def test_only_a_new_fit_changes_the_terms():
    vectorizer = NgramVectorizer().fit(TEXTS)
    rows = vectorizer.transform(TEXTS)
    assert vectorizer.get_terms([1, -1]).tolist() == ["nurse", "taxi"]
    vectorizer.set_params(analyzer="char_wb", ngram_range=(3, 3), min_df=3)
    assert_same(vectorizer.transform(TEXTS), rows)
    assert_same(vectorizer.fit(TEXTS).transform(TEXTS), clone(vectorizer).fit_transform(TEXTS))
    assert vectorizer.get_terms([1]).tolist() == ["den"]


@pytest.mark.parametrize("analyzer", ["word", "char_wb"])
def test_empty_rows_and_no_rows(analyzer):
    vectorizer = NgramVectorizer(analyzer).fit(TEXTS)
    assert vectorizer.transform([]).shape == (0, len(vectorizer.idf_))
    assert vectorizer.transform(["", None, " "]).indptr.tolist() == [0, 0, 0, 0]
    assert vectorizer.get_terms([]).tolist() == []


@pytest.mark.parametrize(
    ("interface", "kind"), [("sparray", sp.csr_array), ("spmatrix", sp.csr_matrix)]
)
def test_container(interface, kind):
    with config_context(sparse_interface=interface):
        assert type(NgramVectorizer().fit_transform(TEXTS)) is kind
        assert type(NgramVectorizer().fit(TEXTS).transform(TEXTS[:1])) is kind


def test_stored_as_arrays(tmp_path):
    vectorizer = NgramVectorizer("char_wb", (2, 4), min_df=3).fit(TEXTS)
    rows = vectorizer.transform(TEXTS)
    save(vectorizer, tmp_path / "model")
    for same in (load(tmp_path / "model"), pickle.loads(pickle.dumps(vectorizer))):
        assert {type(value) for value in vars(same._vocabulary).values()} == {np.ndarray}
        assert_same(same.transform(TEXTS), rows)
        assert same.get_terms([2, 0]).tolist() == [" den", " d"]


def test_the_hashes_of_stored_terms_never_change():
    assert NgramVectorizer("word", (1, 2)).fit(["ab cd"])._vocabulary.hashes.tolist() == [
        0x05D1BFA2116082FA,
        0x10B9EB4F1AD9C423,
        0x4EF96B527BE3B6DF,
    ]


def test_in_a_search_and_in_top_terms():
    pipeline = make_pipeline(NgramVectorizer(), STLClassifier())
    grid = {"ngramvectorizer__analyzer": ["word", "char_wb"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(pd.Series(TEXTS), LABELS)
    assert search.best_score_ == 1
    assert top_terms(search, "road")[0][0] == "driver"


def test_in_a_transfer_pipeline():
    external = Corpus(["cat purr", "purr", "dog bark", "bark"], ["lion", "lion", "wolf", "wolf"])
    steps = [("ngrams", NgramVectorizer()), ("clf", AdaptiveTransferClassifier())]
    model = TransferPipeline(steps, external=external).fit(["a cat", "a dog"], ["cat", "dog"])
    assert model.predict(["purr", "bark"]).tolist() == ["cat", "dog"]


@pytest.mark.parametrize("column", ["title", ["title"]])
def test_in_a_column_transformer(column):
    table = pd.DataFrame({"title": TEXTS, "other": 1})
    transformer = make_column_transformer((NgramVectorizer(), column)).fit(table)
    assert transformer.transform(table).shape == (8, 6)
    assert transformer.get_feature_names_out()[0] == "ngramvectorizer__dental"

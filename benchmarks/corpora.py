"""The real data sets as matrices. Vectorised texts are cached in the temporary folder."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from joblib import Memory
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.utils import Bunch

from sklearn_mtl import Corpus
from sklearn_mtl.datasets import load_hierarchy, load_lshtc_files, load_text_corpus

from .common import data_folder

#: The training file of each pair of a target and an external corpus.
PAIRS = {
    "hwu64_clinc150": "train_5shot",
    "banking77_clinc150": "train_5shot",
    "naics_uksic": "train_3shot",
    "noc_onet": "train_3shot",
    "tib_ddc_bk": "train",
}
FEW_SHOT = list(PAIRS)[:4]

cached = Memory(Path(tempfile.gettempdir()) / "sklearn_mtl_benchmarks", verbose=0).cache


@cached
def _vectorise(folder, fitted_on, others, n_words=None):
    """Return ``(X, label lists)`` for each file, in sublinear word TF-IDF."""
    files = [load_text_corpus(folder / f"{name}.jsonl.gz") for name in (*fitted_on, *others)]
    texts = [[" ".join(text.split()[:n_words]) for text in texts] for texts, _ in files]
    vectorizer = TfidfVectorizer(sublinear_tf=True)
    vectorizer.fit([text for part in texts[: len(fitted_on)] for text in part])
    return [(vectorizer.transform(part), y) for part, (_, y) in zip(texts, files, strict=True)]


def _single_label(train, test, **more):
    (X, y), (X_test, y_test) = train, test
    return Bunch(X=X, y=np.ravel(y), X_test=X_test, y_test=np.ravel(y_test), **more)


def load(name):
    """Return ``X``, ``y``, ``X_test`` and ``y_test`` of a single-label data set.

    "short_texts" is the first 12 words of ``tib_ddc``. The dense sets are standardised.
    """
    if name in ("clef", "diatoms"):
        parts = [load_svmlight_file(data_folder(name) / f"{n}.svm.gz") for n in ("train", "test")]
        scaler = StandardScaler().fit(parts[0][0].toarray())
        return _single_label(*[(scaler.transform(X.toarray()), y) for X, y in parts])
    if name == "dmoz":
        paths = [data_folder(name) / f"{n}.txt.gz" for n in ("train", "test")]
        X, y, X_test, y_test = load_lshtc_files(paths, document_id=True)
        weigh = TfidfTransformer(sublinear_tf=True).fit(X).transform
        return _single_label((weigh(X), y), (weigh(X_test), y_test))
    name, n_words = ("tib_ddc", 12) if name == "short_texts" else (name, None)
    return _single_label(*_vectorise(data_folder(name), ("train",), ("test",), n_words))


def load_pair(name):
    """Return what `load` does and an ``external`` corpus, with one vocabulary for both."""
    train, external, test = _vectorise(data_folder(name), (PAIRS[name], "external"), ("test",))
    return _single_label(train, test, external=Corpus(*external))


def load_rows(name, rows, with_corpus):
    """Return what `load_pair` does, with a vocabulary from these training rows and any corpus."""
    paths = (data_folder(name) / f"{own}.jsonl.gz" for own in (PAIRS[name], "external", "test"))
    (X, y), (X_external, y_external), (X_test, y_test) = map(load_text_corpus, paths)
    X, y = [X[row] for row in rows], np.ravel(y)[rows]
    weigh = TfidfVectorizer(sublinear_tf=True).fit(X + X_external * with_corpus).transform
    external = Corpus(weigh(X_external), y_external) if with_corpus else None
    return _single_label((weigh(X), y), (weigh(X_test), y_test), external=external)


@cache
def multi_label(name):
    """Return X, y, X_test, y_test and the labels of y's columns."""
    (X, y), (X_test, y_test) = _vectorise(data_folder(name), ("train",), ("test",))
    binarizer = MultiLabelBinarizer(sparse_output=True).fit([*y, *y_test])
    return X, binarizer.transform(y), X_test, binarizer.transform(y_test), binarizer.classes_


def taxonomy(name):
    if name == "dmoz":
        return load_hierarchy(data_folder(name) / "cat_hier.txt", layout="paths")
    folder = data_folder("tib_ddc" if name == "short_texts" else name)
    return load_hierarchy(folder / "hierarchy.tsv", dtype=int if name == "clef" else str)

"""How often `SelectiveClassifier` keeps its promise on the few-shot sets, and at what coverage.

``python -m benchmarks.selective [MODEL [ROWS [SET ...]]]`` fits a model on the few-shot file,
calibrates it on 1,000 rows, and judges it on the rest, 200 times. MODEL is a key of `MODELS`. ROWS
is "test", or "train" for the rows of the full training file that the model has not seen.
"""

import sys
import warnings
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator

import sklearn_mtl as mtl
from sklearn_mtl.datasets import load_text_corpus

from .common import data_folder
from .corpora import PAIRS, taxonomy

SETS = ["hwu64_clinc150", "banking77_clinc150", "naics_uksic", "noc_onet"]
N_CALIBRATION, N_DRAWS, MOST_ROWS = 1000, 200, 6000


def words(hierarchy, names, external):
    classifier = mtl.TaxonomyClassifier(hierarchy, random_state=0)
    steps = [("tfidf", TfidfVectorizer(sublinear_tf=True)), ("clf", classifier)]
    return mtl.TransferPipeline(steps, external=external)


def text(hierarchy, names, external, encoder=None):
    return mtl.TextClassifier(
        hierarchy, label_names=names, external=external, encoder=encoder, random_state=0
    )


#: Each makes a classifier of texts from a hierarchy or None, the names, and an external corpus.
MODELS = {"words": words, "text": text, "minilm": partial(text, encoder="Xenova/all-MiniLM-L6-v2")}


class Recorded(ClassifierMixin, BaseEstimator):
    """Replays a model's probabilities, so that a draw costs no prediction. X holds row numbers."""

    def fit(self, probabilities, classes):
        self.probabilities_, self.classes_ = probabilities, classes
        return self

    def predict_proba(self, X):
        return self.probabilities_[X[:, 0]]


def read(name, file):
    texts, labels = load_text_corpus(data_folder(name) / f"{file}.jsonl.gz")
    return np.array(texts, object), np.ravel(labels)


def sources(name):
    """Return what `MODELS` take. An intent is named by its label."""
    folder, (X, y) = data_folder(name), read(name, "external")
    hierarchy = taxonomy(name) if (folder / "hierarchy.tsv").exists() else None
    if (file := folder / "label_names.tsv").exists():
        names = dict(line.split("\t") for line in file.read_text(encoding="utf-8").splitlines())
    else:
        names = {label: label.replace("_", " ") for label in read(name, PAIRS[name])[1].tolist()}
    return hierarchy, names, mtl.Corpus(X.tolist(), y)


def new_rows(name, rows):
    """Return the texts and labels of the "test" file, or unseen ones of the "train" file."""
    X, y = read(name, rows)
    if rows == "test":
        return X, y
    seen = set(read(name, PAIRS[name])[0])
    unseen = np.flatnonzero([text not in seen for text in X])
    kept = np.random.default_rng(0).permutation(unseen)[:MOST_ROWS]
    return X[kept], y[kept]


def record(make_model, name, rows="test"):
    """Return the recorded model, the true labels and the hierarchy."""
    (X, y), (X_new, y_new), given = read(name, PAIRS[name]), new_rows(name, rows), sources(name)
    model = make_model(*given).fit(X.tolist(), y)
    return Recorded().fit(model.predict_proba(X_new.tolist()), model.classes_), y_new, given[0]


def hindsight(model, y, precision):
    """Return the largest share of the rows, surest first, that has this precision."""
    order = np.argsort(-model.probabilities_.max(axis=1), kind="stable")
    hits = np.cumsum((model.classes_[model.probabilities_.argmax(axis=1)] == y)[order])
    counts = np.arange(1, len(y) + 1)
    return counts[hits >= precision * counts].max(initial=0) / len(y)


def draws(model, y, hierarchy, precision, n_draws=N_DRAWS):
    """Return the share of draws that keep the promise, the mean coverage, and that by depth.

    With a hierarchy, rows back off. A draw that accepts nothing keeps the promise.
    """
    rng, kept, coverage, by_depth = np.random.default_rng(0), [], [], np.zeros(20)
    options = {"precision": precision, "back_off": hierarchy is not None, "hierarchy": hierarchy}
    selective = mtl.SelectiveClassifier(FrozenEstimator(model), **options)
    if hierarchy is not None:
        lineages, depths = hierarchy.ancestors(hierarchy.index(y)), hierarchy.depths
    for _ in range(n_draws):
        sample, rest = np.split(rng.permutation(len(y)), [N_CALIBRATION])
        with warnings.catch_warnings(action="ignore"):
            decided = selective.fit(sample[:, None], y[sample]).decide(rest[:, None])
        labels, rows = decided.labels[decided.accepted], rest[decided.accepted]
        is_right = labels == y[rows]
        if hierarchy is not None and len(rows):
            nodes = hierarchy.index(labels)
            is_right = lineages[rows, nodes]
            by_depth += np.bincount(depths[nodes], minlength=len(by_depth)) / len(rest) / n_draws
        kept.append(is_right.sum() >= precision * len(rows))
        coverage.append(len(rows) / len(rest))
    return np.mean(kept), np.mean(coverage), np.trim_zeros(by_depth, "b")


def report(name, model, y, hierarchy, n_draws=N_DRAWS):
    for precision in 0.9, 0.95:
        for tree in [None] if hierarchy is None else [None, hierarchy]:
            kept, coverage, by_depth = draws(model, y, tree, precision, n_draws)
            line = f"{name:19} {len(y):5} rows, {precision:.0%}: kept {kept:.1%}, "
            if tree is None:
                line += (
                    f"coverage {coverage:.1%}, in hindsight {hindsight(model, y, precision):.1%}"
                )
            else:
                line += f"with back-off {coverage:.1%}, by depth {np.round(100 * by_depth, 1)}"
            print(line, flush=True)


def main(model="words", rows="test", *names):
    for name in names or SETS:
        report(name, *record(MODELS[model], name, rows))


if __name__ == "__main__":
    main(*sys.argv[1:])

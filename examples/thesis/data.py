"""Reading the corpora, and drawing each run's split and external sample."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.utils.validation import has_fit_parameter

from sklearn_mtl import Corpus, SSLNeighborhoodClassifier
from sklearn_mtl.datasets import load_lshtc_files, load_text_corpus
from sklearn_mtl.metrics import thesis_report
from sklearn_mtl.model_selection import train_validation_test_split

from .protocol import GROUPS, KS


def read_counts(folder, document_id):
    """Return the target's word counts and labels, and the external corpus in the same columns."""
    paths = [find_file(folder, "train"), find_file(folder, "external")]
    if ".jsonl" in paths[0].name.lower():
        (texts, labels), (external_texts, external_labels) = map(load_text_corpus, paths)
        counts = CountVectorizer(dtype=np.float32).fit_transform(texts + external_texts)
        X, X_external = counts[: len(texts)], counts[len(texts) :]
    else:
        X, labels, X_external, external_labels = load_lshtc_files(
            paths, multilabel=True, document_id=document_id, dtype=np.float32
        )
    if any(len(own) != 1 for own in labels):
        raise ValueError(f"The experiment needs exactly one label for each document of {paths[0]}.")
    return X, np.ravel(labels), Corpus(X_external, external_labels)


def find_file(folder, stem):
    paths = [path for path in folder.iterdir() if path.name.lower().startswith(f"{stem}.")]
    if len(paths) != 1:
        raise ValueError(f"{folder} must hold one file named {stem}.*; it has {len(paths)}.")
    return paths[0]


def group_classes(y, bounds):
    """Return the classes of each group, given the smallest class size of each."""
    classes, sizes = np.unique(y, return_counts=True)
    positions = np.digitize(sizes, bounds) - 1
    groups = {group: classes[positions == index] for index, group in enumerate(GROUPS)}
    for group, members in groups.items():
        if len(members) < 2:
            raise ValueError(
                f"The {group} group has {len(members)} classes and needs two. Choose other "
                f"--bounds: the classes have {sizes.min()} to {sizes.max()} documents."
            )
    return groups


@dataclass(frozen=True)
class Split:
    """The training, validation and test parts of one run, and its external corpus."""

    X: dict[str, Any]
    y: dict[str, Any]

    @property
    def external(self):
        return Corpus(self.X["external"], self.y["external"])

    def transform(self, transformer):
        transformer.fit(sp.vstack([self.X["train"], self.X["external"]]))
        return Split({part: transformer.transform(X) for part, X in self.X.items()}, self.y)

    def tfidf(self):
        """Weight the words that the training part or the external corpus has, and drop the rest."""
        words = np.union1d(self.X["train"].indices, self.X["external"].indices)
        known = Split({part: X[:, words] for part, X in self.X.items()}, self.y)
        return known.transform(TfidfTransformer(sublinear_tf=True))

    def fit(self, model):
        borrowed = {"external": self.external} if has_fit_parameter(model, "external") else {}
        return model.fit(self.X["train"], self.y["train"], **borrowed)

    def score(self, model, part):
        return thesis_report(self.y[part], model.predict(self.X[part]), labels=model.classes_)


def draw_split(X, y, external, groups, max_classes, per_neighbor, group, seed):
    rng = np.random.default_rng(seed)
    rows = np.isin(y, rng.permutation(groups[group])[: max_classes or None])
    parts = train_validation_test_split(X[rows], y[rows], random_state=seed)
    names = ["train", "validation", "test", "external"]
    split = Split(
        dict(zip(names, [*parts[:3], external.X], strict=True)),
        dict(zip(names, [*parts[3:], external.y], strict=True)),
    )
    return (keep_neighbors(split, per_neighbor, rng) if per_neighbor else split).tfidf()


def keep_neighbors(split, per_neighbor, rng):
    """Cut the external corpus down to a sample of each class that the training part is near."""
    matched = split.tfidf().fit(SSLNeighborhoodClassifier(max(KS), random_state=0))
    neighbors = set(np.concatenate(matched.neighbors_).tolist())
    labels = [[label for label in own if label in neighbors] for own in split.y["external"]]
    rows, counts = [], Counter()
    for row in rng.permutation(len(labels)):
        if any(counts[label] < per_neighbor for label in labels[row]):
            rows.append(row)
            counts.update(labels[row])
    return Split(
        split.X | {"external": split.X["external"][rows]},
        split.y | {"external": [set(labels[row]) for row in rows]},
    )

"""Every public metric, loader, splitter and other function beside a peer, on generated data.

``python -m benchmarks.functions PROBLEM [NAME ...]`` prints the speed-ups.
"""

import contextlib
import json
import sys
import tempfile
import warnings
from functools import cached_property
from pathlib import Path

import joblib
import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn import datasets as sk_datasets
from sklearn import metrics as sk_metrics
from sklearn import model_selection as sk_selection
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils import Bunch

import sklearn_mtl as mtl
from sklearn_mtl import datasets, inspection, metrics, model_selection

from .common import mean_time
from .problems import paths, problem

SIZES = ["small_sparse", "large_sparse", "multi_label"]


class Inputs:
    """A problem, and what the functions need of it. Each part is made when it is first used."""

    def __init__(self, problem_name):
        vars(self).update(problem(problem_name))
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        self.is_multi_label = sp.issparse(self.y)
        self.n_rows, self.n_classes = self.X.shape[0], int(self.hierarchy.is_leaf.sum())
        self.classes = np.arange(self.n_classes)
        self.pair = self.y_test, self.y  # Mostly wrong, which makes the most work.

    @cached_property
    def paths(self):
        if self.is_multi_label:
            raise SkipNotImplemented("The peer takes one label a row")
        return [paths(self.hierarchy, y) for y in self.pair]

    @cached_property
    def labels(self):
        self.paths  # noqa: B018
        return self.y

    @cached_property
    def model(self):
        return mtl.STLClassifier(random_state=0).fit(self.X, self.y)

    @cached_property
    def scores(self):
        return self.model.decision_function(self.X_test)

    @cached_property
    def saved(self):
        mtl.save(self.model, self.folder / "model")
        joblib.dump(self.model, self.folder / "pickle")
        return Bunch(ours=self.folder / "model", joblib=self.folder / "pickle")

    @cached_property
    def svmlight(self):
        path, options = self.folder / "rows", {"multilabel": self.is_multi_label}
        sk_datasets.dump_svmlight_file(self.X, self.y, str(path), zero_based=False, **options)
        return path

    @cached_property
    def edges(self):
        return self._write("edges", (f"{a} {b}" for a, b in self.hierarchy.to_edges()))

    @cached_property
    def texts(self):
        rows = np.split(self.X.indices, self.X.indptr[1:-1])
        records = ({"text": " ".join(map("w{}".format, row)), "labels": ["a"]} for row in rows)
        return self._write("texts", map(json.dumps, records))

    def _write(self, name, lines):
        (self.folder / name).write_text("\n".join(lines))
        return self.folder / name


def by_hiclass(name):
    def score(d):
        import hiclass.metrics

        return getattr(hiclass.metrics, name)(*d.paths)

    return score


def hierarchical(function):
    return lambda d: function(*d.pair, d.hierarchy, classes=d.classes)


def scored(d, scorers):
    return sk_metrics.check_scoring(d.model, scorers)(d.model, d.X_test, d.y_test)


def macro_figures(d):
    return sk_metrics.precision_recall_fscore_support(*d.pair, average="macro", zero_division=0)


def distances_by_networkx(d):
    graph = d.hierarchy.to_networkx().to_undirected()
    return np.mean(
        [nx.shortest_path_length(graph, *p) for p in zip(d.y_test, d.labels, strict=True)]
    )


def checkpointed_fit(d):
    with tempfile.TemporaryDirectory() as folder, mtl.checkpoints(folder):
        mtl.STLClassifier(random_state=0).fit(d.X, d.y)


#: Each function's call on `Inputs`, and the peer's or None.
FUNCTIONS = {
    "thesis_report": (lambda d: metrics.thesis_report(*d.pair), macro_figures),
    "lshtc_macro_f1_score": (lambda d: metrics.lshtc_macro_f1_score(*d.pair), macro_figures),
    "macro_mcc_score": (
        lambda d: metrics.macro_mcc_score(*d.pair),
        lambda d: sk_metrics.multilabel_confusion_matrix(*d.pair),
    ),
    "class_size_report": (lambda d: metrics.class_size_report(*d.pair, d.y), macro_figures),
    "hierarchical_f1_score": (hierarchical(metrics.hierarchical_f1_score), by_hiclass("f1")),
    "hierarchical_precision_score": (
        hierarchical(metrics.hierarchical_precision_score),
        by_hiclass("precision"),
    ),
    "hierarchical_recall_score": (
        hierarchical(metrics.hierarchical_recall_score),
        by_hiclass("recall"),
    ),
    "tree_error": (hierarchical(metrics.tree_error), distances_by_networkx),
    "lca_f1_score": (hierarchical(metrics.lca_f1_score), distances_by_networkx),
    "thesis_scorers": (
        lambda d: scored(d, metrics.thesis_scorers()),
        lambda d: scored(d, ["f1_micro", "f1_macro", "precision_macro", "recall_macro"]),
    ),
    "hierarchical_scorers": (
        lambda d: scored(d, metrics.hierarchical_scorers(d.hierarchy, classes=d.classes)),
        None,
    ),
    "precision_at_k": (lambda d: metrics.precision_at_k(d.y_test, d.scores, k=5), None),
    "recall_at_k": (lambda d: metrics.recall_at_k(d.y_test, d.scores, k=5), None),
    "ndcg_at_k": (lambda d: metrics.ndcg_at_k(d.y_test, d.scores, k=5), None),
    "propensity_precision_at_k": (
        lambda d: metrics.propensity_precision_at_k(d.y_test, d.scores, k=5),
        None,
    ),
    "ranking_scorers": (lambda d: scored(d, metrics.ranking_scorers()), None),
    "predict_top_k": (
        lambda d: mtl.predict_top_k(d.model, d.X_test, probabilities=True),
        lambda d: d.model.predict_proba(d.X_test).argpartition(-5),
    ),
    "load_lshtc": (
        lambda d: datasets.load_lshtc(d.svmlight),
        lambda d: sk_datasets.load_svmlight_file(d.svmlight, multilabel=d.is_multi_label),
    ),
    "load_lshtc_files": (
        lambda d: datasets.load_lshtc_files([d.svmlight] * 2),
        lambda d: sk_datasets.load_svmlight_files([d.svmlight] * 2, multilabel=d.is_multi_label),
    ),
    "load_hierarchy": (
        lambda d: datasets.load_hierarchy(d.edges),
        lambda d: nx.read_edgelist(d.edges, create_using=nx.DiGraph, nodetype=int),
    ),
    "load_text_corpus": (
        lambda d: datasets.load_text_corpus(d.texts),
        lambda d: pd.read_json(d.texts, lines=True),
    ),
    "make_hierarchical_corpus": (
        lambda d: datasets.make_hierarchical_corpus(d.n_rows, n_classes=d.n_classes),
        None,
    ),
    "make_transfer_corpora": (
        lambda d: datasets.make_transfer_corpora(d.n_rows, n_classes=d.n_classes),
        None,
    ),
    "RareClassKFold": (
        lambda d: list(model_selection.RareClassKFold(3).split(d.X, d.y)),
        lambda d: list(sk_selection.StratifiedKFold(3).split(d.X, d.labels)),
    ),
    "cross_val_predict_proba": (
        lambda d: model_selection.cross_val_predict_proba(mtl.STLClassifier(), d.X, d.y, cv=2),
        None,
    ),
    "train_validation_test_split": (
        lambda d: model_selection.train_validation_test_split(d.X, d.y),
        lambda d: sk_selection.train_test_split(*sk_selection.train_test_split(d.X, d.y)[::2]),
    ),
    "Hierarchy": (
        lambda d: mtl.Hierarchy.from_edges(d.hierarchy.to_edges()).depths,
        lambda d: list(nx.topological_generations(nx.DiGraph(d.hierarchy.to_edges()))),
    ),
    "Corpus": (lambda d: mtl.Corpus(d.X, d.y), None),
    "concatenate_corpora": (lambda d: mtl.concatenate_corpora(a=d.external, b=d.external), None),
    "NgramVectorizer": (
        lambda d: mtl.NgramVectorizer().fit_transform(d.texts.read_text().splitlines()),
        lambda d: TfidfVectorizer().fit_transform(d.texts.read_text().splitlines()),
    ),
    "explain": (lambda d: inspection.explain(d.model, d.X_test[:10]), None),
    "top_terms": (lambda d: inspection.top_terms(d.model, 0), None),
    "save": (
        lambda d: mtl.save(d.model, d.folder / "new"),
        lambda d: joblib.dump(d.model, d.folder / "new"),
    ),
    "load": (lambda d: mtl.load(d.saved.ours), lambda d: joblib.load(d.saved.joblib)),
    "estimate_memory": (lambda d: mtl.estimate_memory(mtl.STLClassifier(), d.X, d.y), None),
    "checkpoints": (checkpointed_fit, None),
}


def speedup(name, inputs):
    """Return our seconds, and the peer's over them."""

    def seconds(call):
        call(inputs)
        return mean_time(lambda: call(inputs))

    ours, theirs = FUNCTIONS[name]
    if theirs is None:
        raise SkipNotImplemented(f"{name} has no peer")
    with warnings.catch_warnings(action="ignore"):  # scikit-learn objects to rare classes.
        peer_seconds = seconds(theirs)
    return (our_seconds := seconds(ours)), peer_seconds / our_seconds


class Functions:
    params = (list(FUNCTIONS), SIZES)
    param_names = ("function", "problem")

    def setup(self, name, problem_name):
        self.inputs, self.call = Inputs(problem_name), FUNCTIONS[name][0]
        self.call(self.inputs)

    def time_call(self, *_):
        self.call(self.inputs)

    peakmem_call = time_call

    def track_speedup(self, name, _):
        return speedup(name, self.inputs)[1]

    track_speedup.unit = "times faster"


if __name__ == "__main__":
    inputs = Inputs(sys.argv[1])
    for name in sys.argv[2:] or FUNCTIONS:
        with contextlib.suppress(SkipNotImplemented):
            seconds, ratio = speedup(name, inputs)
            print(f"{name:30} {1e3 * seconds:9.2f} ms {ratio:6.1f}x", flush=True)

"""The top-down classifier, beside the label-tree libraries and hiclass.

SKLEARN_MTL_PEERS names a Python that has omikuji, libpecos and napkinxc.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.svm import LinearSVC

from sklearn_mtl import TopDownClassifier

from . import corpora, tree_peers
from .common import best_time, f1_scores
from .corpora import multi_label, taxonomy


def run_ours(data, n_threads):
    model = TopDownClassifier(n_jobs=n_threads, random_state=0)
    model.fit(data.X[:2000], data.y[:2000]).predict(data.X_test[:1])
    fit = best_time(lambda: model.fit(data.X, data.y), 1)
    batch, single, labels = tree_peers.time_prediction(
        data.X_test, lambda X: X, model.predict, list
    )
    return {"fit": fit, "batch": batch, "single": single} | f1_scores(data.y_test, labels)


def run_peer(peer, data, n_threads):
    if "SKLEARN_MTL_PEERS" not in os.environ:
        raise SkipNotImplemented("SKLEARN_MTL_PEERS is not set")
    classes, y = np.unique(data.y, return_inverse=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in "X", "X_test":
            if sp.issparse(data[part]):
                sp.save_npz(folder / f"{part}.npz", data[part], compressed=False)
            else:
                (folder / f"{part}.txt").write_text("\n".join(data[part]), "utf-8")
        np.save(folder / "y.npy", y)
        command = [os.environ["SKLEARN_MTL_PEERS"], tree_peers.__file__, peer, name, str(n_threads)]
        subprocess.run(command, check=True, capture_output=True)
        result = json.loads((folder / "result.json").read_text())
    labels = classes[result.pop("labels")]
    return result | f1_scores(data.y_test, labels)


class AgainstTreePeers:
    """Defaults on both sides. Each run prints the times and the F1 scores behind its ratio."""

    params = (["tib_ddc", "short_texts"], ["omikuji", "pecos", "napkinxc"], [1, 2])
    param_names = ("data", "peer", "n_threads")
    unit = "times faster"

    def _speedup(self, job, name, peer, n_threads):
        data = corpora.load(name)
        theirs, ours = run_peer(peer, data, n_threads), run_ours(data, n_threads)
        print(f"{ours} against {theirs}")
        return theirs[job] / ours[job]

    def track_fit(self, *case):
        return self._speedup("fit", *case)

    def track_batch_prediction(self, *case):
        return self._speedup("batch", *case)

    def track_single_row_prediction(self, *case):
        return self._speedup("single", *case)


class AgainstHiclass:
    """One thread, on the rows under a top-level Dewey class. Each run prints both accuracies."""

    params = (["tib_ddc", "short_texts"], ["4", "0"])
    param_names = ("data", "first_digits")
    unit = "times faster"

    def track_fit(self, name, first_digits):
        from hiclass import LocalClassifierPerParentNode

        data, hierarchy = corpora.load(name), taxonomy(name)
        chosen = np.isin(data.y.astype("U1"), list(first_digits))
        X, y = data.X[chosen], data.y[chosen]
        paths = {path[-1]: [*path[1:], *[""] * (7 - len(path))] for path in hierarchy.to_paths()}
        table = np.array([paths[label] for label in y])
        model = TopDownClassifier(hierarchy, random_state=0).fit(X, y)
        ours = best_time(lambda: model.fit(X, y), 1)
        peer = LocalClassifierPerParentNode(LinearSVC())
        theirs = best_time(lambda: peer.fit(X, table), 1)
        print(f"{len(y)} rows: {ours:.2f} s against {theirs:.1f} s")

        tested = np.isin(data.y_test.astype("U1"), list(first_digits))
        X_test, y_test = data.X_test[tested], data.y_test[tested]
        last_levels = [path[path != ""][-1] for path in peer.predict(X_test)]
        own, other = np.mean(np.array([model.predict(X_test), last_levels]) == y_test, axis=1)
        print(f"{len(y_test)} test rows: accuracy {own:.1%} against {other:.1%}")
        return theirs / ours


class Accuracy:
    """On the test files, with default arguments."""

    params = (["tib_ddc", "tib_bk", "go_terms"], ["given", "learned"], ["micro", "macro"])
    param_names = ("data", "hierarchy", "average")

    def track_f1(self, name, hierarchy, average):
        model = TopDownClassifier(taxonomy(name) if hierarchy == "given" else None, random_state=0)
        if name == "tib_ddc":
            data = corpora.load(name)
            X, y, X_test, y_test = data.X, data.y, data.X_test, data.y_test
        else:
            X, y, X_test, y_test, model.classes = multi_label(name)
        return f1_scores(y_test, model.fit(X, y).predict(X_test))[average]


class TopDownLogistic:
    """The tutorial's TD-LR on CLEF, with alpha chosen on a fifth of the training rows."""

    params = ([1, 10], ["micro", "macro"])
    param_names = ("beam_width", "average")

    def track_f1(self, beam_width, average):
        data = corpora.load("clef")
        options = {"loss": "log_loss", "beam_width": beam_width, "random_state": 0}
        search = GridSearchCV(
            TopDownClassifier(taxonomy("clef"), **options),
            {"alpha": [0.01, 0.1, 1, 10, 100]},
            cv=ShuffleSplit(1, test_size=0.2, random_state=0),
        ).fit(data.X, data.y)
        print(search.best_params_)
        return f1_scores(data.y_test, search.predict(data.X_test))[average]

"""Estimated against measured memory, the traffic of a cluster, and the cost of checkpoints."""

import pickle
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from joblib import parallel_config
from sklearn.base import clone
from sklearn.preprocessing import normalize

import sklearn_mtl as mtl
from sklearn_mtl.datasets import make_transfer_corpora

from .common import best_time
from .corpora import load

#: An estimator, and its generated rows, classes, features and words a row, or a real data set.
CASES = {
    "many classes": (mtl.STLClassifier(), (8000, 4000, 100_000, 60)),
    "many rows": (mtl.STLClassifier(), (200_000, 96, 50_000, 30)),
    "unpruned": (mtl.STLClassifier(prune=0), (4000, 1000, 50_000, 60)),
    "newton": (mtl.STLClassifier(tol=1e-6, alpha=1), (30_000, 32, 20_000, 20)),
    "tl": (mtl.TLNeighborhoodClassifier(), (6000, 1500, 50_000, 60)),
    "mtl": (mtl.MTLNeighborhoodClassifier(), (20_000, 500, 50_000, 60)),
    "short_texts": (mtl.STLClassifier(), "short_texts"),
}


@cache
def problem(source):
    """Return X, y and an external corpus of the same size, if it is generated."""
    if isinstance(source, str):
        data = load(source)
        return data.X, data.y, None
    n_rows, n_classes, n_features, length = source
    data = make_transfer_corpora(
        n_rows,
        n_classes=n_classes,
        n_test_samples=0,
        n_external_samples=n_rows,
        n_external_classes=n_classes,
        n_features=n_features,
        document_length=length,
        random_state=0,
    )
    return (
        normalize(data.X_train),
        data.y_train,
        mtl.Corpus(normalize(data.X_external), data.y_external),
    )


def borrowing(model, external):
    return {"external": external} if hasattr(model, "k") else {}


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def _peak_here(model, X, y, extra):
    clone(model).fit(
        X[:300], np.arange(300) % 70, **extra and {"external": mtl.Corpus(X[:9], y[:9])}
    )
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = resident("VmRSS")
    model.fit(X, y, **extra)
    return resident("VmHWM") - before


def estimated_and_measured(case):
    """Return the estimate, and how far a fit raises a new process's resident memory."""
    model, source = CASES[case]
    X, y, external = problem(source)
    extra = borrowing(model, external)
    sys.path.append(str(Path(__file__).parents[1]))  # The new process must find this module.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        measured = process.submit(_peak_here, model, X, y, extra).result()
    return mtl.estimate_memory(model, X, y, **extra), measured


class Memory:
    params, param_names, unit = list(CASES), ("case",), "estimate over measured peak"

    def track_estimate(self, case):
        estimate, measured = estimated_and_measured(case)
        print(f"{estimate.peak / 1e6:.0f} MB against {measured / 1e6:.0f} MB")
        return estimate.peak / measured


class Cluster:
    params = ("STLClassifier", "TLNeighborhoodClassifier", "RecursiveRegularizationClassifier")
    param_names, unit = ("estimator",), "MB a worker"

    def setup(self, _):
        from distributed import Client

        self.client = Client(
            host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
        )

    def teardown(self, _):
        self.client.close()

    def track_shared_inputs(self, name):
        X, y, external = problem((10_000, 320, 20_000, 60))
        model, sizes, scatter = getattr(mtl, name)(random_state=0), [], self.client.scatter

        def counting(parcel, **options):
            sizes.append(len(pickle.dumps(parcel, protocol=5)))
            return scatter(parcel, **options)

        with patch.object(self.client, "scatter", counting), parallel_config(backend="dask"):
            model.fit(X, y, **borrowing(model, external))
        return sum(sizes) / 2e6


class Checkpoints:
    params, param_names, unit = ("saving", "resuming"), ("run",), "time over a plain fit's"

    def track_time(self, run):
        X, y, _ = problem((20_000, 500, 50_000, 60))

        def fit():
            mtl.STLClassifier(random_state=0).fit(X, y)

        plain = best_time(fit, 2)
        with TemporaryDirectory() as folder, mtl.checkpoints(folder):
            saving = best_time(fit, 1)
            return (saving if run == "saving" else best_time(fit, 1)) / plain

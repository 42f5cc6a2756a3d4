"""`load_lshtc` beside scikit-learn's `load_svmlight_file`, and `load_hierarchy` at scale."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from sklearn_mtl.datasets import load_hierarchy, load_lshtc

from .common import best_time, traced_peak


class Loading:
    """Files of 100 pairs a line, with term counts or 16-digit weights for values."""

    params = (["counts", "weights"], [1, 100])
    param_names = ("values", "megabytes")

    def setup(self, values, megabytes):
        rng = np.random.default_rng(0)
        X = sp.random_array((1000, 500_000), density=2e-4, format="csr", rng=rng)
        if values == "counts":
            X.data = rng.geometric(0.6, X.nnz)
        block = BytesIO()
        dump_svmlight_file(X, rng.integers(400_000, size=1000), block, zero_based=False)
        self.folder = TemporaryDirectory()
        self.path = Path(self.folder.name) / "train.txt"
        self.path.write_bytes(block.getvalue() * -(-megabytes * 10**6 // block.tell()))
        load_lshtc(BytesIO(block.getvalue()))

    def teardown(self, *params):
        self.folder.cleanup()

    def time_load_lshtc(self, *params):
        load_lshtc(self.path)

    def track_speedup(self, *params):
        theirs = best_time(lambda: load_svmlight_file(self.path), repeats=2)
        return theirs / best_time(lambda: load_lshtc(self.path), repeats=2)

    track_speedup.unit = "x load_svmlight_file"

    def track_peak_memory(self, *params):
        X, _ = load_lshtc(self.path)
        peak = traced_peak(lambda: load_lshtc(self.path))
        return peak / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)

    track_peak_memory.unit = "x the matrix"


class LoadingHierarchy:
    """A random tree of a million edges: pairs of integers, or a table of codes and names."""

    params = (["integers", "table"],)
    param_names = ("kind",)

    def setup(self, kind):
        children = np.arange(1, 1_000_001)
        edges = zip(np.random.default_rng(0).integers(children).tolist(), children, strict=True)
        if kind == "integers":
            lines = [f"{parent} {child}" for parent, child in edges]
        else:
            lines = ["code,parent,name", *(f'0{c},0{p},"Kind {c}, new"' for p, c in edges)]
        self.text = "\n".join(lines).encode()

    def time_load_hierarchy(self, kind):
        load_hierarchy(BytesIO(self.text))

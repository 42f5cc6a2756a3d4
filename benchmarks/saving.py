"""`save` and `load` beside pickle and joblib. ``python -m benchmarks.saving`` prints a table."""

import os
import pickle
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_mtl import STLClassifier, load, save

from .common import best_time

N_CLASSES, N_FEATURES, WEIGHTS_PER_FEATURE = 5000, 360_000, 56


@cache
def classifier():
    """20 million weights. Their values do not matter, since no format here compresses."""
    rng, stride = np.random.default_rng(0), N_CLASSES // WEIGHTS_PER_FEATURE
    classes = rng.integers(stride, size=(N_FEATURES, WEIGHTS_PER_FEATURE), dtype=np.int32)
    classes += stride * np.arange(WEIGHTS_PER_FEATURE, dtype=np.int32)
    starts = WEIGHTS_PER_FEATURE * np.arange(N_FEATURES + 1, dtype=np.int32)
    parts = rng.random(classes.size, np.float32), classes.ravel(), starts
    model = STLClassifier().fit(np.eye(3), range(3))
    model.coef_, model.n_features_in_ = sp.csc_array(parts, (N_CLASSES, N_FEATURES)), N_FEATURES
    model.classes_, model.intercept_ = np.arange(N_CLASSES).astype(str), np.zeros(N_CLASSES)
    return model


@cache
def pipeline():
    letters = np.random.default_rng(0).integers(97, 123, (N_FEATURES, 10), np.uint32)
    return make_pipeline(TfidfVectorizer().fit([" ".join(letters.view("U10")[:, 0])]), classifier())


def durably(dump, model, path):
    """Wait for the disk, as `save` does."""
    with path.open("wb") as file:
        dump(model, file)
        file.flush()
        os.fsync(file.fileno())


def unpickle(path):
    with path.open("rb") as file:
        return pickle.load(file)


MODELS = {"classifier": classifier, "pipeline": pipeline}
FORMATS = {
    "sklearn_mtl": (save, load),
    "sklearn_mtl, mmap=False": (save, partial(load, mmap=False)),
    "pickle": (partial(durably, partial(pickle.dump, protocol=5)), unpickle),
    "joblib": (partial(durably, joblib.dump), joblib.load),
    "joblib, mmap_mode=r": (partial(durably, joblib.dump), partial(joblib.load, mmap_mode="r")),
}


class Saving:
    """Loads find the file in the page cache."""

    params = (list(MODELS), list(FORMATS))
    param_names = ("model", "format")

    def setup(self, model, format):
        self.folder = TemporaryDirectory()
        self.path = Path(self.folder.name) / "model"
        self.model, (self.save, self.load) = MODELS[model](), FORMATS[format]
        self.save(self.model, self.path)

    def teardown(self, *params):
        self.folder.cleanup()

    def time_save(self, *params):
        self.save(self.model, self.path)

    def time_load(self, *params):
        self.load(self.path)

    def track_size(self, *params):
        return self.path.stat().st_size / 1e6

    track_size.unit = "MB"


if __name__ == "__main__":
    for model in sys.argv[1:] or MODELS:
        for name in FORMATS:
            case = Saving()
            case.setup(model, name)
            saving, loading = best_time(case.time_save), best_time(case.time_load)
            size = case.track_size()
            print(f"{model:11}{name:24} save {saving:.3f} s, load {loading:.3f} s, {size:.1f} MB")
            case.teardown()

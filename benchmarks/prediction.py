"""Prediction over the 5,001 classes of ``tib_ddc``, beside `LinearSVC` with the same weights."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.svm import LinearSVC
from sklearn.utils import gen_batches

from sklearn_mtl import STLClassifier

from . import corpora
from .common import best_time

MODELS = {"log_loss": {}, "squared_hinge": {"loss": "squared_hinge", "alpha": 1}}
#: The forms of the peer's weights. ``sparsify`` makes the third; few users would think of the last.
FORMS = {
    "dense": lambda coef: coef.toarray("C"),
    "fortran": lambda coef: coef.toarray("F"),
    "sparsified": sp.csr_matrix,
    "by_feature": sp.csc_matrix,
}
N_ROWS, K = 1000, 5


def linear_svc(model, words, form, dtype):
    """Keep only the weights of these words. That helps the peer, and all would take 14 GB dense."""
    coef = model.coef_[:, words].astype(dtype)
    coef.eliminate_zeros()
    peer = LinearSVC()
    peer.coef_, peer.intercept_ = FORMS[form](coef), model.intercept_.astype(dtype)
    peer.classes_, peer.n_features_in_ = model.classes_, len(words)
    return peer


def one_row(model, X):
    """Return seconds a row. A slow model gets fewer rows."""
    n_rows = int(0.2 / best_time(lambda: model.predict(X[:1]), 2)) + 1
    rows = [X[i : i + 1] for i in range(min(n_rows, X.shape[0]))]
    return best_time(lambda: [model.predict(row) for row in rows], 2) / len(rows)


def top_k(model, X):
    """Return seconds a row. The peer gets its best batch size, and need not sort its K classes."""
    if hasattr(model, "predict_top_k"):
        return best_time(lambda: model.predict_top_k(X, K)) / X.shape[0]

    def partition(size):
        for rows in gen_batches(X.shape[0], size):
            np.argpartition(model.decision_function(X[rows]), -K)

    # Weights stored class by class are transposed in every call, so they want one large batch.
    by_class = (
        model.coef_.format == "csr" if sp.issparse(model.coef_) else not model.coef_.flags.fnc
    )
    sizes = [X.shape[0]] if by_class else [100, 500]
    return min(best_time(partial(partition, size), 1) for size in sizes) / X.shape[0]


def speedup(job, model, X):
    words = np.unique(X.indices)
    np.testing.assert_array_equal(
        linear_svc(model, words, "by_feature", X.dtype).predict(X[:, words]), model.predict(X)
    )
    theirs = {form: job(linear_svc(model, words, form, X.dtype), X[:, words]) for form in FORMS}
    ours = job(model, X)
    print({name: f"{1e6 * time:.0f} us" for name, time in (theirs | {"ours": ours}).items()})
    return min(theirs.values()) / ours


class AgainstLinearSVC:
    """One thread. The peer's weights have the rows' type, which spares it a conversion."""

    params = (list(MODELS), ["float64", "float32"])
    param_names = ("loss", "dtype")
    unit = "times faster"

    def setup_cache(self):
        data = corpora.load("tib_ddc")
        models = {name: STLClassifier(random_state=0, **MODELS[name]) for name in MODELS}
        return {name: models[name].fit(data.X, data.y) for name in models}, data.X_test[:N_ROWS]

    def track_one_row(self, cache, loss, dtype):
        return speedup(one_row, cache[0][loss], cache[1].astype(dtype))

    def track_top_k(self, cache, loss, dtype):
        return speedup(top_k, cache[0][loss], cache[1].astype(dtype))

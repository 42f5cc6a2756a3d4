"""Other libraries' routes to the same jobs, with the interface of our estimators."""

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from .problems import paths


class OneVsRest(LinearSVC):
    """liblinear on each class, as `STLClassifier` defines it. One matrix of weights predicts."""

    def __init__(self, loss="log_loss", alpha=0.01):
        self.loss, self.alpha = loss, alpha

    def fit(self, X, y):
        binary = LinearSVC(C=1 / self.alpha)
        if self.loss == "log_loss":
            binary = LogisticRegression(alpha=self.alpha, solver="liblinear")
        self.is_multi_label_ = sp.issparse(y)
        if self.loss == "log_loss" or self.is_multi_label_:
            models = OneVsRestClassifier(binary).fit(X, y).estimators_
        else:
            models = [binary.fit(X, y)]
        vars(self).update({k: v for k, v in vars(models[0]).items() if k.endswith("_in_")})
        self.classes_ = np.arange(y.shape[1]) if self.is_multi_label_ else np.unique(y)
        self.coef_ = np.asfortranarray(np.vstack([model.coef_ for model in models]))
        self.intercept_ = np.concatenate([model.intercept_ for model in models])
        return self

    def predict(self, X):
        return self.decision_function(X) > 0 if self.is_multi_label_ else super().predict(X)


class PerParent(BaseEstimator):
    """hiclass, with a `LinearSVC` at each parent."""

    def __init__(self, hierarchy=None):
        self.hierarchy = hierarchy

    def fit(self, X, y):
        from hiclass import LocalClassifierPerParentNode

        self.model_ = LocalClassifierPerParentNode(LinearSVC()).fit(X, paths(self.hierarchy, y))
        self.dtype_ = np.asarray(y).dtype
        return self

    def predict(self, X):
        return self.model_.predict(X)[:, -1].astype(self.dtype_)


class MinHash(BaseEstimator):
    """rensa's fastest call. It returns signatures only, and leaves features to be made of them."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        from rensa import RMinHash

        X = X if sp.issparse(X) else sp.csr_array(X)
        flat = X.indices.astype(np.uint64), X.indptr.astype(np.uint64)
        return RMinHash.digest_matrix_from_flat_token_hashes(*flat, 500, 0)


class ColumnSampler(BaseEstimator):
    """SciPy's indexing, and scikit-learn's `normalize`."""

    def fit(self, X, y=None):
        self.columns_ = np.sort(np.random.default_rng(0).permutation(X.shape[1])[:4000])
        return self

    def transform(self, X):
        return normalize(sp.csr_array(X)[:, self.columns_])

"""The units of X and of the weights: they must not stop a solver early, or spoil a default."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

from sklearn_mtl import STLClassifier
from sklearn_mtl.datasets import make_transfer_corpora

DATA = make_transfer_corpora(400, n_classes=40, n_external_samples=300, random_state=0)
X = TfidfTransformer(sublinear_tf=True).fit_transform(DATA.X_train)
BALANCED = np.arange(X.shape[0]) % 40


@pytest.mark.parametrize("loss", ["log_loss", "hinge", "squared_hinge", "squared_error"])
@pytest.mark.parametrize("scale", [0.1, 0.01, 0.001])
def test_small_features_are_not_drowned_by_the_intercept(loss, scale):
    # Classes of one size have nearly equal intercepts, so the least error in them decides.
    options = {"loss": loss, "alpha": 0.01 if loss == "log_loss" else 1, "random_state": 0}
    model = STLClassifier(**options).fit(scale * X, BALANCED)
    exact = STLClassifier(**options, tol=1e-11).fit(scale * X, BALANCED)
    assert model.dual_gap_ <= model.tol
    assert np.mean(model.predict(scale * X) == exact.predict(scale * X)) > 0.97

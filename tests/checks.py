"""scikit-learn's estimator checks, for classifiers that are solved to a tolerance."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

from sklearn_mtl import Corpus


class WithCorpus:
    """Supplies a corpus of whatever width a check's data has, once that data is validated."""

    def _train(self, training, **data):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(9, training.X.shape[1])), np.arange(9) % 3
        return super()._train(training, **data | {"external": Corpus(X + X[y], y)})


def classifier_checks(estimators, variants=()):
    """Parametrise ``estimator`` and ``check``.

    A weight equals repeated rows only up to ``tol``, so each family tests that itself, at a tight
    one. ``variants`` differ from one of the ``estimators`` only after validation. They skip the
    checks that repeat another's fits on an input which validation makes the same.
    """
    cases = []
    for estimator in [*estimators, *variants]:
        for _, check in estimator_checks_generator(estimator):
            name, options = check.func.__name__, check.keywords
            repeats = name == "check_estimator_sparse_matrix" or (
                name == "check_classifiers_train" and not options
            )
            if "weight_equivalence" in name or (repeats and estimator in variants):
                continue
            label = "".join(f"{estimator}-{name}{options or ''}".split())
            cases.append(pytest.param(estimator, check, id=label))
    return pytest.mark.parametrize(("estimator", "check"), cases)

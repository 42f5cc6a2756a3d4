"""scikit-learn's checks, on every classifier, with and without an external corpus."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    HierarchicalBayesClassifier,
    HierarchicalSVC,
    HierCostClassifier,
    MTLNeighborhoodClassifier,
    OrthogonalTransferClassifier,
    RecursiveRegularizationClassifier,
    SCutClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TaxonomyClassifier,
    TLNeighborhoodClassifier,
)


class WithCorpus:
    """Supplies a corpus of whatever width a check's data has, once that data is validated."""

    def _train(self, training, **data):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(9, training.X.shape[1])), np.arange(9) % 3
        return super()._train(training, **data | {"external": Corpus(X + X[y], y)})


class SSLWithCorpus(WithCorpus, SSLNeighborhoodClassifier):
    pass


class TLWithCorpus(WithCorpus, TLNeighborhoodClassifier):
    pass


class MTLWithCorpus(WithCorpus, MTLNeighborhoodClassifier):
    pass


class AdaptiveWithCorpus(WithCorpus, AdaptiveTransferClassifier):
    pass


def expected_failures(estimator):
    reason = "Equal only up to tol. test_flat_classifiers.py checks it at a tight tol."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        STLClassifier(),
        STLClassifier(loss="hinge"),
        SSLNeighborhoodClassifier(),
        TLNeighborhoodClassifier(),
        MTLNeighborhoodClassifier(),
        SSLWithCorpus(),
        TLWithCorpus(),
        MTLWithCorpus(),
        MTLWithCorpus(pooling="ina"),
        HierCostClassifier(),
        RecursiveRegularizationClassifier(),
        HierarchicalBayesClassifier(),
        HierarchicalSVC(),
        OrthogonalTransferClassifier(),
        SCutClassifier(),
        AdaptiveTransferClassifier(),
        AdaptiveWithCorpus(),
        TaxonomyClassifier(),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore:.*fits as STL")
def test_check(estimator, check):
    check(estimator)

"""scikit-learn's checks, on every classifier, with and without an external corpus."""

import pytest

from sklearn_mtl import (
    AdaptiveTransferClassifier,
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

from .checks import WithCorpus, classifier_checks


class SSLWithCorpus(WithCorpus, SSLNeighborhoodClassifier):
    pass


class TLWithCorpus(WithCorpus, TLNeighborhoodClassifier):
    pass


class MTLWithCorpus(WithCorpus, MTLNeighborhoodClassifier):
    pass


class AdaptiveWithCorpus(WithCorpus, AdaptiveTransferClassifier):
    pass


@classifier_checks(
    [
        STLClassifier(),
        SSLNeighborhoodClassifier(),
        TLNeighborhoodClassifier(),
        MTLNeighborhoodClassifier(),
        HierCostClassifier(),
        RecursiveRegularizationClassifier(),
        HierarchicalBayesClassifier(),
        HierarchicalSVC(),
        OrthogonalTransferClassifier(),
        SCutClassifier(),
        AdaptiveTransferClassifier(),
        TaxonomyClassifier(),
    ],
    variants=[
        STLClassifier(loss="hinge"),
        SSLWithCorpus(),
        TLWithCorpus(),
        MTLWithCorpus(),
        MTLWithCorpus(pooling="ina"),
        AdaptiveWithCorpus(),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fits as STL")
def test_check(estimator, check):
    check(estimator)

"""Linear classifiers that use a taxonomy, and its repair."""

from ._guided import (
    HierarchicalBayesClassifier,
    HierCostClassifier,
    RecursiveRegularizationClassifier,
)
from ._repair import TaxonomyFlattener, TaxonomyRewirer
from ._structured import HierarchicalSVC, OrthogonalTransferClassifier
from ._top_down import TopDownClassifier

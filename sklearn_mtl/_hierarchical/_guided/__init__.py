"""Flat classifiers whose training is guided by a taxonomy."""

from ._bayes import HierarchicalBayesClassifier
from ._hier_cost import HierCostClassifier
from ._recursive import RecursiveRegularizationClassifier

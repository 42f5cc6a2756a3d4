"""Classifiers whose tasks are trained jointly, under one penalty."""

from ._multi_hierarchy import MultiHierarchyClassifier
from ._multi_task import MultiTaskClassifier

"""Classification by local models, from the root of a hierarchy downwards."""

from ._estimator import TopDownClassifier
from ._tree import make_tree

"""Max-margin classifiers that train all nodes of a taxonomy as one problem."""

from ._orthogonal import OrthogonalTransferClassifier
from ._svc import HierarchicalSVC

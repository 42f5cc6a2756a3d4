"""Classifiers that weigh several kinds of evidence, as held-out rows suggest."""

from . import _estimate  # Registers with estimate_memory.
from ._adaptive import AdaptiveTransferClassifier
from ._documents import Documents, Embedded, directions
from ._familiarity import Familiarity
from ._kinds import KINDS
from ._taxonomy import TaxonomyClassifier
from ._topics import with_profiles

"""From scores to decisions: thresholds for labels, and which rows to accept."""

from ._selective import Codes, SelectiveClassifier, tally
from ._thresholds import SCutClassifier

__all__ = ["Codes", "SCutClassifier", "SelectiveClassifier", "tally"]

"""Estimators around a classifier: a pipeline with a corpus, thresholds, and selection."""

from ._pipeline import TransferPipeline
from ._selective import Codes, SelectiveClassifier, tally
from ._thresholds import SCutClassifier

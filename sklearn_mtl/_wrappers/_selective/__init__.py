"""Accepting only the predictions that are safe."""

from ._codes import Codes
from ._estimator import SelectiveClassifier
from ._promise import tally

"""Meta-estimators that edit a taxonomy to suit the data, and then fit a classifier on it."""

from ._flattener import TaxonomyFlattener
from ._rewirer import TaxonomyRewirer

"""What the flat and the hierarchical metrics share."""

from typing import Any

import numpy as np

from .._runtime import Array


def ratio(numerator: Any, denominator: Any) -> Array:
    """Divide, with 0 / 0 = 0."""
    return numerator / np.where(denominator == 0, 1, denominator)

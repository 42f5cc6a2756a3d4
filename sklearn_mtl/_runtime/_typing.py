"""Type aliases for the whole package."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
#: A SciPy sparse array or matrix. SciPy ships no annotations.
type Sparse = Any
#: The arrays of a CSR matrix, as kernels take them: ``(indptr, indices, data)``.
type Rows = tuple[Array, Array, Array]
#: A validated two-dimensional input: an ndarray or a CSR array.
type Matrix = Any
#: Whatever the user passed, before validation.
type MatrixLike = Any
type Seed = int | np.random.RandomState | None

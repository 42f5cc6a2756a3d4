"""Type aliases for the whole package."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A SciPy sparse array or matrix. SciPy ships no annotations.
Sparse: TypeAlias = Any
#: The arrays of a CSR matrix, as kernels take them: ``(indptr, indices, data)``.
Rows: TypeAlias = tuple[Array, Array, Array]
#: A validated two-dimensional input: an ndarray or a CSR array.
Matrix: TypeAlias = Any
#: Whatever the user passed, before validation.
MatrixLike: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | None

"""All that is asked of CuPy: memory, copies, one running sum, and compiling and launching."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._runtime import Sparse, row_range

#: A C-contiguous CuPy array. Only its shape, ``get``, ``set``, ``fill`` and first index are used.
type DeviceArray = Any

#: As in common.cuh.
LANES, MAX_WARPS = 32, 8
#: CUDA's limit on the second dimension of a grid.
MAX_GRID_HEIGHT = 65_535

#: Everything that is ever compiled: the file and the compiler's options, by name.
MODULES = {
    "layout": ("layout.cu", ("--std=c++17",)),
    "dual": ("dual.cu", ("--std=c++17",)),
    "minwise": ("minwise.cu", ("--std=c++17",)),
    "products_float32": ("products.cu", ("--std=c++17", "-DReal=float")),
    "products_float64": ("products.cu", ("--std=c++17", "-DReal=double")),
}


def cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        raise ImportError(
            "device='cuda' needs CuPy. Install it with pip install 'sklearn-mtl[cuda12]' or "
            "'sklearn-mtl[cuda13]', to suit the driver, or set device='cpu'."
        ) from error
    return cupy


def source(file: str) -> str:
    """Return a file with its headers in place, so that CuPy's cache notices changes to them."""
    text = files(__package__).joinpath(file).read_text("utf-8")
    return re.sub(r'#include "(.+)"', lambda include: source(include[1]), text)


@cache
def _module(name: str) -> Any:
    file, options = MODULES[name]
    return cupy().RawModule(code=source(file), options=options)


def launch(module: str, kernel: str, grid: tuple[int, ...], n_warps: int, *arguments: Any) -> None:
    """Queue a kernel. Arguments are device arrays, None for a null pointer, and numbers."""
    if all(grid):
        _module(module).get_function(kernel)(grid, (n_warps * LANES,), arguments)


def groups(n: int, size: int) -> int:
    """Return how many groups of ``size`` it takes to hold ``n`` things."""
    return int(-(-n // size))


def warps_for(n: int, each: int) -> int:
    """Return the warps in a thread block that gives each about ``each`` of ``n`` things."""
    return min(max(groups(n, each), 1), MAX_WARPS)


def upload(array: ArrayLike, dtype: DTypeLike) -> DeviceArray:
    # `cupy.asarray` would go through a pinned buffer of the same size, which CuPy never gives back.
    host = np.ascontiguousarray(array, dtype)
    copy = empty(host.shape, dtype)
    copy.set(host)
    return copy


def upload_csr(
    matrix: Sparse, dtype: DTypeLike = np.float32, rows: slice = slice(None)
) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    """Return ``(indptr, indices, data)`` of a run of rows, in the types that kernels take."""
    indptr, indices, data = row_range(matrix, rows)
    return upload(indptr, np.int64), upload(indices, np.int32), upload(data, dtype)


def empty(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> DeviceArray:
    return cupy().empty(shape, dtype)


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> DeviceArray:
    return cupy().zeros(shape, dtype)


def running_sum(array: DeviceArray) -> DeviceArray:
    return cupy().cumsum(array)


def current_card() -> int:
    return cupy().cuda.runtime.getDevice()


def release_memory() -> None:
    """Empty CuPy's cache if it is large. Small arrays would split its blocks and pin them down."""
    pool = cupy().get_default_memory_pool()
    if pool.free_bytes() > 2**30:
        pool.free_all_blocks()


def free_memory() -> int:
    """Return the bytes that can be allocated, within any limit set on CuPy's pool."""
    pool = cupy().get_default_memory_pool()
    free = cupy().cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

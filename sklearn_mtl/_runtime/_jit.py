"""The decorator that turns a function into a compiled, cached kernel."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

#: Marks a helper that is compiled into the kernels that call it, and stays plain Python elsewhere.
inlined = register_jitable(
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` on first use, to run without the GIL, and cache it on disk.

    numba notices edits to a kernel's own file only, and would run stale helpers from other files
    even after an upgrade. Its cache files are named after the function, so the name carries a
    digest of the whole folder. A kernel's compiled helpers must therefore live in its folder.
    """
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    try:
        return njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # No cache folder is writable.
        return njit(function, nogil=True, error_model="numpy")

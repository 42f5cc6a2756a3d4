"""The decorator that turns a function into a compiled, cached kernel."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

from ._compiler import HelperCompiler, KernelCompiler

#: Marks a helper that is compiled into the kernels that call it, and stays plain Python elsewhere.
inlined = register_jitable(
    forceinline=True,
    pipeline_class=HelperCompiler,
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)

#: A module that has one of these defines compiled code.
_COMPILERS = {"kernel", "lean_kernel", "inlined", "intrinsic", "overload"}


def _helpers(module: str) -> set[str]:
    """Return the modules with compiled code, in the same package, that this one imports from."""
    homes = (
        value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        for value in vars(sys.modules[module]).values()
    )
    package = module.partition(".")[0] + "."
    own = {home for home in homes if isinstance(home, str) and home.startswith(package)}
    return {home for home in own - {module} if _COMPILERS & vars(sys.modules[home]).keys()}


@cache
def _digest(module: str) -> str:
    """Identify a module's text, the numbers that numba would freeze, and its helpers' likewise."""
    numbers = [
        (name, value)
        for name, value in vars(sys.modules[module]).items()
        if all(isinstance(part, Number) for part in (value if type(value) is tuple else [value]))
    ]
    used = repr((numbers, [_digest(helper) for helper in sorted(_helpers(module))]))
    text = Path(inspect.getfile(sys.modules[module])).read_bytes()
    return hashlib.sha256(text + used.encode()).hexdigest()[:12]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile ``function`` on first use, to run without the GIL, and cache it on disk.

    numba notices edits to a kernel's own file only, and would run stale helpers from other files
    even after an upgrade. Its cache files are named after the function, so the name carries a
    digest of all the compiled code that its module imports.
    """
    function.__qualname__ += "_" + _digest(function.__module__)
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return njit(function, pipeline_class=KernelCompiler, cache=True, **options)
    except RuntimeError:  # No cache folder is writable.
        return njit(function, pipeline_class=KernelCompiler, **options)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """Make a `kernel` that neither creates nor returns an array. It compiles in half the time."""
    return kernel(function, _nrt=False)

"""numba's compiler, without the work that the package's kernels do not need.

numba optimises each function by itself and again as a module, and makes machine code of every
helper before it optimises that once more inside its caller. Code that counts no references comes
out as fast from one pass over the finished kernel. The overridden methods are private to numba, so
a release that this has not been tested with gets numba's own compiler, and only takes longer.
"""

import gc
from typing import Any

import numba
from llvmlite.binding import parse_assembly

from ._foreign import Compiler, JITCodeLibrary

_TESTED_RELEASES = {(0, 68)}


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Make machine code only of the variable in which numba will store the environment."""
        whole = self._final_module
        variables = (str(v) for v in whole.global_variables if "NumbaEnv" in v.name)
        self._final_module = parse_assembly("\n".join(variables))
        super()._finalize_final_module()
        self._final_module = whole


class KernelCompiler(Compiler):
    _library = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        if numba.version_info.short in _TESTED_RELEASES and not state.flags.nrt:
            state.library = self._library(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        # Compiling makes many objects, and collections among them took a seventh of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(KernelCompiler):
    _library = _HelperLibrary

"""numba's compiler, without the work that the package's kernels do not need.

numba optimises each function by itself and again as a module, and makes machine code of every
helper before it optimises that once more inside its caller. Code that counts no references comes
out as fast from one pass over the finished kernel, and needs fewer passes before it. What is
overridden here is private to numba, so a release that this has not been tested with gets numba's
own compiler, and only takes longer.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numba
from llvmlite.binding import parse_assembly

from ._foreign import (
    BaseFunction,
    Compiler,
    ConfigStack,
    InlineClosureLikes,
    IRLegalization,
    JITCodeLibrary,
    NopythonRewrites,
)

_TESTED_RELEASES = {(0, 68)}
#: These serve comprehensions and closures, array expressions, and the release of references.
_IDLE_PASSES = InlineClosureLikes, NopythonRewrites, IRLegalization


class _KernelLibrary(JITCodeLibrary):
    _wrapper = None

    def add_ir_module(self, module: Any) -> None:
        """Set aside the code that unpacks Python's arguments: it is long, and runs once a call."""
        if module.name != "wrapper":
            return super().add_ir_module(module)
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        module.data_layout = self.codegen._data_layout
        self._wrapper = parse_assembly(str(module))

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        if self._wrapper is not None:
            self._final_module.link_in(self._wrapper)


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


#: For each call in a lean kernel so far, its signature and what implements it.
_typed_calls: dict[tuple[Any, ...], tuple[Any, Any]] = {}
_type_call = BaseFunction.get_call_type


def _type_call_once(function: Any, context: Any, args: Any, keywords: Any) -> Any:
    flags = ConfigStack().top()  # A helper is compiled with these as its caller has them.
    options = flags.nrt, flags.error_model, bool(flags.fastmath)
    key = function, context, options, *args, *dict(keywords).items()
    if key not in _typed_calls:
        signature = _type_call(function, context, args, keywords)
        _typed_calls[key] = signature, function._impl_keys[signature.args]
    signature, function._impl_keys[signature.args] = _typed_calls[key]
    return signature


@contextmanager
def _remembering_calls() -> Iterator[None]:
    """Type each call or operator once. numba tries all its overloads, in every round."""
    before = BaseFunction.get_call_type
    # numba compiles under a global lock, so no other code meets this.
    BaseFunction.get_call_type = _type_call_once
    try:
        yield
    finally:
        BaseFunction.get_call_type = before


class KernelCompiler(Compiler):
    _library = _KernelLibrary

    @property
    def _is_lean(self) -> bool:
        return numba.version_info.short in _TESTED_RELEASES and not self.state.flags.nrt

    def define_pipelines(self) -> list[Any]:
        pipelines = super().define_pipelines()
        for pipeline in pipelines if self._is_lean else ():
            pipeline.passes = [step for step in pipeline.passes if step[0] not in _IDLE_PASSES]
        return pipelines

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        if self._is_lean:
            state.library = self._library(state.targetctx.codegen(), function.__qualname__)
            state.library.enable_object_caching()
        # Compiling makes many objects, and collections among them took a seventh of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with _remembering_calls() if self._is_lean else nullcontext():
                return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class HelperCompiler(KernelCompiler):
    _library = _HelperLibrary

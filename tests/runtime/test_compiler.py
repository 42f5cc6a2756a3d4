"""The shortened compiler gives right results, skips its work, and leaves the process as it was."""

import gc

import numba
import numpy as np
import pytest
from numba.core.errors import NumbaError

from sklearn_mtl._runtime import _compiler, inlined, lean_kernel


@inlined
def _clipped(x):
    return min(x, 2.0)


def _total(values):
    total = 0.0
    for value in values:
        total += _clipped(value)
    return total


def _copy(values):
    return values.copy()[0]


@pytest.fixture(autouse=True)
def _empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("name", ["_optimize_functions", "_optimize_final_module"])
def test_numba_has_the_methods_that_are_overridden(name):
    assert hasattr(_compiler.JITCodeLibrary, name)


def test_a_lean_kernel_and_its_helper():
    compiled = lean_kernel(_total)
    assert compiled(np.arange(5.0)) == 7
    library = compiled.overloads[compiled.signatures[0]].library
    is_tested = numba.version_info.short in _compiler._TESTED_RELEASES
    assert isinstance(library, _compiler._KernelLibrary) == is_tested
    assert gc.isenabled()


def test_other_compiled_code_is_typed_by_numba_alone():
    assert lean_kernel(_total)(np.arange(5, dtype=np.float32)) == 7
    assert _compiler.BaseFunction.get_call_type is _compiler._type_call
    known = dict(_compiler._typed_calls)
    assert numba.njit(_total)(np.arange(5, dtype=np.int16)) == 7
    assert _compiler._typed_calls == known


def test_a_lean_kernel_may_not_allocate():
    with pytest.raises(NumbaError, match="NRT"):
        lean_kernel(_copy)(np.ones(1))
    assert gc.isenabled()

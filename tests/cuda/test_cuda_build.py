"""The kernels compile for real cards, and the emulator that stands in for one finds faults."""

import re
from functools import cache
from importlib.resources import files

import numpy as np
import pytest

from sklearn_mtl._cuda._runtime import MODULES, source

from ..emulator import CuPy, KernelError


@cache
def build(module, architecture):
    """Return the module's PTX and the assembler's report."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    file, options = MODULES[module]
    # CuPy adds -ftz. The assembler's report is printed when a test fails, or with -s.
    options = [*options, "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v"]
    _, program = nvrtc.nvrtcCreateProgram(source(file).encode(), file.encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    print(log.decode())
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    nvrtc.nvrtcDestroyProgram(program)
    return ptx.decode(), log.decode()


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("module", MODULES)
def test_nvrtc_compiles_every_module(module, architecture):
    _, report = build(module, architecture)
    assert "warning" not in report
    assert architecture != "sm_90" or not re.search(r"[1-9]\d* bytes spill", report)
    kernels = re.findall(r"^\w*KERNEL (\w+)", source(MODULES[module][0]), re.M)
    assert sorted(re.findall(r"Compiling entry function '(\w+)'", report)) == sorted(kernels)


@pytest.mark.parametrize(("kernel", "n_loads"), [("multiply", 32), ("sweep", 28), ("measure", 32)])
def test_no_branch_parts_the_loads_of_a_row(kernel, n_loads):
    """They would otherwise wait for memory one after the other."""
    ptx = build("dual", "sm_90")[0].partition(f".entry {kernel}(")[2].partition(".entry")[0]
    assert max(run.count("ld.global") for run in re.split(r"\bbra\b", ptx)) >= n_loads


def test_every_kernel_file_is_a_module():
    names = {path.name for path in files("sklearn_mtl._cuda").iterdir()}
    assert {name for name in names if name.endswith(".cu")} == {f for f, _ in MODULES.values()}


FAULTS = """
KERNEL no_barrier(float* a) {
    __shared__ float s[64];
    s[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x == 5) a[0] = s[6];
    if (threadIdx.x == 6) s[6] = 2;
}
KERNEL across_blocks(float* a) {
    if (threadIdx.x == 0) a[0] += 1;
}
KERNEL past_the_end(float* a) {
    if (blockIdx.x) a[threadIdx.x + 1] = 1;
}
KERNEL unwritten(float* a) {
    __shared__ float s[64];
    if (blockIdx.x) a[threadIdx.x] = s[threadIdx.x]; else s[threadIdx.x] = a[0];
}
KERNEL half_a_barrier(float* a) {
    if (warp()) __syncthreads();
}
KERNEL half_a_shuffle(float* a) {
    if (lane()) exchange(1, 1);
}
"""


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("kernel", "problem"),
    [
        ("no_barrier", "data race"),
        ("across_blocks", "data race"),
        ("past_the_end", "out of bounds"),
        ("unwritten", "unwritten shared memory"),
        ("half_a_barrier", "a block parts"),
        ("half_a_shuffle", "a warp parts"),
    ],
)
def test_the_emulator_finds(kernel, problem, reverse, compiler):
    cupy = CuPy(compiler, reverse=reverse)
    module = cupy.RawModule(code=source("common.cuh") + FAULTS, options=("--std=c++17",))
    with pytest.raises(KernelError, match=problem):
        module.get_function(kernel)((2,), (64,), (cupy.zeros(64, np.float32),))

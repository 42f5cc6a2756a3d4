"""A stand-in for CuPy that runs the real kernels on the CPU, and checks them as they run.

It has only what ``sklearn_mtl/_cuda`` uses, and is stricter than CuPy: device arrays allow no
arithmetic, new memory is poisoned, and arguments must have exactly their parameters' types.
``threads.cpp`` lists the checks on the kernels themselves.
"""

import ctypes
import re
import subprocess
import threading
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

HERE = Path(__file__).parent
MAX_ARGUMENTS = 64


class KernelError(Exception):
    pass


class ndarray:
    __module__ = "cupy"

    def __init__(self, host, card):
        self.host, self.shape, self._card = host, host.shape, card

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getitem__(self, index):
        return ndarray(self.host[int(index), ...], self._card)

    def fill(self, value):
        self.host.fill(value)

    def get(self):
        return self.host.copy()

    def set(self, array):
        assert (array.shape, array.dtype) == (self.shape, self.host.dtype)
        self.host[...] = array
        self._card.uploaded += array.nbytes


class Compiler:
    """Builds each module once, in ``folder``."""

    sanitizer = ("-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0")

    def __init__(self, folder):
        self._folder, self._libraries = folder, {}
        self._threads = folder / "threads.o"
        self._run("-O2", "-U_FORTIFY_SOURCE", "-c", HERE / "threads.cpp", "-o", self._threads)

    def load(self, code, options):
        if (code, options) not in self._libraries:
            stem = self._folder / f"module{len(self._libraries)}"
            exports = [f"EXPORT({name})" for name in re.findall(r"^\w*KERNEL (\w+)", code, re.M)]
            source, objects, library = map(stem.with_suffix, (".cpp", ".o", ".so"))
            source.write_text("\n".join([code, *exports]))
            # Unique symbols would put one module's shared memory in another's image.
            flags = "-O1", "-fno-gnu-unique", *self.sanitizer, *options, "-include", HERE / "cuda.h"
            self._run(*flags, "-c", source, "-o", objects)
            self._run("-shared", "-Wl,-Bsymbolic", objects, self._threads, "-o", library)
            self._libraries[code, options] = ctypes.CDLL(library)
        return self._libraries[code, options]

    def _run(self, *arguments):
        subprocess.run(["g++", "-fPIC", *arguments], check=True)


class CuPy:
    """The module. ``memory`` is the card's size, and ``reverse`` runs threads last to first.

    It counts the bytes that are ``used`` on the card, were ``uploaded``, and stay ``pinned`` on
    the host.
    """

    _one_launch = threading.Lock()

    def __init__(self, compiler, memory=2**30, reverse=False):
        self._compiler, self.memory, self.reverse = compiler, memory, reverse
        self.used, self.uploaded, self.pinned, self.launches = 0, 0, 0, []
        runtime = SimpleNamespace(
            getDevice=lambda: 0, memGetInfo=lambda: (self.memory - self.used, self.memory)
        )
        self.cuda = SimpleNamespace(is_available=lambda: True, runtime=runtime)

    def get_default_memory_pool(self):
        return SimpleNamespace(free_bytes=lambda: 0, get_limit=lambda: 0)

    def asarray(self, array):
        self.pinned += array.nbytes
        return self._allocate(np.array(array))

    def zeros(self, shape, dtype):
        return self._allocate(np.zeros(shape, dtype))

    def empty(self, shape, dtype):
        array = self.zeros(shape, dtype)
        array.host.view(np.uint8).fill(255)  # NaN, or -1.
        return array

    def cumsum(self, array):
        return self._allocate(np.cumsum(array.host))

    def RawModule(self, *, code, options):
        library = self._compiler.load(code, options)
        return SimpleNamespace(get_function=lambda name: lambda *a: self._launch(library, name, *a))

    def _allocate(self, host):
        if self.used + host.nbytes > self.memory:
            raise MemoryError("Out of memory on the emulated card.")
        self.used += host.nbytes
        weakref.finalize(host, self._release, host.nbytes)
        return ndarray(host, self)

    def _release(self, size):
        self.used -= size

    def _launch(self, library, name, grid, block, arguments):
        (width, height), (n_threads,) = (*grid, 1)[:2], block
        assert 0 < width < 2**31
        assert 0 < height < 2**16
        assert n_threads in range(32, 257, 32)
        description = ctypes.create_string_buffer(3 * MAX_ARGUMENTS)
        library[f"describe_{name}"](description)
        parameters = re.findall("...", description.value.decode())

        slots, regions = np.zeros(MAX_ARGUMENTS, np.int64), []
        for slot, (parameter, argument) in enumerate(zip(parameters, arguments, strict=True)):
            if isinstance(argument, ndarray):
                host = argument.host
                assert host.flags.c_contiguous
                given = "*" + host.dtype.str[1:]
                slots[slot] = host.ctypes.data if host.size else 0  # As in CuPy.
                regions.append((host.ctypes.data, host.nbytes, host.itemsize))
            elif argument is None:
                given = "*" + parameter[1:]
            else:
                assert isinstance(argument, int | float | np.generic)
                number = np.array([argument])
                given, slots[slot] = " " + number.dtype.str[1:], number.view(np.int64)[0]
            assert given == parameter, f"argument {slot} of {name}"

        self.launches.append((name, grid))
        regions = np.array(regions, np.uint64)
        library.launch.restype = ctypes.c_char_p
        shape = map(int, (len(regions), width, height, n_threads, self.reverse))
        with self._one_launch:
            problem = library.launch(library[f"call_{name}"], slots.ctypes, regions.ctypes, *shape)
        if problem:
            raise KernelError(f"{name}: {problem.decode()}")

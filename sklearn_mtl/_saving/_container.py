"""The bytes of a saved file: a header, arrays, a description, and checksums of them all.

docs/saving.rst has the layout. A zip of ``.npy`` files would neither align the arrays for mapping
nor have checksums of its own headers.
"""

import mmap
import os
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import numpy as np

from .._runtime import Array, __version__
from ._schema import VERSION
from ._state import check_version

#: As in PNG, it cannot survive a transfer as text.
MAGIC = b"\x89SKLEARN-MTL\r\n\x1a\n"
#: The magic, the version, where the description starts and stops, and the release.
HEADER = struct.Struct("<16sI4xQQ24s")
#: Arrays start at multiples of this, which is a cache line.
ALIGNMENT = 64
#: Each checksum covers this many bytes, so that threads can share the work.
BLOCK_SIZE = 2**20
#: More would only wait for their turn to read.
_MAX_THREADS = 4


def padded(n_bytes: int) -> int:
    """Return the room that an array of this size takes."""
    return n_bytes + -n_bytes % ALIGNMENT


def write_container(file: BinaryIO, description: bytes, arrays: list[Array]) -> None:
    """Write contiguous one-dimensional arrays and their description to a new, readable file."""
    start = HEADER.size + sum(padded(array.nbytes) for array in arrays)
    file.write(HEADER.pack(MAGIC, VERSION, start, start + len(description), __version__.encode()))
    for array in arrays:
        file.write(array.view(np.uint8).data)
        file.write(bytes(padded(array.nbytes) - array.nbytes))
    file.write(description)
    checksums = _checksums(file, file.tell())
    file.seek(0, os.SEEK_END)
    file.write(checksums)


def read_container(file: BinaryIO, mapped: bool) -> tuple[bytes, memoryview, int]:
    """Verify every byte, and return the description, the memory of the arrays and the version."""
    size = os.fstat(file.fileno()).st_size
    version, start, stop = _check_header(file.read(HEADER.size), size)
    file.seek(stop)
    if file.read() != _checksums(file, stop):
        raise ValueError("it is damaged or was altered, as its checksums do not match.")
    file.seek(start)
    description = file.read(stop - start)
    file.seek(0)
    if mapped:
        # Copy-on-write arrays are writable, so numba compiles no read-only twins of its kernels.
        # And not numpy.memmap: joblib's workers would open it again by name, perhaps a newer file.
        content = memoryview(mmap.mmap(file.fileno(), start, access=mmap.ACCESS_COPY))
    else:
        content = np.fromfile(file, np.uint8, start).data
    return description, content[HEADER.size :], version


def _check_header(header: bytes, size: int) -> tuple[int, int, int]:
    if not header:
        raise ValueError("it is empty.")
    if header.startswith(b"\x80"):
        raise ValueError("it looks like a pickle. If you trust it, open it with joblib.load.")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise ValueError("it was not written by sklearn_mtl.save, or its start is damaged.")
    if len(header) < HEADER.size:
        raise ValueError(f"it is truncated, with only {size} bytes.")
    _, version, start, stop, release = HEADER.unpack(header)
    try:
        check_version(version, release.rstrip(b"\0").decode(errors="replace"))
    except ValueError as error:  # Its checksums may be of a newer kind too.
        raise ValueError(f"{error} Or else it is damaged.") from None
    expected = stop + 4 * -(-stop // BLOCK_SIZE)
    if size != expected:
        fault = "truncated" if size < expected else "extended"
        raise ValueError(f"it is {fault} or damaged, with {size:,} bytes instead of {expected:,}.")
    if not HEADER.size <= start < stop:
        raise ValueError("its header is damaged.")
    return version, start, stop


def _checksums(file: BinaryIO, stop: int) -> bytes:
    """Return a CRC-32 for each block up to ``stop``, holding one block a thread in memory."""
    lock, starts = threading.Lock(), range(0, stop, BLOCK_SIZE)

    def checksum(start: int) -> bytes:
        with lock:
            file.seek(start)
            block = file.read(min(BLOCK_SIZE, stop - start))
        return zlib.crc32(block).to_bytes(4, "little")

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        return b"".join((pool.map if len(starts) > 1 else map)(checksum, starts))

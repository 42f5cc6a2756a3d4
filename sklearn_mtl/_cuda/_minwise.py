"""Minwise signatures on the card."""

import numpy as np

from .._runtime import Array
from ._copies import make_room
from ._runtime import LANES, empty, launch, upload, warps_for


def minwise_signatures(
    indptr: Array, tokens: Array, multipliers: Array, b: int, out: Array
) -> None:
    """Write what the CPU's kernel of the same name does."""
    n_rows, k = out.shape
    make_room(8 * len(indptr) + 4 * (len(tokens) + k + out.size))
    inputs = upload(indptr, np.int64), upload(tokens, np.uint32), upload(multipliers, np.uint32)
    codes = empty(out.shape, np.int32)
    launch("minwise", "minwise_signatures", (n_rows,), warps_for(k, LANES), *inputs, k, b, codes)
    out[:] = codes.get()

"""What runs on a GPU. Importing this imports no CuPy."""

from ._copies import make_room
from ._devices import check_device, to_host, usable_device
from ._minwise import minwise_signatures
from ._products import best_scores, most_similar, scores
from ._runtime import (
    LANES,
    MAX_WARPS,
    DeviceArray,
    empty,
    groups,
    launch,
    upload,
    upload_csr,
    warps_for,
    zeros,
)

__all__ = [
    "LANES",
    "MAX_WARPS",
    "DeviceArray",
    "best_scores",
    "check_device",
    "empty",
    "groups",
    "launch",
    "make_room",
    "minwise_signatures",
    "most_similar",
    "scores",
    "to_host",
    "upload",
    "upload_csr",
    "usable_device",
    "warps_for",
    "zeros",
]

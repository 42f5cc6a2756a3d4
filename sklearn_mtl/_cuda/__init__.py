"""What runs on a GPU. Importing this imports no CuPy, and nothing here keeps state on the card."""

from ._devices import check_device, to_host, usable_device
from ._products import most_similar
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
    "check_device",
    "empty",
    "groups",
    "launch",
    "most_similar",
    "to_host",
    "upload",
    "upload_csr",
    "usable_device",
    "warps_for",
    "zeros",
]

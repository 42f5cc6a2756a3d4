"""What runs on a GPU. Importing this imports no CuPy."""

from ._copies import make_room
from ._costs import hashing_pays, scoring_pays, search_pays, training_pays
from ._devices import check_device, to_host, usable_device
from ._minwise import minwise_signatures
from ._products import best_scores, most_similar, scores
from ._runtime import (
    LANES,
    MAX_GRID_HEIGHT,
    MAX_WARPS,
    DeviceArray,
    empty,
    free_memory,
    groups,
    launch,
    release_memory,
    upload,
    upload_csr,
    warps_for,
    zeros,
)

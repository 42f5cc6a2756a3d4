"""What runs on a GPU. Importing this imports no CuPy, and nothing here keeps state on the card."""

from ._devices import check_device, to_host, usable_device
from ._minwise import minwise_signatures
from ._products import best_scores, most_similar, scores

__all__ = [
    "best_scores",
    "check_device",
    "minwise_signatures",
    "most_similar",
    "scores",
    "to_host",
    "usable_device",
]

"""Nearest neighbours, and hashes that preserve similarity."""

from ._hashing import BBitMinwiseHasher, LocalitySensitiveHasher, OnePermutationHasher
from ._neighbors import TanimotoNeighbors

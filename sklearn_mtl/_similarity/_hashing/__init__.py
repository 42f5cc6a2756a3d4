"""Transformers that hash wide sparse rows into a fixed number of columns."""

from ._minwise import BBitMinwiseHasher, OnePermutationHasher
from ._sampling import LocalitySensitiveHasher

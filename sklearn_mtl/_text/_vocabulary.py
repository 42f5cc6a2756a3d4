"""Terms and their column numbers, in arrays.

A term is known by a hash of 64 bits. Among ten million terms, the chance that any two share one
is 3 in a million.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._runtime import Array
from . import _kernels
from ._terms import Terms


class Numbering:
    """Numbers hashes from 0, in the order in which they first come."""

    # `add` replaces these before it writes, so a numbering that is never used costs nothing.
    size, _slots, _keys = 0, np.zeros(1, np.uint32), np.empty(0, np.uint64)

    @property
    def hashes(self) -> Array:
        return self._keys[: self.size]

    def find(self, hashes: Array) -> tuple[Array, Array]:
        """Return the hashes' numbers, and the positions of those that have none: ``size``."""
        return self._number(hashes, False)

    def add(self, hashes: Array) -> tuple[Array, Array]:
        """Return the hashes' numbers, and the first position of each that was new."""
        if self.size + len(hashes) > len(self._keys):
            # A table that is mostly empty spares the processor mispredicted branches.
            known, n_known = self._keys, self.size
            capacity, self.size = 1 << (n_known + len(hashes)).bit_length(), 0
            self._slots = np.zeros(4 * capacity, np.uint32)
            self._keys = np.empty(capacity, np.uint64)
            if n_known:
                self.add(known[:n_known])
        numbers, new = self._number(hashes, True)
        self.size += len(new)
        return numbers, new

    def _number(self, hashes: Array, add: bool) -> tuple[Array, Array]:
        numbers, new = np.empty(len(hashes), np.uint32), np.empty(len(hashes), np.uint32)
        slots, keys = self._slots, self._keys
        n_new = _kernels.number_hashes(hashes, slots, keys, self.size, add, numbers, new)
        return numbers, new[:n_new]


@dataclass(eq=False)
class Vocabulary:
    """The term of each column."""

    hashes: Array
    #: UTF-8, with a line for each term.
    spellings: Array

    @cached_property
    def numbering(self) -> Numbering:
        numbering = Numbering()
        numbering.add(np.array(self.hashes))
        return numbering

    @cached_property
    def _bounds(self) -> Array:
        return np.append(0, np.flatnonzero(self.spellings == ord("\n")) + 1)

    def columns(self, terms: Terms) -> tuple[Array, Array, int]:
        """Return what `count_terms` asks for. All unknown terms get the column after the last."""
        numbering = self.numbering
        return numbering.find(terms.hashes)[0], terms.indptr, numbering.size + 1

    def all_terms(self) -> list[str]:
        return self.spellings.tobytes().decode().split("\n")[:-1]

    def terms(self, columns: Array) -> list[str]:
        starts, stops = self._bounds[:-1][columns].tolist(), self._bounds[1:][columns].tolist()
        text = self.spellings.data
        return [str(text[a : b - 1], "utf-8") for a, b in zip(starts, stops, strict=True)]

    def select(self, kept: Array) -> Vocabulary:
        """Return the terms that a boolean mask keeps."""
        return Vocabulary(self.hashes[kept], self.spellings[kept.repeat(np.diff(self._bounds))])

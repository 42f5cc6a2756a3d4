"""Vectors that were already computed. They belong to the process, so clones share them."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

#: What a key, a bytes object and their place in the dictionary take.
_ENTRY_OVERHEAD = 200


class VectorCache:
    """Keeps the float32 vectors that were used last, up to a number of bytes."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.size = capacity, 0
        self._vectors: OrderedDict[bytes, bytes] = OrderedDict()
        self._claimed: set[bytes] = set()
        self._change = threading.Condition()

    def fetch(
        self, owner: str, texts: list[str], encode: Callable[[list[str]], np.ndarray]
    ) -> np.ndarray:
        """Return a row for each text. ``encode`` gets those that no thread has or is working on.

        ``owner`` stands for all that the vectors depend on, apart from the text.
        """
        keys = [_key(owner, text) for text in texts]
        wanted, found = dict(zip(keys, texts, strict=True)), dict[bytes, bytes]()
        while wanted:
            mine = self._claim(wanted, found)
            try:
                if mine:
                    rows = encode([wanted[key] for key in mine])
                    found.update(zip(mine, map(np.ndarray.tobytes, rows), strict=True))
            finally:
                self._release(mine, found)
            wanted = {key: text for key, text in wanted.items() if key not in found}
        joined = bytearray().join(found[key] for key in keys)
        return np.frombuffer(joined, np.float32).reshape(len(keys), -1)

    def clear(self) -> None:
        with self._change:
            self._vectors.clear()
            self.size = 0

    def _claim(self, wanted: dict[bytes, str], found: dict[bytes, bytes]) -> list[bytes]:
        """Add the known vectors to ``found``, and return the keys that this thread must encode."""
        with self._change:
            self._change.wait_for(lambda: not self._claimed.issuperset(wanted))
            for key in wanted:
                if key in self._vectors:
                    self._vectors.move_to_end(key)
                    found[key] = self._vectors[key]
            mine = [key for key in wanted if key not in found and key not in self._claimed]
            self._claimed.update(mine)
            return mine

    def _release(self, mine: list[bytes], found: dict[bytes, bytes]) -> None:
        with self._change:
            self._claimed.difference_update(mine)
            self._change.notify_all()
            for key in mine:
                if key in found:
                    self._vectors[key] = found[key]
                    self.size += len(found[key]) + _ENTRY_OVERHEAD
            while self.size > self.capacity:
                self.size -= len(self._vectors.popitem(last=False)[1]) + _ENTRY_OVERHEAD


def _key(owner: str, text: str) -> bytes:
    return hashlib.sha256(f"{owner}\0{text}".encode(errors="surrogatepass")).digest()


CACHE = VectorCache(512 * 2**20)

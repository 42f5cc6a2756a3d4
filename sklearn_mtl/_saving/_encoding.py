"""A model as JSON and raw arrays. `_decoding` is the way back, case by case.

None, booleans, numbers and strings stand for themselves. Any other value is a JSON object whose
first key says what it is. If it occurs again, it gets an ``"id"`` for ``{"same": id}`` to refer to.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

import numpy as np
import scipy.sparse as sp
from joblib import Memory

from .._data import index_problem
from .._runtime import Array, Sparse
from ._allowed import (
    COLLECTIONS,
    DICTS,
    PANDAS_CELLS,
    PANDAS_MISSING,
    RAW_KINDS,
    SPARSE_LAYOUTS,
    TEXTS,
    allowed_class,
    allowed_constant,
)
from ._classes import defined
from ._container import padded
from ._state import state_of

Node = dict[str, Any]

_PLAIN = {type(None), bool, int, float, str}
_TEXT_NAMES = {kind: name for name, (kind, _) in TEXTS.items()}
#: Sequences this long are packed into arrays, if their items are alike.
_LONG = 16


class _Unsavable(Exception):
    """Gathers the path to the value on its way out, so that success costs nothing."""

    path = ""


class Encoder:
    def __init__(self, keep_corpus: bool) -> None:
        #: Flat, in the order of the file.
        self.arrays: list[Array] = []
        self._keep_corpus, self._offset = keep_corpus, 0
        # The values are kept alive, or a later one could get the id of an earlier.
        self._seen: dict[int, tuple[int, Node, Any]] = {}

    def describe(self, model: Any) -> bytes:
        """Return the description of the model, and gather its `arrays`."""
        try:
            node = self._encode(model)
        except _Unsavable as error:
            raise TypeError(
                f"Cannot save model{error.path}: {error} This format holds data, the estimators "
                "of sklearn_mtl and common ones of scikit-learn. For anything else use joblib.dump."
            ) from None
        return _utf8(json.dumps(node, ensure_ascii=False, separators=(",", ":")))

    def _encode(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if id(value) in self._seen:
            number, node, _ = self._seen[id(value)]
            if not node:
                raise _Unsavable("it contains itself.")
            node["id"] = number
            return {"same": number}
        node = {}
        self._seen[id(value)] = len(self._seen), node, value
        if not self._keep_corpus and isinstance(value, defined("Corpus")):
            value = defined("OmittedCorpus")(repr(value))
        if allowed_class(type(value).__name__) is type(value):
            # The name comes first, since attributes may refer back, as metadata requests do.
            node["object"] = type(value).__name__
            node["state"] = self._state(value)
        else:
            node.update(self._data(value))
        return node

    def _state(self, instance: Any) -> Node:
        state = state_of(instance)
        state.pop("_skl_callbacks", None)  # They watch a fit without being part of the model.
        names = list(state)
        values = self._each(state.values(), lambda position: f".{names[position]}")
        return dict(zip(names, values, strict=True))

    def _data(self, value: Any) -> Node:
        kind = type(value)
        if kind in (np.ndarray, np.memmap, np.matrix):
            return self._array(np.asarray(value))
        if kind in COLLECTIONS.values():
            return {"collection": kind.__name__, "items": self._items(list(value))}
        if kind in DICTS.values() or kind is defaultdict:
            values = self._items(list(value.values()), lambda at: f"[{list(value)[at]!r}]")
            node = {"dict": values, "keys": self._items(list(value), lambda _: ".keys()")}
            return node if kind in (dict, defaultdict) else node | {"kind": kind.__name__}
        if kind in (bytes, bytearray):
            return {kind.__name__: self._array(np.frombuffer(value, np.uint8))}
        if kind is timedelta:
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        if kind in (range, slice):
            return {kind.__name__: self._items([value.start, value.stop, value.step])}
        if kind in _TEXT_NAMES:
            return {"text": _TEXT_NAMES[kind], "value": str(value)}
        if kind is defined("Hierarchy"):
            node = {"hierarchy": self._array(value.nodes), "edges": self._array(value.edges)}
            return node | {"names": self._encode(value.names)}
        if kind is defined("Edit"):
            return {"edit": self._items(list(value))}
        if kind is Memory:  # Building one would create its folder. Pipelines take the name too.
            return {"folder": value.location and str(value.location)}
        if sp.issparse(value) and allowed_constant(kind.__name__) is kind and value.ndim == 2:
            return self._sparse(value)
        library = kind.__module__.partition(".")[0]
        if library == "pandas" and kind.__name__ in PANDAS_MISSING:
            return {"missing": kind.__name__}
        if library == "pandas" and kind.__name__ in PANDAS_CELLS:
            arguments = PANDAS_CELLS[kind.__name__](value)
            return {"cell": kind.__name__, "arguments": self._items(arguments)}
        if library in ("pandas", "polars") and hasattr(value, "shape"):
            return self._table(value)
        if callable(value) and value is allowed_constant(getattr(value, "__name__", "")):
            return {"constant": value.__name__}
        return self._numpy_value(value)

    def _numpy_value(self, value: Any) -> Node:
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value))}
        if isinstance(value, np.dtype):
            return {"dtype": _dtype_name(value)}
        if isinstance(value, type) and value in np.sctypeDict.values():
            return {"scalar_type": _dtype_name(np.dtype(value))}
        if type(value) is np.ma.MaskedArray:  # In cv_results_.
            return {
                "masked": self._array(value.data),
                "mask": self._array(np.ma.getmaskarray(value)),
            }
        if type(value) is np.random.RandomState and str(value) == "RandomState(MT19937)":
            return {"random_state": self._items(list(value.get_state()))}
        if hasattr(value, "__qualname__"):
            raise _Unsavable(f"it is code, {value.__qualname__}.")
        raise _Unsavable(f"it is of type {type(value).__qualname__}.")

    def _array(self, array: Array) -> Node:
        node: Node = {"array": _dtype_name(array.dtype), "shape": array.shape}
        if array.dtype.kind not in RAW_KINDS:
            return node | {"items": self._items(array.ravel().tolist())}
        node["order"], node["offset"] = "F" if np.isfortran(array) else "C", self._offset
        self.arrays.append(array.ravel(node["order"]))
        self._offset += padded(array.nbytes)
        return node

    def _sparse(self, matrix: Sparse) -> Node:
        stored = matrix if matrix.format in SPARSE_LAYOUTS else matrix.tocsr()
        if problem := index_problem(stored):
            raise _Unsavable(f"it is a malformed sparse matrix: {problem}.")
        return {
            "sparse": type(matrix).__name__,
            "layout": stored.format,
            "shape": [int(length) for length in stored.shape],
            "parts": [self._array(part) for part in (stored.data, stored.indices, stored.indptr)],
        }

    def _table(self, table: Any) -> Node:
        """Keep values, column names and pandas's index. Dtypes become NumPy's."""
        if hasattr(table, "iloc"):
            if table.ndim == 1:
                node = {"series": self._array(np.asarray(table)), "name": self._encode(table.name)}
            else:
                columns = [np.asarray(column) for _, column in table.items()]
                node = {"pandas": self._items(columns), "names": self._items(list(table.columns))}
            return node | {"index": self._array(np.asarray(table.index))}
        if len(table.shape) == 1:
            return self._array(np.asarray(table))
        columns = [
            np.fromiter(each.to_list(), object) if each.dtype.is_nested() else np.asarray(each)
            for each in table.get_columns()
        ]
        return {"polars": self._items(columns), "names": self._items(table.columns)}

    def _items(self, items: list[Any], step: Callable[[int], str] = "[{}]".format) -> Any:
        """Encode a sequence. Vocabularies and the like go without a Python call for each item."""
        kinds = set(map(type, items))
        if len(items) >= _LONG and len(kinds) == 1:
            first = items[0]
            if kinds == {str} and (joined := "\0".join(items)).count("\0") < len(items):
                return {"strings": self._array(np.frombuffer(_utf8(joined), np.uint8))}
            if kinds == {int} and min(items) >= -(2**31) and max(items) < 2**31:
                return {"integers": self._array(np.array(items, np.int32))}
            if isinstance(first, np.generic) and first.dtype.kind in "biufU":
                return {"scalars": self._array(np.array(items))}
            if kinds == {np.ndarray} and {(a.ndim, a.dtype) for a in items} == {(1, first.dtype)}:
                joint = self._array(np.concatenate(items, dtype=first.dtype))
                return {"pieces": joint, "lengths": self._items(list(map(len, items)))}
        return items if kinds <= _PLAIN else self._each(items, step)

    def _each(self, values: Iterable[Any], step: Callable[[int], str]) -> list[Any]:
        """Encode values one by one. ``step`` names a position, should its value be unsavable."""
        nodes: list[Any] = []
        try:
            for value in values:
                nodes.append(self._encode(value))
        except _Unsavable as error:
            error.path = step(len(nodes)) + error.path
            raise
        return nodes


def _dtype_name(dtype: np.dtype) -> str:
    if dtype.kind in RAW_KINDS + "O":
        return dtype.str
    if dtype == np.dtypes.StringDType():
        return "T"
    raise _Unsavable(f"it has the dtype {dtype}.")


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # Labels from file names can hold surrogates.

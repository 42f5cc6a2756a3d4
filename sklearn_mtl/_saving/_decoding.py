"""A model from the JSON and raw arrays that `_encoding` made.

Nothing in the file is trusted: names pass through `_allowed`, and arrays stay inside the file.
"""

import inspect
import json
import math
import reprlib
from datetime import timedelta
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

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
from ._state import blank, current_name, stored_class

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError)


class Decoder:
    def __init__(self, arrays: memoryview, version: int) -> None:
        self._arrays, self._version = arrays, version
        self._shared: dict[int, Any] = {}

    def build(self, description: bytes) -> Any:
        """Return the model, or raise a ValueError."""
        try:
            return self._decode(json.loads(_text(description)))
        except (*_MALFORMED, json.JSONDecodeError) as error:
            raise ValueError(f"its description is malformed ({error!r}).") from error

    def _decode(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        if "same" in node:
            return self._shared[node["same"]]
        value = _blank(node["object"], self._version) if "object" in node else self._data(node)
        if "id" in node:
            self._shared[node["id"]] = value
        if "object" in node:
            _restore(value, {name: self._decode(part) for name, part in node["state"].items()})
        return value

    def _data(self, node: dict[str, Any]) -> Any:
        match node:
            case {"array": _}:
                return self._array(node)
            case {"collection": kind, "items": items}:
                return COLLECTIONS[kind](self._items(items))
            case {"dict": values, "keys": keys}:
                values = self._items(values)  # First, as they were encoded: keys may refer to them.
                found = DICTS[node.get("kind", "dict")]()
                found.update(dict(zip(self._items(keys), values, strict=True)))
                return found
            case {"bytes": array}:
                return self._array(array).tobytes()
            case {"bytearray": array}:
                return bytearray(self._array(array).tobytes())
            case {"timedelta": parts}:
                return timedelta(*parts)
            case {"range": bounds}:
                return range(*self._items(bounds))
            case {"slice": bounds}:
                return slice(*self._items(bounds))
            case {"text": kind, "value": text}:
                return TEXTS[kind][1](text)
            case {"hierarchy": nodes, "edges": edges}:
                nodes, names = self._array(nodes), self._decode(node.get("names"))
                return defined("Hierarchy")(nodes[self._array(edges)], nodes.tolist(), names)
            case {"edit": fields}:
                return defined("Edit")(*self._items(fields))
            case {"folder": location}:
                return location
            case {"sparse": kind, "layout": layout, "shape": shape, "parts": parts}:
                return _sparse(kind, layout, tuple(shape), tuple(map(self._array, parts)))
            case {"series": _} | {"pandas": _} | {"polars": _}:
                return self._table(node)
            case {"missing": name}:
                return getattr(import_module("pandas"), PANDAS_MISSING[name])
            case {"cell": name, "arguments": arguments} if name in PANDAS_CELLS:
                return getattr(import_module("pandas"), name)(*self._items(arguments))
            case {"constant": name}:
                return _require(allowed_constant(name), name)
            case {"scalar": array}:
                return self._array(array)[()]
            case {"dtype": name}:
                return _dtype(name)
            case {"scalar_type": name}:
                return _dtype(name).type
            case {"masked": array, "mask": mask}:
                return np.ma.MaskedArray(self._array(array), self._array(mask))
            case {"random_state": state}:
                return _random_state(tuple(self._items(state)))
        raise TypeError(f"unknown value {reprlib.repr(node)}")

    def _array(self, node: dict[str, Any]) -> Array:
        dtype, shape = _dtype(node["array"]), node["shape"]
        if dtype.kind not in RAW_KINDS:
            items = self._items(node["items"])
            # fromiter, unlike array, does not unpack labels that are tuples.
            flat = np.fromiter(items, object, len(items))
            return flat.astype(dtype, copy=False).reshape(shape)
        # NumPy checks the bounds. Each array is its own base, or SciPy would copy it to save room.
        flat = np.frombuffer(self._arrays, dtype, math.prod(shape), node["offset"])
        if not flat.flags.aligned:
            raise TypeError("misaligned array")
        return flat.reshape(shape, order=node["order"])

    def _table(self, node: dict[str, Any]) -> Any:
        if "polars" in node:
            import polars as pl

            # polars infers no type from an array of objects.
            columns = [c.tolist() if c.dtype == object else c for c in self._items(node["polars"])]
            return pl.DataFrame(dict(zip(self._items(node["names"]), columns, strict=True)))
        import pandas as pd

        if "series" in node:
            table = pd.Series(self._array(node["series"]), name=self._decode(node["name"]))
        else:
            table = pd.DataFrame(dict(enumerate(self._items(node["pandas"]))))
            table.columns = self._items(node["names"])
        return table.set_axis(self._array(node["index"]))

    def _items(self, node: Any) -> list[Any]:
        match node:
            case list():
                return list(map(self._decode, node))
            case {"strings": array}:
                return _text(self._array(array).tobytes()).split("\0")
            case {"integers": array}:
                return self._array(array).tolist()
            case {"scalars": array}:
                return list(self._array(array))
            case {"pieces": array, "lengths": lengths}:
                joint, bounds = self._array(array), accumulate(self._items(lengths), initial=0)
                return [joint[start:stop] for start, stop in pairwise(bounds)]
        raise TypeError(f"unknown sequence {reprlib.repr(node)}")


def _require(found: Any, name: str) -> Any:
    if found is None:
        raise ValueError(
            f"it holds {reprlib.repr(name)}, which these releases of sklearn_mtl and scikit-learn "
            "do not allow in a file. Use the releases that saved it, or newer ones."
        )
    return found


def _blank(name: str, version: int) -> Any:
    if kind := stored_class(current_name(name, version)):
        return blank(kind, version)
    return object.__new__(_require(allowed_class(name), name))


def _restore(instance: Any, state: dict[str, Any]) -> None:
    kind = type(instance)
    for name in state:
        # Special names need not be methods to do harm: __array_interface__ holds an address.
        if name.startswith("__") or inspect.isroutine(inspect.getattr_static(kind, name, None)):
            raise ValueError(f"it would replace {kind.__name__}.{name}, which is not data.")
    if hasattr(kind, "__setstate__"):
        instance.__setstate__(state)  # Ours migrates, and scikit-learn's warns of a new version.
    else:
        vars(instance).update(state)


def _sparse(name: str, layout: str, shape: tuple[int, ...], parts: tuple[Array, ...]) -> Sparse:
    kind = _require(allowed_constant(name), name)
    if not kind.__module__.startswith("scipy.sparse."):
        raise TypeError(f"{name} is no sparse class")
    matrix = SPARSE_LAYOUTS[layout](parts, shape=shape)
    # The kernels and SciPy's conversions trust the indices.
    if problem := index_problem(matrix):
        raise ValueError(f"it holds a malformed sparse matrix: {problem}.")
    return kind(matrix)


def _random_state(state: Any) -> np.random.RandomState:
    if not 0 <= state[2] <= len(state[1]) == 624:  # NumPy would read past the key.
        raise TypeError("random state out of range")
    random_state = np.random.RandomState(0)
    random_state.set_state(state)
    return random_state


def _dtype(name: str) -> np.dtype:
    dtype = np.dtype(str(name))
    if dtype.kind not in RAW_KINDS + "OT":
        raise TypeError(f"unknown dtype {name}")
    return dtype


def _text(utf8: bytes) -> str:
    return utf8.decode(errors="surrogatepass")

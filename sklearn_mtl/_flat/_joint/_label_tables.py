"""Labels in several hierarchies, as one matrix with the classes of each side by side."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from ..._data import Labels, NumberedLabels, encode_labels, is_padding, name_classes
from ..._runtime import Array, MatrixLike, offsets


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedLabels(NumberedLabels):
    #: The number of each class's hierarchy, ascending.
    sources: Array

    def of_hierarchy(self, number: int) -> Labels:
        own = self.sources == number
        return Labels(self.classes[own], self.members[own], self.indicator_format)


def encode_stacked(y: MatrixLike, n_hierarchies: int, classes: MatrixLike) -> StackedLabels:
    """Encode any form of ``y`` that `MultiHierarchyClassifier` takes."""
    if classes is not None and (len(classes) != n_hierarchies or any(map(np.isscalar, classes))):
        raise ValueError(
            f"classes must hold a list of labels for each of the {n_hierarchies} hierarchies."
        )
    if n_hierarchies == 1:
        parts = [name_classes(encode_labels(y), None if classes is None else classes[0])]
    elif classes is None:
        parts = _from_table(y, n_hierarchies)
    elif _shape(y)[1:] == (n_hierarchies,) != (sum(map(len, classes)),) and _is_numbered(y):
        parts = list(map(name_classes, _from_table(y, n_hierarchies), classes, strict=True))
    else:
        parts = _from_indicator(y, classes)
    return StackedLabels(
        _join([part.classes for part in parts]),
        sp.vstack([part.members for part in parts], "csr"),
        parts[0].indicator_format,
        numbers=_join([part.as_given for part in parts]),
        sources=np.repeat(np.arange(n_hierarchies), [len(part.classes) for part in parts]),
    )


def _join(names: list[Array]) -> Array:
    are_alike = len({part.dtype.kind for part in names}) == 1
    return np.concatenate(names, dtype=None if are_alike else object)


def _is_numbered(y: MatrixLike) -> bool:
    return np.asarray(y).dtype.kind in "iuf"


def _shape(y: MatrixLike) -> tuple[int, ...]:
    return y.shape if len(getattr(y, "shape", ())) == 2 else _as_objects(y).shape


def _as_objects(y: MatrixLike) -> Array:
    """Return a new array, which has two axes if ``y`` is a table or a column of its rows."""
    table = np.array(y, dtype=object)
    return np.array(table.tolist(), dtype=object) if table.ndim == 1 else table


def as_table(y: MatrixLike, n_hierarchies: int) -> tuple[Array, Array]:
    """Return ``y`` as objects with a column for each hierarchy, and where it has a label."""
    table = _as_objects(None if sp.issparse(y) else y)
    if table.shape[1:] != (n_hierarchies,) or any(
        isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in table.flat
    ):
        raise ValueError(
            f"y must have a column for each of the {n_hierarchies} hierarchies, with one label or "
            "None in each cell. For more labels, put an indicator matrix for each hierarchy side "
            "by side, and name their columns with classes=."
        )
    return table, ~np.vectorize(is_padding, otypes=[bool])(table)


def _from_table(y: MatrixLike, n_hierarchies: int) -> list[Labels]:
    table, is_known = as_table(y, n_hierarchies)
    parts = []
    for number, (column, known) in enumerate(zip(table.T, is_known.T, strict=True)):
        if not known.any():
            raise ValueError(f"Column {number} of y has no label.")
        labels = encode_labels(column[known])
        spread = sp.eye_array(len(column), format="csr")[known]
        parts.append(Labels(_typed(labels.classes), labels.members @ spread))
    return parts


def _typed(labels: Array) -> Array:
    """Give objects of one kind their own dtype. A column with NaN holds its integers as floats."""
    typed = np.array(labels.tolist())
    return typed.astype(np.int64) if typed.dtype.kind == "f" else typed


def _from_indicator(y: MatrixLike, classes: MatrixLike) -> list[Labels]:
    bounds = offsets([len(names) for names in classes])
    if _shape(y)[1:] != (bounds[-1],):
        raise ValueError(f"With classes=, y must be an indicator matrix of {bounds[-1]} columns.")
    labels = encode_labels(y)
    if not labels.has_columns:
        raise ValueError("With classes=, y must be an indicator matrix of 0s and 1s.")
    parts = [
        Labels(np.arange(stop - start), labels.members[start:stop], labels.indicator_format)
        for start, stop in pairwise(bounds)
    ]
    return [name_classes(part, names) for part, names in zip(parts, classes, strict=True)]

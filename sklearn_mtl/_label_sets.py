"""Labels as the metrics and splitters take them, which includes what `load_lshtc` returns."""

from ._labels import Labels, encode_external_labels, encode_labels
from ._typing import MatrixLike


def encode_any_labels(y: MatrixLike, name: str = "y") -> Labels:
    """Encode one label a row, an indicator matrix, or a collection of labels for each row."""
    is_flat = isinstance(y, list | tuple) or getattr(y, "ndim", None) == 1
    first = next(iter(y), None) if is_flat else None
    if not isinstance(first, list | tuple | set | frozenset):
        return encode_labels(y, name)
    # Short or unordered rows cannot be those of an indicator matrix. If all are the tuple (0, 1),
    # they are the two labels that load_lshtc read.
    may_be_indicator = (
        isinstance(first, list | tuple)
        and len(first) > 1
        and not all(isinstance(row, tuple) and row == (0, 1) for row in y)
    )
    return encode_external_labels(y if may_be_indicator else [set(row) for row in y])

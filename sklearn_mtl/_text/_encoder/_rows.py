"""The form of every encoder's output."""

from collections.abc import Callable

import numpy as np


def encode_distinct(
    texts: list[str], encode: Callable[[list[str]], np.ndarray], width: int
) -> np.ndarray:
    """Return a row for each text: zeros for a blank one, and one call's result for the others."""
    distinct = [text for text in dict.fromkeys(texts) if text.strip()]
    rows = np.zeros((len(distinct) + 1, width), np.float32)
    if distinct:
        rows[:-1] = encode(distinct)
    positions = {text: position for position, text in enumerate(distinct)}
    return rows[[positions.get(text, -1) for text in texts]]

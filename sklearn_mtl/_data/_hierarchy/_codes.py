"""The tree in a list of codes, whose prefixes are their ancestors."""

import re
from collections.abc import Iterable
from typing import Any

from ..._runtime import check_integer
from ._reading import Label, as_label, brief

#: A code such as NAICS's sector "31-33".
_RANGE = re.compile(r"([0-9]{2})[-\u2013]([0-9]{2})")


def read_codes(
    codes: Iterable[Any], lengths: Iterable[int] | None, separator: str | None
) -> tuple[list[tuple[Label, Label]], dict[str, Label]]:
    """Return the edges of `Hierarchy.from_codes`, and the label of each code's text."""
    if isinstance(codes, str | bytes) or len(getattr(codes, "shape", ())) > 1:
        raise ValueError(f"Expected a list or one column of codes; got {brief(codes)}.")
    given = [as_label(code) for code in codes]
    texts = set(map(str, given))
    if padded := [text for text in texts if not text or text != text.strip()]:
        raise ValueError(f"The code {min(padded)!r} is empty, or has spaces around it.")
    covering = _ranges(texts)
    for length in () if lengths is None else lengths:
        check_integer("Each of lengths", length)
        texts |= {text[:length] for text in texts - set(covering.values())} - covering.keys()
    as_given = int if all(isinstance(code, int) for code in given) else str
    labels: dict[str, Label] = {text: as_given(text) for text in texts}

    owners = covering | {text: text for text in texts}
    sizes = sorted(set(map(len, owners)), reverse=True)
    edges = []
    for text in texts:
        for size in sizes:
            is_prefix = size < len(text) and text.startswith(separator or "", size)
            if is_prefix and owners.get(text[:size], text) != text:
                edges.append((labels[owners[text[:size]]], labels[text]))
                break
    if len(texts) > 1 and not edges and lengths is None:
        raise ValueError(
            f"None of the codes {brief(sorted(texts))} starts with another. To add their "
            "ancestors, say how long these are, as in lengths=[2, 4]."
        )
    return edges, labels


def _ranges(codes: set[str]) -> dict[str, str]:
    """Return the range that stands for each prefix. Beside "31", "31-33" is only its child."""
    return {
        f"{number:02}": code
        for code in sorted(codes)
        if (ends := _RANGE.fullmatch(code)) and ends[1] not in codes
        for number in range(int(ends[1]), int(ends[2]) + 1)
    }

"""The package's classes by their bare names.

So stored models survive a move of any module, and this layer imports none of those above it.
"""

import sys
from collections import defaultdict
from functools import cache
from typing import Any


def defined(name: str) -> Any:
    """Return the class of this name, or None. Call it only once the package is imported."""
    found = _by_name().get(name, [None])
    if len(found) > 1:
        raise TypeError(f"A stored class needs a name of its own, but there are {found}.")
    return found[0]


@cache
def _by_name() -> dict[str, list[Any]]:
    classes = defaultdict(list)
    for path, module in sys.modules.copy().items():
        if path.startswith("sklearn_mtl."):
            for name, value in vars(module).items():
                if isinstance(value, type) and value.__module__ == path:
                    classes[name].append(value)
    return classes

"""Warnings that point to the user's own line, however deep they arise."""

import warnings
from inspect import currentframe
from traceback import walk_stack


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing to the line that called into the package."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe())]
    ours = [depth for depth, name in enumerate(modules) if name.startswith("sklearn_mtl.")]
    warnings.warn(message, category, stacklevel=ours[-1] + 2)

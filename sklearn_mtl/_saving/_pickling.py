"""Pickles that hold a version and bare names, and pickles from before they did.

The classes get their methods from here, so that none of them depends on how it is stored.
"""

import copyreg
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from .._runtime import __version__
from ._allowed import allowed_constant, own_metrics
from ._classes import defined
from ._schema import CONSTRUCTED, OLD_PATHS, STORED, VERSION
from ._state import blank, check_version, current_name, restore, state_of, stored_class


def _unpickle(kind: str | type, version: int, release: str, arguments: Any = None) -> Any:
    """Start an object. Pickles call this as ``sklearn_mtl._unpickle``, so that must stay."""
    check_version(version, release)
    found = defined(current_name(kind, version)) if isinstance(kind, str) else kind
    if found is None:
        raise ValueError(
            f"It holds a {kind} of sklearn_mtl {release}, which {__version__} lacks, so upgrade."
        )
    return blank(found, version) if arguments is None else found(*arguments)


def register() -> None:
    """Take over the pickling of the stored classes, once they are all imported."""
    _unpickle.__module__ = "sklearn_mtl"
    for metric in own_metrics().values():  # Scorers hold them.
        metric.__module__ = "sklearn_mtl.metrics"
    for kind in filter(None, map(defined, STORED)):
        if vars(kind).keys() & {"__reduce__", "__setstate__"}:
            raise TypeError(f"{kind.__name__} must leave its stored state to _saving/_schema.py.")
        kind.__reduce__, kind.__setstate__ = _by_attributes, restore
    for name in CONSTRUCTED:
        copyreg.pickle(defined(name), _by_arguments)
    answer_at(OLD_PATHS)


def answer_at(paths: dict[str, str]) -> None:
    """Let pickle import these names from these modules, whatever has become of either."""
    for path, names in paths.items():
        members = vars(_module(f"sklearn_mtl.{path}"))
        for name in names.split():
            members.setdefault(name, defined(current_name(name, 1)) or allowed_constant(name))


def _by_attributes(instance: Any) -> tuple[Any, ...]:
    kind = type(instance)
    if stored_class(kind.__name__) is kind:
        return _unpickle, (kind.__name__, VERSION, __version__), state_of(instance)
    return _unpickle, (kind, VERSION, __version__), instance.__getstate__() or {}


def _by_arguments(value: Any) -> tuple[Any, ...]:
    arguments = tuple(value) if isinstance(value, tuple) else value.__reduce__()[1]
    return _unpickle, (type(value).__name__, VERSION, __version__, arguments)


def _module(path: str) -> ModuleType:
    """Import a module, or leave an empty one where the import system looks first.

    An import hook would not do: none is asked for a module inside what is no longer a package.
    """
    if path not in sys.modules:
        folders = getattr(_module(path.rpartition(".")[0]), "__path__", [])
        if PathFinder.find_spec(path, folders) is None:
            sys.modules[path] = module_from_spec(ModuleSpec(path, None))
    return import_module(path)

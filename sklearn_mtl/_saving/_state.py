"""An object's state on its way out, and on its way back: brought up to date, then checked.

Files and pickles both make a `blank` object first and `restore` it later, since its attributes may
refer back to it.
"""

import inspect
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache, cached_property
from typing import Any

from .._runtime import __version__
from ._changes import Change, RenamedClass, State
from ._classes import defined
from ._schema import MIGRATIONS, STORED, VERSION

#: A blank object's only attribute: the version of the state that it waits for.
_AWAITED = "_stored_version"


def stored_class(name: str) -> Any:
    """Return the package's class that is stored by its attributes under this name, or None."""
    return defined(name) if name in STORED else None


def current_name(name: str, version: int) -> str:
    """Return today's name for the class that had this one."""
    for change in _changes_since(version):
        if isinstance(change, RenamedClass) and change.old == name:
            name = change.new
    return name


def check_version(version: int, release: str) -> None:
    if version > VERSION:
        raise ValueError(
            f"It has format version {version}, from the newer release {release} of sklearn_mtl. "
            f"This is {__version__}, which reads up to version {VERSION}, so upgrade."
        )


def state_of(instance: Any) -> State:
    """Return the attributes to store. Caches fill again."""
    caches = _caches(instance.__class__)
    state = instance.__getstate__() or {}
    return {name: value for name, value in state.items() if name not in caches}


def blank(kind: Any, version: int) -> Any:
    """Return an object that waits for state of this version."""
    instance = kind.__new__(kind)
    vars(instance)[_AWAITED] = version
    return instance


def restore(instance: Any, state: State) -> None:
    """Serve as the ``__setstate__`` of every stored class, and so of users' subclasses."""
    version, state = vars(instance).pop(_AWAITED, None), dict(state)
    if version is None:  # A pickle of version 1 found its class by a name that may have passed on.
        version, kind = 1, instance.__class__
        if stored_class(kind.__name__) is kind:
            object.__setattr__(instance, "__class__", defined(current_name(kind.__name__, 1)))
    bases = _stored_bases(instance.__class__)
    if version < VERSION:
        _migrate(bases[0], state, version)
    if bases[0] is instance.__class__:  # A subclass may keep its parameters in any way.
        _check(bases[0], state)
    getattr(super(bases[-1], instance), "__setstate__", vars(instance).update)(state)


def _migrate(kind: type, state: State, version: int) -> None:
    is_fitted = not hasattr(kind, "fit") or any(name.endswith("_") for name in state)
    for change in _changes_since(version):
        if not isinstance(change, RenamedClass) and kind.__name__ in change.classes.split():
            change.apply(state, is_fitted)


def _check(kind: type, state: State) -> None:
    needed, learned = _needs(kind)
    # Callbacks may copy a classifier in the middle of its first fit, before it has any of these.
    signs = {"classes_", "estimator_", "n_iter_"} if "classes_" in learned else learned
    if not signs.isdisjoint(state):
        needed = needed | learned
    if missing := sorted(needed.difference(state)):
        raise ValueError(
            f"The stored {kind.__name__} lacks {', '.join(missing)}. It was altered, or is from "
            f"code that was never released, so sklearn_mtl {__version__} cannot use it."
        )


def _changes_since(version: int) -> Iterator[Change]:
    for later in range(version + 1, VERSION + 1):
        yield from MIGRATIONS[later]


@cache
def _needs(kind: type) -> tuple[frozenset[str], frozenset[str]]:
    """Return the attributes that every object of a class needs, and those of fitted ones."""
    listed = frozenset(STORED[kind.__name__].split())
    if hasattr(kind, "fit"):
        return frozenset(inspect.signature(kind).parameters), listed
    own = [field.name for field in fields(kind)] if is_dataclass(kind) else []
    return listed.union(own), frozenset()


@cache
def _caches(kind: type) -> frozenset[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return frozenset(name for name, value in members if isinstance(value, cached_property))


def _stored_bases(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if stored_class(base.__name__) is base]

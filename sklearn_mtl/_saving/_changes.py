"""The kinds of line in the table of migrations.

``classes`` holds today's names, separated by spaces. A line sees the state as the lines above it
left it, and the objects inside that state are already up to date.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

type State = dict[str, Any]


class Added(NamedTuple):
    """A new attribute, which an estimator gets only if it is fitted."""

    classes: str
    attribute: str
    #: What keeps the predictions as they were, or a function that makes it from the state.
    value: Any

    def apply(self, state: State, is_fitted: bool) -> None:
        if is_fitted and self.attribute not in state:
            value = self.value(state) if callable(self.value) else deepcopy(self.value)
            state[self.attribute] = value


class AddedParameter(Added):
    """A new parameter of an estimator, fitted or not."""

    def apply(self, state: State, is_fitted: bool) -> None:
        super().apply(state, True)


class Renamed(NamedTuple):
    """An attribute or parameter with a new name."""

    classes: str
    old: str
    new: str

    def apply(self, state: State, is_fitted: bool) -> None:
        if self.old in state:
            state[self.new] = state.pop(self.old)


class Converted(NamedTuple):
    """An attribute or parameter with a new form or meaning."""

    classes: str
    attribute: str
    #: Makes the new value from the state.
    convert: Callable[[State], Any]

    def apply(self, state: State, is_fitted: bool) -> None:
        if self.attribute in state:
            state[self.attribute] = self.convert(state)


class Removed(NamedTuple):
    """An attribute or parameter that is no more."""

    classes: str
    attribute: str

    def apply(self, state: State, is_fitted: bool) -> None:
        state.pop(self.attribute, None)


class RenamedClass(NamedTuple):
    """A class with a new name. One that is no more becomes `Remains`."""

    old: str
    new: str


class Remains:
    """The attributes of an object whose class is gone, for its owner's lines to read."""


type Change = Added | Renamed | Converted | Removed | RenamedClass

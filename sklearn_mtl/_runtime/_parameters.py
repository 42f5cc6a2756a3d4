"""Checks of constructor parameters. scikit-learn's own are private, or let NaN through."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def _require(holds: bool, name: str, expected: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{name} must be {expected}; got {value!r}.")


def check_real(name: str, value: Any, *, allow_zero: bool = False) -> None:
    """Require a finite number above zero or, with ``allow_zero``, at zero."""
    holds = isinstance(value, Real) and math.isfinite(value)
    holds = holds and (value >= 0 if allow_zero else value > 0)
    _require(holds, name, f"a finite number {'>=' if allow_zero else '>'} 0", value)


def check_automatic(name: str, value: Any, *, allow_zero: bool = False) -> None:
    """Require "auto", or what `check_real` does."""
    if isinstance(value, str):
        _require(value == "auto", name, "'auto' or a number", value)
    else:
        check_real(name, value, allow_zero=allow_zero)


def resolve(value: float | str, automatic: float) -> float:
    """Return the number that a parameter checked by `check_automatic` stands for."""
    return automatic if isinstance(value, str) else float(value)


def check_share(name: str, value: Any, *, allow_zero: bool = False, allow_one: bool = True) -> None:
    """Require a number between 0 and 1."""
    check_real(name, value, allow_zero=allow_zero)
    _require(
        value <= 1 if allow_one else value < 1, name, "at most 1" if allow_one else "under 1", value
    )


def check_integer(name: str, value: Any, low: int = 1, high: int | None = None) -> None:
    """Require an integer from ``low`` to ``high``, both included."""
    holds = isinstance(value, Integral) and low <= int(value) <= (
        math.inf if high is None else high
    )
    expected = f"an integer >= {low}" if high is None else f"an integer from {low} to {high}"
    _require(holds, name, expected, value)


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Require one of a few strings."""
    holds = isinstance(value, str | None) and value in choices
    _require(holds, name, f"one of {', '.join(map(repr, choices))}", value)


def check_flag(name: str, value: Any) -> None:
    """Require a boolean."""
    _require(isinstance(value, bool | np.bool_), name, "True or False", value)


def check_n_jobs(value: Any) -> None:
    """Require what joblib takes as a number of workers."""
    holds = value is None or (isinstance(value, Integral) and value != 0)
    _require(holds, "n_jobs", "None or a non-zero integer", value)

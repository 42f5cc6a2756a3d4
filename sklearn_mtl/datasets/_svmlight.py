"""The scanner of lines such as ``3, 4 8:1 18:0.5 # comment``.

The text it is given ends in a newline, where every loop stops, so no loop checks the length.
"""

import re
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import uint64

from .._runtime import Array, kernel
from ._text import BadLine

_TAB, _NEWLINE, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _COLON = b"\t\n #+,-.0:"
_SMALL_E, _CAPITAL_E = b"eE"
_QID = tuple(b"qid:")
_ONE = uint64(1)
#: One more digit can be appended to any smaller integer within 63 bits.
_FULL = 10**17
_MAX_EXPONENT = 270
_FINE, _BAD_LABEL, _BAD_PAIR = range(3)


class Rows(NamedTuple):
    """Consecutive rows of a file, as written."""

    lines: Array
    label_counts: Array
    labels: Array
    counts: Array
    indices: Array
    values: Array


def scan(text: bytes, first_line: int, row_id: bool) -> Rows:
    """Read whole lines. Raise `BadLine` for the first that is malformed."""
    codes = np.frombuffer(text, np.uint8)
    n_lines, n_commas, n_colons = (np.count_nonzero(codes == c) for c in (_NEWLINE, _COMMA, _COLON))
    ends = np.zeros((n_lines + 1, 3), np.int64)
    labels, indices = np.empty(n_lines + n_commas, np.int64), np.empty(n_colons, np.int64)
    values, spans = np.empty(n_colons), np.empty((n_colons, 2), np.int64)
    problem, position, n_rows = _scan(
        codes, row_id, _powers_of_ten(), ends, labels, indices, values, spans
    )
    if problem:
        line = first_line + text.count(b"\n", 0, position)
        raise BadLine(line, _describe(problem, text[position : text.index(b"\n", position)]))
    lines, label_ends, entry_ends = ends[: n_rows + 1].T
    labels = labels[: label_ends[-1]]
    indices, values = indices[: entry_ends[-1]], values[: entry_ends[-1]]
    for entry in np.flatnonzero(np.isnan(values)):
        values[entry] = float(text[slice(*spans[entry])])
    return Rows(
        first_line + lines[1:], np.diff(label_ends), labels, np.diff(entry_ends), indices, values
    )


def _describe(problem: int, rest: bytes) -> str:
    word = re.split("[ \t]", rest.decode())[0][:40]
    found = repr(word) if word else "the end of the line"
    if "\ufffd" in word or "\0" in word:
        return (
            f"{found} is not text. Pass the file's encoding or, if it is compressed, end its name "
            "in .gz, .bz2 or .xz."
        )
    if problem == _BAD_LABEL:
        return f"expected an integer label below 2**53; got {found}."
    if word.rstrip(",").replace(",", "").isdigit():
        return (
            f"expected index:value; got {found}. Separate labels with commas, and pass "
            "row_id=True if lines start with an id."
        )
    return f"expected index:value, such as 3:0.5; got {found}."


@cache
def _powers_of_ten() -> Array:
    """Return each power of ten as its leading 24 bits and the rest."""
    table = []
    for exponent in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1):
        power = Fraction(10) ** exponent
        fraction, scale = np.frexp(float(power))
        head = float(np.ldexp(float(np.float32(fraction)), scale))
        table.append((head, float(power - Fraction(head))))
    return np.array(table)


@kernel
def _is_digit(code: int) -> bool:
    return _ZERO <= code <= _ZERO + 9


@kernel
def _skip_blanks(text: Array, p: uint64) -> uint64:
    while text[p] == _SPACE or text[p] == _TAB:
        p += _ONE
    return p


@kernel
def _ends_line(code: int) -> bool:
    return code in (_NEWLINE, _HASH)


@kernel
def _ends_word(code: int) -> bool:
    return code in (_SPACE, _TAB, _NEWLINE, _HASH)


@kernel
def _sign(text: Array, p: uint64) -> tuple[int, uint64]:
    return -1 if text[p] == _MINUS else 1, p + uint64(text[p] in (_PLUS, _MINUS))


@kernel
def _natural(text: Array, p: uint64) -> tuple[int, uint64]:
    """Read digits, and return their value and their end. Huge values stay huge, but inexact."""
    value = 0
    while _is_digit(text[p]):
        value = min(value, _FULL) * 10 + (int(text[p]) - _ZERO)
        p += _ONE
    return value, p


@kernel
def _number(text: Array, start: uint64, powers: Array) -> tuple[float, uint64]:
    """Read a decimal number, and return its value and its end, which is ``start`` if there is none.

    The value is correctly rounded or, for about one number in 100,000, NaN. With the digits m and
    the power of ten t each split into 24 leading bits and a rest, ``m1 * t1`` is exact and the
    other terms of ``m * t`` are 2^23 times smaller, so the sum is known to about 74 bits.
    """
    sign, p = _sign(text, start)
    digits = n_digits = exponent = 0
    excess, place, after_point = 0.0, 0.1, False
    while True:
        if _is_digit(text[p]):
            digit = int(text[p]) - _ZERO
            n_digits += 1
            if digits < _FULL:
                digits = digits * 10 + digit
                exponent -= after_point
            else:
                excess, place = excess + digit * place, place / 10
                exponent += not after_point
        elif text[p] == _POINT and not after_point:
            after_point = True
        else:
            break
        p += _ONE
    if n_digits == 0:
        return 0.0, start
    if text[p] in (_SMALL_E, _CAPITAL_E):
        exponent_sign, first = _sign(text, p + _ONE)
        size, p = _natural(text, first)
        if p == first:
            return 0.0, start
        exponent += exponent_sign * size
    if exponent == 0 and digits < _FULL:
        return float(sign * digits), p
    if abs(exponent) > _MAX_EXPONENT:
        return np.nan, p
    t1, t2 = powers[exponent + _MAX_EXPONENT, 0], powers[exponent + _MAX_EXPONENT, 1]
    m1 = np.float64(np.float32(digits))
    m2 = (digits - np.int64(m1)) + excess
    head, tail = m1 * t1, m2 * t1 + (m1 + m2) * t2
    doubt = head * 2.0**-70
    value = head + (tail + doubt)
    return (sign * value if value == head + (tail - doubt) else np.nan), p


@kernel
def _is_qid(text: Array, p: uint64) -> bool:
    for code in _QID:
        if text[p] != code:
            return False
        p += _ONE
    return True


@kernel
def _scan(
    text: Array,
    row_id: bool,
    powers: Array,
    ends: Array,
    labels: Array,
    indices: Array,
    values: Array,
    spans: Array,
) -> tuple[int, uint64, int]:
    """Fill the arrays, and return a problem, its position and the number of rows.

    Row i leaves its line and the ends of its labels and pairs in ``ends[i + 1]``. A value that is
    left NaN has its place in the text in ``spans``.
    """
    p = uint64(0)
    n_rows = n_labels = n_pairs = 0
    for line in range(len(ends) - 1):
        p = _skip_blanks(text, p)
        if not _ends_line(text[p]):
            is_id, after_comma = row_id, False
            while True:
                label, end = _number(text, p, powers)
                if text[end] == _COLON or _ends_line(text[p]) or _is_qid(text, p):
                    if is_id or after_comma:
                        return _BAD_LABEL, p, n_rows
                    break
                is_whole = end > p and abs(label) < 2.0**53 and label == np.floor(label)
                if not (is_whole and (_ends_word(text[end]) or text[end] == _COMMA)):
                    return _BAD_LABEL, p, n_rows
                if not is_id:
                    labels[n_labels] = label
                    n_labels += 1
                p = _skip_blanks(text, end)
                after_comma = text[p] == _COMMA
                if not (after_comma or is_id):
                    break
                is_id, p = False, _skip_blanks(text, p + uint64(after_comma))
            if _is_qid(text, p):
                p = _skip_blanks(text, _natural(text, p + uint64(len(_QID)))[1])
            while not _ends_line(text[p]):
                index, colon = _natural(text, p)
                if colon == p or text[colon] != _COLON:
                    return _BAD_PAIR, p, n_rows
                value, end = _number(text, colon + _ONE, powers)
                if end == colon + _ONE or not _ends_word(text[end]):
                    return _BAD_PAIR, p, n_rows
                if np.isnan(value):
                    spans[n_pairs, 0], spans[n_pairs, 1] = colon + _ONE, end
                indices[n_pairs], values[n_pairs] = index, value
                n_pairs += 1
                p = _skip_blanks(text, end)
            n_rows += 1
            ends[n_rows, 0], ends[n_rows, 1], ends[n_rows, 2] = line, n_labels, n_pairs
        while text[p] != _NEWLINE:
            p += _ONE
        p += _ONE
    return _FINE, p, n_rows

"""Texts as arrays of folded characters, each marked with its kind."""

import re
import unicodedata

import numpy as np

from .._runtime import Array
from ._kernels import (
    DOUBLE,
    END,
    INVISIBLE,
    LETTER,
    MARK,
    SIMPLE,
    SPACE,
    SYMBOL,
    UNSPACED,
    look_up_codes,
)

#: The code of each character met so far, and 0 for the others. Filling it all would take seconds.
_CODES = np.zeros(0x110000, np.uint32)

#: Scripts whose words are not set apart, and Korean, whose spaces set apart whole phrases.
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "HANGUL", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)
#: Folding this many simple characters costs Python as much as starting another stretch.
_LONGEST_GAP = 64
_ZERO_WIDTH_SPACE, _JOINER = "\u200b", "\u034f"
_MANY_MARKS = re.compile(r"(?:[^\w\s]|[\uff9e\uff9f]){64}")


def fold(text: str) -> str:
    """Return the form that all cases and all Unicode spellings of a text have in common."""
    if len(text) > 2000:  # Python sorts a run of marks in quadratic time, so break up long ones.
        text = _MANY_MARKS.sub(rf"\g<0>{_JOINER}", text)
    text = unicodedata.normalize("NFKC", text)
    # The Turkish dotted capital I folds to an i with a second dot.
    folded = text.casefold().replace("i\u0307", "i")
    return text if folded == text else unicodedata.normalize("NFKC", folded)


def encode(texts: list[str]) -> Array:
    """Return the codes of the folded texts, with an `END` after each."""
    text = "\0".join([*texts, ""])
    codes, is_simple, n_nuls = _look_up(text)
    if n_nuls > len(texts):
        return encode([text.replace("\0", " ") for text in texts])
    return codes if is_simple else _fold_in_context(text, codes)


def _look_up(text: str) -> tuple[Array, bool, int]:
    """Return the characters' codes, whether all are simple, and the number of NULs."""
    # The codec without a byte order is the quickest to find. It writes a mark first.
    points = np.frombuffer(text.encode("utf-32", "surrogatepass"), np.uint32, -1, 4)
    codes = np.empty(len(points), np.uint32)
    common, n_nuls = look_up_codes(points, _CODES, codes)
    if not common & SIMPLE and not codes.min():
        for point in np.unique(points[codes == 0]).tolist():
            _CODES[point] = _code(chr(point))
        return _look_up(text)
    return codes, bool(common & SIMPLE), n_nuls


def _fold_in_context(text: str, codes: Array) -> Array:
    """Fold the stretches with characters that are not simple, and the one before each stretch."""
    hard = np.flatnonzero(codes < SIMPLE)
    gaps = np.flatnonzero(hard[1:] - hard[:-1] > _LONGEST_GAP)
    starts = [max(int(hard[0]) - 1, 0), *(hard[gaps + 1] - 1).tolist()]
    stops = [*(hard[gaps] + 1).tolist(), int(hard[-1]) + 1]
    pieces = [fold(text[start:stop]) for start, stop in zip(starts, stops, strict=True)]
    folded = _look_up("".join(pieces))[0]
    parts, size = [codes[: starts[0]]], 0
    for piece, stop, following in zip(pieces, stops, [*starts[1:], len(codes)], strict=True):
        parts += folded[size : size + len(piece)], codes[stop:following]
        size += len(piece)
    return np.concatenate(parts)


def _code(character: str) -> int:
    if unicodedata.category(character) == "Cs":  # Half of a pair, which UTF-8 cannot hold.
        character = "\ufffd"
    if character == "ß":
        return ord("s") | LETTER | SIMPLE | DOUBLE
    folded = fold(character)
    if len(folded) != 1:
        return ord(character) | _kind(character)
    kind = _kind(folded)
    # Korean vowels and final consonants merge with what precedes them, as marks do.
    merges = unicodedata.category(folded)[0] == "M" or "\u1160" <= folded <= "\u11ff"
    return ord(folded) | kind | (0 if merges else SIMPLE)


def _kind(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character == "\0":
        return END
    if character.isspace() or category == "Cc" or character == _ZERO_WIDTH_SPACE:
        return SPACE
    if category == "Cf" or character == _JOINER or "VARIATION SELECTOR" in name:
        return INVISIBLE
    if category[0] == "M":
        return MARK
    if category[0] == "L" and name.startswith(_UNSPACED_SCRIPTS):
        return UNSPACED
    return LETTER if character.isalnum() or character == "_" else SYMBOL

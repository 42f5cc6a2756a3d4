"""Texts as arrays of folded characters, each marked with its kind."""

import re
import unicodedata
from itertools import accumulate

import numpy as np

from .._typing import Array
from ._kernels import INVISIBLE, LETTER, MARK, SIMPLE, SPACE, SYMBOL, UNSPACED, look_up_codes

#: The code of each character met so far, and 0 for the others. Filling it all would take seconds.
_CODES = np.zeros(0x110000, np.uint32)

#: Scripts whose words are not set apart, and Korean, whose spaces set apart whole phrases.
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "BOPOMOFO", "HANGUL", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TAI ", "NEW TAI", "JAVANESE", "BALINESE"),
)
_ZERO_WIDTH_SPACE, _JOINER = "\u200b", "\u034f"
_MANY_MARKS = re.compile(r"(?:[^\w\s]|[\uff9e\uff9f]){64}")


def fold(text: str) -> str:
    """Return the form that all cases and all Unicode spellings of a text have in common."""
    if len(text) > 2000:  # Python sorts a run of marks in quadratic time, so break up long ones.
        text = _MANY_MARKS.sub(rf"\g<0>{_JOINER}", text)
    text = unicodedata.normalize("NFKC", text).casefold()
    # The Turkish dotted capital I folds to an i with a second dot.
    return unicodedata.normalize("NFKC", text.replace("i\u0307", "i"))


def encode(texts: list[str]) -> tuple[Array, Array, Array]:
    """Return the codes of the folded texts, and where each text starts and stops in them."""
    points, bounds = _code_points(texts)
    codes, hard = np.empty(len(points), np.uint32), np.empty(len(texts), np.int64)
    n_hard = look_up_codes(points, bounds, _CODES, codes, hard)
    if n_hard and _learn(points, codes):
        n_hard = look_up_codes(points, bounds, _CODES, codes, hard)
    starts, stops = bounds[:-1], bounds[1:]
    if not n_hard:
        return codes, starts, stops

    hard, stops = hard[:n_hard], stops.copy()
    points, bounds = _code_points([fold(texts[row]) for row in hard.tolist()])
    _learn(points, _CODES.take(points))
    starts[hard], stops[hard] = bounds[:-1] + len(codes), bounds[1:] + len(codes)
    return np.concatenate([codes, _CODES.take(points)]), starts, stops


def _code_points(texts: list[str]) -> tuple[Array, Array]:
    # The codec without a byte order is the quickest to find. It writes a mark first.
    points = np.frombuffer("".join(texts).encode("utf-32", "surrogatepass"), np.uint32, -1, 4)
    return points, np.fromiter(accumulate(map(len, texts), initial=0), np.int64, len(texts) + 1)


def _learn(points: Array, codes: Array) -> bool:
    """Enter the characters that had no code, and tell whether there were any."""
    if codes.all():
        return False
    for point in np.unique(points[codes == 0]).tolist():
        _CODES[point] = _code(chr(point))
    return True


def _code(character: str) -> int:
    if unicodedata.category(character) == "Cs":  # Half of a pair, which UTF-8 cannot hold.
        character = "\ufffd"
    folded = fold(character)
    if len(folded) != 1:
        return ord(character) | _kind(character)
    kind = _kind(folded)
    # Korean vowels and final consonants merge with what precedes them, as marks do.
    merges = unicodedata.category(folded)[0] == "M" or "\u1160" <= folded <= "\u11ff"
    return ord(folded) | kind | (0 if merges else SIMPLE)


def _kind(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character.isspace() or category == "Cc" or character == _ZERO_WIDTH_SPACE:
        return SPACE
    if category == "Cf" or character == _JOINER or "VARIATION SELECTOR" in name:
        return INVISIBLE
    if category[0] == "M":
        return MARK
    if category[0] == "L" and name.startswith(_UNSPACED_SCRIPTS):
        return UNSPACED
    return LETTER if character.isalnum() or character == "_" else SYMBOL

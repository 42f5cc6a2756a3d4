"""What the headers of a table say about its columns."""

import re
from collections.abc import Iterable
from typing import Any

_KEY = "(id|name|node|label|code|key)?"
_THING = "(category|cat|node|class|concept|term|topic|unique)?"

#: These match headers in the form that `plain` gives them.
PARENT = re.compile(f"(parent|broader){_THING}{_KEY}|{_THING}parent{_KEY}|pid|superclass")
CHILD = re.compile(f"(child|narrower){_THING}{_KEY}|subclass")
SOURCE, TARGET = re.compile(f"(source|from){_KEY}"), re.compile(f"(target|to){_KEY}")
NODE = re.compile(f"(?=.){_THING}{_KEY}")
NAME = re.compile(f"(child)?{_THING}(name|title|label)")
REMARK = re.compile(
    r"(note|remark|comment|description|definition)s?|count|depth|level|index|(unnamed\d+)?"
)
_LEVEL = re.compile(r"((?:sub)*)(category|level|tier)(\d{0,9})")


def plain(header: Iterable[Any]) -> list[str]:
    """Drop case, spaces and punctuation, so that ``Parent ID`` equals ``parent_id``."""
    return [re.sub(r"[\s_.:-]", "", str(title).lower()) for title in header]


def matching(header: Iterable[Any], *patterns: re.Pattern[str]) -> list[int]:
    """Return the numbers of the columns that match any pattern."""
    titles = enumerate(plain(header))
    return [i for i, title in titles if any(pattern.fullmatch(title) for pattern in patterns)]


def level_columns(header: Iterable[Any]) -> list[int]:
    """Return columns such as ``level 1`` or ``subcategory`` from the top down, if several."""
    ranks = {
        i: (len(match[1]), int(match[3] or -1))
        for i, title in enumerate(plain(header))
        if (match := _LEVEL.fullmatch(title)) and title not in ("level", "tier")  # A row's depth.
    }
    are_ordered = len(set(ranks.values())) == len(ranks) > 1
    return sorted(ranks, key=ranks.__getitem__) if are_ordered else []


def downward_order(header: list[Any]) -> list[int]:
    """Return all columns from parents to children: as they stand, unless their headers differ."""
    if len(levels := level_columns(header)) == len(header):
        return levels
    upper, lower = matching(header, PARENT, SOURCE), matching(header, CHILD)
    if len(header) == 2 and (upper == [1] or lower == [0]):
        return [1, 0]
    return list(range(len(header)))

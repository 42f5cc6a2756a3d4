"""The reasons for a prediction, and how they are shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

_WIDTH = 80
_MOST_SHOWN = 20
_LEFT = "style='text-align: left'"


class SimilarRow(NamedTuple):
    #: Its position in the ``X`` of ``fit``.
    position: int
    #: The cosine of the two rows' terms.
    likeness: float
    labels: tuple[Any, ...]
    #: The opening of its text, if the model has that.
    text: str | None


@dataclass(repr=False)
class Explanation:
    """Why one row gets its score for one class. `explain` describes the attributes."""

    label: Any
    score: float
    probability: float | None
    parts: dict[str, float]
    terms: list[tuple[str, float]]
    external_classes: list[tuple[Any, float]] = field(default_factory=list)
    similar_rows: list[SimilarRow] = field(default_factory=list)
    name: str | None = None
    familiarity: float | None = None
    text: str | None = None

    def __repr__(self) -> str:
        lines = [self._title()]
        for heading, entries in self._sections():
            lines += [f"  {heading}", *(f"    {number:>6}  {what}" for number, what in entries)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        rows = [
            f"<tr><th {_LEFT}>{'' if i else heading}</th><td>{number}</td>"
            f"<td {_LEFT}>{escape(what)}</td></tr>"
            for heading, entries in self._sections()
            for i, (number, what) in enumerate(entries)
        ]
        # Without these classes, a notebook would typeset what stands between dollar signs.
        return (
            "<table class='tex2jax_ignore mathjax_ignore'>"
            f"<tr><th colspan='3' {_LEFT}><code>{escape(self._title())}</code></th></tr>"
            f"{''.join(rows)}</table>"
        )

    def _title(self) -> str:
        subject = "" if self.text is None else f"{_quote(self.text)} as "
        name = "" if self.name is None else f" ({_quote(self.name)})"
        figures = [f"score {self.score:.2f}"]
        if self.probability is not None:
            figures.append(f"probability {self.probability:.2f}")
        if self.familiarity is not None and self.familiarity < 1:
            figures.append(f"familiarity {self.familiarity:.2f}")
        return f"{subject}{_quote(self.label)}{name}: {', '.join(figures)}"

    def _sections(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        sections = {
            "Parts of the score": [(f"{value:+.2f}", part) for part, value in self.parts.items()],
            "Terms": [(f"{value:+.2f}", _quote(term)) for term, value in self.terms],
            "External classes": [(f"{v:+.2f}", _quote(c)) for c, v in self.external_classes],
            "Similar rows": [(f"{row.likeness:.2f}", _describe(row)) for row in self.similar_rows],
        }
        return ((heading, entries) for heading, entries in sections.items() if entries)


class Explanations(list[Explanation]):
    """A list that shows its first explanations in full."""

    def __repr__(self) -> str:
        return "\n\n".join([*map(repr, self[:_MOST_SHOWN]), *self._rest()])

    def _repr_html_(self) -> str:
        return "".join([*(one._repr_html_() for one in self[:_MOST_SHOWN]), *self._rest()])

    def _rest(self) -> list[str]:
        return [f"... and {len(self) - _MOST_SHOWN:,} more"] * (len(self) > _MOST_SHOWN)


def _describe(row: SimilarRow) -> str:
    text = "" if row.text is None else f" {_quote(row.text)}"
    return f"row {row.position}{text}: {', '.join(map(_quote, row.labels)) or 'no label'}"


def _quote(value: Any) -> str:
    """Show a user's text or label on one line, with its control characters spelled out."""
    is_long = isinstance(value, str) and len(value) > _WIDTH
    return repr(value[: _WIDTH - 3] + "..." if is_long else value)

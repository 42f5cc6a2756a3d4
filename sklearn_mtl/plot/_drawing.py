"""What the displays share: axes, and drawing users' labels as they are written."""

from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import east_asian_width

#: What to write for some labels, in place of the labels themselves.
type Names = Mapping[Any, str] | None


class Display:
    """Base class. ``plot`` starts with `_use_axes`."""

    def _use_axes(self, ax: Any, size: tuple[float, float] | None = None) -> Any:
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError(
                    "Plots need matplotlib. Install it, or sklearn-mtl's 'plot' extra."
                ) from error
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        return ax


def check_models(name: str, models: Any) -> None:
    if not isinstance(models, Mapping) or not models:
        raise ValueError(f"{name} must be a dict with an entry for each model, by its name.")


def name_of(label: Any, names: Names) -> str:
    return str(label if names is None else names.get(label, label))


def shorten(text: str, width: int) -> str:
    """Fit text on a line as long as ``width`` Latin letters."""
    text, used = " ".join(text.split()), 0
    for end, character in enumerate(text):
        used += 2 if east_asian_width(character) in "WF" else 1
        if used > width:
            return text[: max(end - 1, 0)] + "…"
    return text


def show_verbatim(texts: Iterable[Any]) -> None:
    """Turn off markup in matplotlib texts, and add installed fonts for missing letters."""
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

    texts = list(texts)
    missing = {ord(character) for text in texts for character in text.get_text()} - {ord("\n")}
    missing -= get_font(findfont(FontProperties())).get_charmap().keys()
    fallbacks = []
    for font in fontManager.ttflist:
        # The last resort has a placeholder for every character.
        if not missing or font.style != "normal" or font.name.startswith("Last Resort"):
            continue
        if found := missing & get_font(font.fname).get_charmap().keys():
            fallbacks.append(font.name)
            missing -= found
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=[*text.get_fontfamily(), *fallbacks])


def add_legend(ax: Any, lines: list[Any], **options: Any) -> None:
    # Given outright, labels are kept even if they start with an underscore.
    show_verbatim(ax.legend(lines, [line.get_label() for line in lines], **options).get_texts())


def line_style(number: int) -> str:
    """Tell lines apart after the ten default colours have been used."""
    return ("-", "--", ":", "-.")[number // 10 % 4]

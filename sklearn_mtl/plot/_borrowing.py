"""The external classes that each class borrowed from."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._base import layer_with
from ._drawing import Display, Names, name_of, shorten, show_verbatim

_DEFAULT_CLASSES = 10
_MOST_BARS = 200
_INCHES_PER_BAR = 0.19


class BorrowingDisplay(Display):
    """A group of bars for each of a few classes, with a bar for each class that it borrowed from.

    Parameters
    ----------
    sources : dict
        For each class to draw, a dict from external labels to the lengths of their bars.
    measure : str, default="Similarity"
        What the lengths are.

    Attributes
    ----------
    bars_ : BarContainer
        The bars, from the top down.
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_mtl import Corpus, TLNeighborhoodClassifier
    >>> from sklearn_mtl.plot import BorrowingDisplay
    >>> external = Corpus([[1, 0], [0, 1]], ["lion", "wolf"])
    >>> model = TLNeighborhoodClassifier().fit([[1, 0], [0, 1]], ["cat", "dog"], external=external)
    >>> BorrowingDisplay.from_estimator(model).sources
    {'cat': {'lion': 1.0}, 'dog': {'wolf': 1.0}}
    """

    def __init__(
        self, sources: Mapping[Any, Mapping[Any, float]], measure: str = "Similarity"
    ) -> None:
        self.sources = sources
        self.measure = measure

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        labels: Sequence[Any] | None = None,
        names: Names = None,
        external_names: Names = None,
        ax: Any = None,
    ) -> Self:
        """Draw ``neighbors_``, with ``neighbor_similarities_`` or ``neighbor_weights_``.

        Parameters
        ----------
        estimator : fitted classifier
            One that borrows from an external corpus, or a pipeline or search around one.
        labels : sequence of labels, default=None
            The classes to draw, with up to 200 bars in all. By default, ten that are evenly spread
            from the class with the longest bar to that with the shortest.
        names, external_names : dict, default=None
            What to write for the target's labels, and for the external ones.
        ax : Axes, default=None
            Where to draw. By default, a new figure.
        """
        model = layer_with(estimator, "neighbors_")
        is_weighted = hasattr(model, "neighbor_weights_")
        lengths = model.neighbor_weights_ if is_weighted else model.neighbor_similarities_
        classes = model.classes_.tolist()
        sources = {
            label: dict(zip(neighbors.tolist(), own.tolist(), strict=True))
            for label, neighbors, own in zip(classes, model.neighbors_, lengths, strict=True)
        }
        if labels is None:
            ranked = sorted(classes, key=lambda label: -max(sources[label].values(), default=0))
            places = np.linspace(0, len(ranked) - 1, min(len(ranked), _DEFAULT_CLASSES))
            labels = [ranked[round(place)] for place in places]
        if unknown := [label for label in labels if label not in sources]:
            raise ValueError(f"labels has {unknown[0]!r}, which is not in classes_.")
        chosen = {label: sources[label] for label in labels}
        display = cls(chosen, "Weight" if is_weighted else "Similarity")
        return display.plot(ax, names=names, external_names=external_names)

    def plot(self, ax: Any = None, *, names: Names = None, external_names: Names = None) -> Self:
        """Draw the bars. The arguments are as in `from_estimator`."""
        places, lengths, captions, middles, top = [], [], [], [], 0.0
        for sources in self.sources.values():
            bars = [(name_of(label, external_names), length) for label, length in sources.items()]
            for row, (caption, length) in enumerate(bars or [("(nothing)", 0)]):
                places.append(top + row)
                lengths.append(length)
                captions.append(shorten(caption, 60))
            middles.append((top + places[-1]) / 2)
            top = places[-1] + 1.6
        if not 0 < len(places) <= _MOST_BARS:
            raise ValueError(
                f"Choose labels with 1 to {_MOST_BARS} bars in all; these have {len(places)}."
            )

        ax = self._use_axes(ax, (8, 0.8 + _INCHES_PER_BAR * top))
        self.bars_ = ax.barh(places, lengths, height=0.9, color="C0", alpha=0.35)
        style = {"va": "center", "fontsize": "small", "transform": ax.get_yaxis_transform()}
        texts = [
            ax.text(0.01, place, caption, clip_on=True, **style)
            for place, caption in zip(places, captions, strict=True)
        ]
        ticks = [shorten(name_of(label, names), 40) for label in self.sources]
        ax.set_yticks(middles, ticks, fontsize="small")
        ax.set(
            xlabel=f"{self.measure} of the external class", xlim=(0, None), ylim=(top - 0.8, -0.8)
        )
        ax.set_ylabel("Class")
        show_verbatim([*texts, *ax.get_yticklabels()])
        return self

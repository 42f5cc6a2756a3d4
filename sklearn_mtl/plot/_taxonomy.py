"""A taxonomy, coloured by its errors or its repairs."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._base import layer_with
from .._data import Hierarchy, encode_pair, mark_nodes
from .._runtime import MatrixLike, check_integer
from ._drawing import Display, Names, add_legend, name_of, shorten, show_verbatim
from ._icicle import Boxes, lay_out

_PLAIN = "0.88"
_EDIT_COLORS = {"Moved": "#e69f00", "Flattened": "#56b4e9", "Deleted": "#cc79a7"}
#: In points.
_FONT_SIZE, _LETTER_WIDTH, _LINE_HEIGHT = 7, 4.5, 8


class TaxonomyDisplay(Display):
    """A hierarchy as columns of boxes, one column a level. A box is as tall as its leaves.

    Only boxes with room for their names get them. To read the rest, zoom in with
    ``display.plot(root=label)``. A node with several parents is drawn once.

    Parameters
    ----------
    hierarchy : Hierarchy
        What to draw. It must have no cycle.
    errors : array-like of shape (n_nodes,), default=None
        A share from 0 to 1 for each of ``hierarchy.nodes``, or NaN.
    edits : sequence of (operation, node, old_parent, new_parent), default=()
        Repairs to mark, as in ``edits_``.

    Attributes
    ----------
    boxes_ : PolyCollection
        The boxes.
    nodes_ : ndarray
        The label of each box.
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_mtl import Hierarchy
    >>> from sklearn_mtl.plot import TaxonomyDisplay
    >>> hierarchy = Hierarchy.from_paths(["pet/cat", "pet/dog", "oak"])
    >>> display = TaxonomyDisplay.from_predictions(["cat", "dog"], ["dog", "oak"], hierarchy)
    >>> display.errors[hierarchy.index(["pet", "cat", "oak"])].tolist()
    [0.5, 1.0, nan]
    """

    def __init__(
        self, hierarchy: Hierarchy, *, errors: MatrixLike = None, edits: Sequence[Any] = ()
    ) -> None:
        self.hierarchy = hierarchy
        self.errors = errors
        self.edits = edits

    @classmethod
    def from_estimator(cls, estimator: Any, X: MatrixLike, y: MatrixLike, **options: Any) -> Self:
        """Draw a fitted classifier's errors on its ``hierarchy_``. Options are as in `plot`."""
        model = layer_with(estimator, "hierarchy_")
        y_pred = estimator.predict(X)
        return cls.from_predictions(y, y_pred, model.hierarchy_, classes=model.classes_, **options)

    @classmethod
    def from_predictions(
        cls,
        y_true: MatrixLike,
        y_pred: MatrixLike,
        hierarchy: Hierarchy,
        *,
        classes: MatrixLike = None,
        **options: Any,
    ) -> Self:
        """Colour each node by the share of its rows that are predicted outside it.

        A node's rows are those with a true label at or below it. Nodes with none are grey.

        Parameters
        ----------
        y_true, y_pred : labels, indicator matrices, or lists of tuples of labels
            The true and the predicted classes of each row.
        hierarchy : Hierarchy
            It must have every label.
        classes : array-like, default=None
            The label of each column of indicator matrices.
        **options
            As in `plot`.
        """
        ancestors, pair = hierarchy.ancestors(), encode_pair(y_true, y_pred)
        true, predicted = (mark_nodes(labels, hierarchy, classes) @ ancestors for labels in pair)
        n_rows, n_found = true.sum(axis=0), true.multiply(predicted).sum(axis=0)
        errors = 1 - n_found / np.where(n_rows, n_rows, np.nan)
        return cls(hierarchy, errors=errors).plot(**options)

    @classmethod
    def from_repair(cls, estimator: Any, **options: Any) -> Self:
        """Mark a fitted repair's ``edits_`` on the original hierarchy. Options are as in `plot`.

        The name of a moved node is followed by that of its new parent.
        """
        repair = layer_with(estimator, "edits_")
        return cls(repair.original_hierarchy_, edits=repair.edits_).plot(**options)

    def plot(
        self, ax: Any = None, *, root: Any = None, max_depth: int = 5, names: Names = None
    ) -> Self:
        """Draw the hierarchy, or part of it.

        Parameters
        ----------
        ax : Axes, default=None
            Where to draw. By default, a new figure.
        root : label, default=None
            Draw only what is below this node.
        max_depth : int, default=5
            The most levels to draw.
        names : dict, default=None
            What to write for some labels, in place of the hierarchy's own ``names``.
        """
        check_integer("max_depth", max_depth)
        names = {**self.hierarchy.names, **({} if names is None else names)}
        boxes = lay_out(self.hierarchy, root, max_depth)
        ax = self._use_axes(ax, (9, float(np.clip(1 + 0.25 * boxes.n_leaves, 2.5, 7))))
        from matplotlib.collections import PolyCollection

        self.nodes_ = self.hierarchy.nodes[boxes.nodes]
        gaps = np.where(boxes.is_thin, 0, 0.5)
        self.boxes_ = PolyCollection(
            boxes.corners(), facecolors=_PLAIN, edgecolors="white", linewidths=gaps
        )
        ax.add_collection(self.boxes_)
        ax.set(xlim=(0, boxes.columns.max() + 1), ylim=(boxes.n_leaves, 0))
        ax.set_axis_off()
        if root is not None:
            show_verbatim([ax.set_title(shorten(name_of(root, names), 80), loc="left")])

        captions = {label: [name_of(label, names)] for label in self.nodes_.tolist()}
        if self.errors is not None:
            self._color_errors(boxes)
        if self.edits:
            captions |= self._mark_edits(boxes, names)
        self._write(boxes, captions)
        return self

    def _color_errors(self, boxes: Boxes) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        # Light enough throughout for black text.
        colors = LinearSegmentedColormap.from_list("errors", ["#74add1", "#ffffbf", "#f0603d"])
        errors = np.ma.masked_invalid(np.asarray(self.errors)[boxes.nodes])
        self.boxes_.set(array=errors, cmap=colors.with_extremes(bad=_PLAIN), clim=(0, 1))
        label = "Share of a node's rows predicted outside it"
        self.figure_.colorbar(self.boxes_, ax=self.ax_, label=label, aspect=40, pad=0.01)

    def _mark_edits(self, boxes: Boxes, names: Names) -> dict[Any, list[str]]:
        """Colour each node by its last edit, and return the captions of those that moved."""
        from matplotlib.collections import PolyCollection

        kinds, captions = {}, {}
        for operation, node, _, parent in self.edits:
            kinds[node] = {"flatten": "Flattened", "delete": "Deleted"}.get(operation, "Moved")
            if kinds[node] == "Moved":
                target = "the top" if parent is None else name_of(parent, names)
                captions[node] = [name_of(node, names), f"→ {target}"]
        marks = []
        for kind, color in _EDIT_COLORS.items():
            if any(chosen := [kinds.get(label) == kind for label in self.nodes_.tolist()]):
                # Their outlines keep the thinnest boxes visible.
                edges = np.where(boxes.is_thin[chosen], color, "white").tolist()
                mark = PolyCollection(
                    boxes.corners()[chosen], fc=color, ec=edges, lw=0.5, label=kind
                )
                marks.append(self.ax_.add_collection(mark))
        if marks:
            place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
            add_legend(self.ax_, marks, ncols=len(marks), frameon=False, **place)
        return captions

    def _write(self, boxes: Boxes, captions: Mapping[Any, list[str]]) -> None:
        ax = self.ax_
        if engine := ax.get_figure(root=True).get_layout_engine():
            engine.execute(ax.get_figure(root=True))
        width, height = ax.bbox.size * 72 / ax.figure.dpi
        letters = int(width / (boxes.columns.max() + 1) / _LETTER_WIDTH)
        n_lines = boxes.heights * height / boxes.n_leaves / _LINE_HEIGHT
        texts = []
        for box in np.flatnonzero(n_lines >= 1):
            parts = captions[self.nodes_[box]]
            if len(parts) <= n_lines[box]:
                caption = "\n".join(shorten(part, letters) for part in parts)
            else:
                caption = " ".join(shorten(part, letters // len(parts)) for part in parts)
            x, y = boxes.columns[box] + 0.02, boxes.tops[box] + boxes.heights[box] / 2
            texts.append(ax.text(x, y, caption, va="center", fontsize=_FONT_SIZE, clip_on=True))
        show_verbatim(texts)

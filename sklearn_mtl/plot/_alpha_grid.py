"""Validation scores over ``alpha`` and ``alpha_star``."""

from typing import Any, Self

import numpy as np

from .._base import layer_with
from .._runtime import Array, MatrixLike
from ._drawing import Display, show_verbatim

#: With more values than this along a side, there is no room for numbers in the cells.
_LONGEST_NUMBERED_SIDE = 10


class AlphaGridDisplay(Display):
    """A heat map of the validation score, with the best cell outlined.

    Parameters
    ----------
    scores : array-like of shape (n_alphas, n_alpha_stars)
        NaN where a pair was not tried, or failed.
    alphas, alpha_stars : array-like
        The values along the two sides.
    score_name : str, default="score"
        What the scores are.

    Attributes
    ----------
    image_ : AxesImage
        The heat map.
    ax_, figure_
        Where it was drawn.

    Examples
    --------
    >>> from sklearn_mtl.plot import AlphaGridDisplay
    >>> display = AlphaGridDisplay([[0.5, 0.7], [0.4, 0.6]], [0.1, 1], [0, 0.1]).plot()
    """

    def __init__(
        self,
        scores: MatrixLike,
        alphas: MatrixLike,
        alpha_stars: MatrixLike,
        score_name: str = "score",
    ) -> None:
        self.scores = scores
        self.alphas = alphas
        self.alpha_stars = alpha_stars
        self.score_name = score_name

    @classmethod
    def from_estimator(cls, estimator: Any, *, score_name: str = "score", ax: Any = None) -> Self:
        """Draw the mean score over the folds of a fitted search.

        Parameters
        ----------
        estimator : fitted search
            `~sklearn_mtl.TLNeighborhoodClassifierCV`, `~sklearn_mtl.MTLNeighborhoodClassifierCV`,
            or a ``GridSearchCV`` over both parameters; or a pipeline that ends in one. If the grid
            has other parameters too, a cell shows the best score over them.
        score_name : str, default="score"
            Which scorer to draw, if the search had several.
        ax : Axes, default=None
            Where to draw. By default, a new figure.
        """
        search = layer_with(estimator, "cv_results_", "alpha_stars")
        if hasattr(search, "cv_results_"):
            alphas, alpha_stars, means = _candidates(search.cv_results_, score_name)
        else:
            alphas, alpha_stars = np.meshgrid(search.alphas_, search.alpha_stars_, indexing="ij")
            means = search.scores_.mean(axis=0)
        alphas, rows = np.unique(alphas, return_inverse=True)
        alpha_stars, columns = np.unique(alpha_stars, return_inverse=True)
        scores = np.full((len(alphas), len(alpha_stars)), np.nan)
        np.fmax.at(scores, (rows, columns), means)
        return cls(scores, alphas, alpha_stars, score_name).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the heat map, on ``ax`` or in a new figure."""
        ax = self._use_axes(ax, (6, 4))
        scores = np.ma.masked_invalid(self.scores)
        self.image_ = ax.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
        bar = ax.figure.colorbar(self.image_, ax=ax, label=f"Mean validation {self.score_name}")
        show_verbatim([bar.ax.yaxis.label])
        for axis, values in (ax.yaxis, self.alphas), (ax.xaxis, self.alpha_stars):
            places = range(0, len(values), -(-len(values) // _LONGEST_NUMBERED_SIDE))
            axis.set_ticks(places, [f"{values[i]:.3g}" for i in places], fontsize="small")
        ax.set(xlabel="alpha_star", ylabel="alpha")
        if max(scores.shape) <= _LONGEST_NUMBERED_SIDE:
            for (row, column), score in np.ma.ndenumerate(scores):
                color = "black" if self.image_.norm(score) > 0.5 else "white"
                style = {"ha": "center", "va": "center", "fontsize": "small", "color": color}
                ax.text(column, row, f"{score:.3f}", **style)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        ax.bar(column, 1, 1, row - 0.5, fill=False, edgecolor="red", linewidth=2, clip_on=False)
        return self


def _candidates(results: dict[str, Any], score_name: str) -> tuple[Array, ...]:
    """Return alpha, alpha_star and the mean score of the candidates that set both."""
    scorers = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
    if score_name not in scorers:
        raise ValueError(f"score_name must be one of {scorers}; got {score_name!r}.")
    stars = [key for key in results if key.endswith(("param_alpha_star", "__alpha_star"))]
    if len(stars) == 1 and (key := stars[0].removesuffix("_star")) in results:
        alphas, alpha_stars = results[key], results[stars[0]]
        both = ~(np.ma.getmaskarray(alphas) | np.ma.getmaskarray(alpha_stars))
        if both.any():
            columns = alphas, alpha_stars, results[f"mean_test_{score_name}"]
            return tuple(np.asarray(column[both], float) for column in columns)
    raise ValueError("The search must set both alpha and alpha_star, of one estimator.")

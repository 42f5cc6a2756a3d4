"""Single-task learning with a cross-validated penalty."""

from ._base import SearchingClassifier


class STLClassifierCV(SearchingClassifier):
    """`STLClassifier` that chooses ``alpha`` by cross-validation.

    The search is rougher than the final fit: it multiplies ``tol`` by up to 100, to at most 0.1.
    The final model is exactly the plain estimator's.

    Parameters
    ----------
    alphas : array-like or "auto", default="auto"
        The values of ``alpha`` to try. Of equally good ones, the first wins. "auto" is 0.001, 0.01,
        0.1, 1 and 10, weakened for long documents as `STLClassifier`'s logistic penalty is.
    cv : int, splitter or iterable of (train, test) rows, default=None
        A number of folds of `~sklearn_mtl.model_selection.RareClassKFold`; None means 3.
    scoring : str or callable, default=None
        A scorer's name, or ``scorer(estimator, X, y)``; None means accuracy. It also gets the
        held-out rows' ``sample_weight``, if `fit` had any. `score` is always accuracy.
    loss, tol, max_iter, prune, fit_intercept, intercept_scaling, class_weight
        As in `STLClassifier`.
    n_jobs, device, random_state, verbose
        As in `STLClassifier`.

    Attributes
    ----------
    alphas_ : ndarray of shape (n_alphas,)
        The values that were tried.
    alpha_ : float
        The value with the best mean score.
    scores_ : ndarray of shape (n_folds, n_alphas)
        The score of each candidate on each fold's held-out rows.
    best_score_ : float
        The mean score of the chosen candidate.
    classes_, coef_, intercept_, n_iter_, dual_gap_, n_features_in_, feature_names_in_
        Of the final fit on all rows, as in `STLClassifier`.

    Examples
    --------
    >>> from sklearn_mtl import STLClassifierCV
    >>> X, y = 6 * [[1, 0]] + 3 * [[1, 1]], 6 * ["cat"] + 3 * ["dog"]
    >>> model = STLClassifierCV(alphas=[100, 0.1]).fit(X, y)
    >>> model.alpha_
    0.1
    >>> model.scores_.mean(axis=0).round(2).tolist()
    [0.67, 1.0]
    """

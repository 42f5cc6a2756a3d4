"""Single-task learning: each class on its own."""

from typing import Any

from .._base import CoefMixin
from .._runtime import Seed


class STLClassifier(CoefMixin):
    """One-vs-rest linear classifier for thousands of classes.

    With ``y_i`` +1 for a class's own rows and -1 for the rest, its weights minimise::

        sum_i weight_i * loss(y_i * w.x_i) + alpha / 2 * |w|^2

    This is liblinear's model with ``C = 1 / alpha``, as in `~sklearn.svm.LinearSVC`.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        Strength of the penalty. "auto" suits rows of unit length, such as TF-IDF. For the logistic
        loss it falls from 0.01, for dense rows and phrases of 10 terms, to 1e-6 for documents of
        100. For the other losses it is 1.
    loss : {"log_loss", "hinge", "squared_hinge", "squared_error"}, default="log_loss"
        Of the margin m: ``log(1 + exp(-m))``, ``max(0, 1 - m)``, its square, or ``(1 - m)^2``.
    tol : float, default=1e-3
        The relative duality gap at which to stop. Each class's objective is then within this
        fraction of its minimum, before pruning, and closer where the features barely move the
        scores.
    max_iter : int, default=1000
        The most iterations for each class. One iteration is a few passes over the data, or one
        Newton step.
    prune : float, default=0.01
        Drop the weights that add no more than this to the score of any training row. In a class
        where no weight adds as much as 1, it is a fraction of the most that one adds. 0 keeps
        every weight.
    fit_intercept : bool, default=True
        Add a constant feature. Its weight is penalised like the others.
    intercept_scaling : float, default=1.0
        The value of that feature. Larger values penalise the intercept less.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each row by that of its own class, or by the mean over its
        classes. "balanced" gives all classes the same total weight.
    warm_start : bool, default=False
        Start each class from its weights in the previous fit. Classes are matched by label.
    n_jobs : int, default=None
        Number of threads, as in joblib. It does not change the result.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train and predict. "cuda" needs CuPy and an NVIDIA GPU, and takes the jobs that
        gain from one.
    random_state : int or RandomState, default=None
        Seeds the order in which rows are visited.
    verbose : int, default=0
        With 1, print progress about ten times; with 2, after every block of classes.

    Attributes
    ----------
    alpha_, intercept_scaling_ : float
        The values that were used. The second is 0 without an intercept.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, or the column numbers of an indicator matrix.
    coef_ : {ndarray, CSC array} of shape (n_classes, n_features)
        float32 weights; sparse if under half of them are kept. With two classes and one label a
        row, there is one row of weights, for ``classes_[1]``.
    intercept_ : ndarray of shape (n_classes,)
        Scores are ``X @ coef_.T + intercept_``.
    n_iter_ : int
        The most iterations that any class took.
    dual_gap_ : float
        The largest duality gap of any class, on the scale of ``tol``.
    n_features_in_ : int
        Number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Names of the features, if ``X`` had string column names.

    Examples
    --------
    >>> from sklearn_mtl import STLClassifier
    >>> X = [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]
    >>> model = STLClassifier().fit(X, ["cat", "cat", "dog", "fish"])
    >>> model.predict([[0, 0, 2]]).tolist()
    ['fish']
    """

    def __init__(
        self,
        *,
        alpha: float | str = "auto",
        loss: str = "log_loss",
        tol: float = 1e-3,
        max_iter: int = 1000,
        prune: float = 0.01,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1.0,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self._keep_options(locals())

"""Generated text classification problems."""

import numpy as np
import scipy.sparse as sp
from sklearn import get_config
from sklearn.utils import Bunch, check_random_state

from .._parameters import check_integer, check_real
from .._typing import Array, Seed, Sparse

_TOPIC_SIZE = 100  # Words in a topic.
_CLASSES_PER_FIELD = 8
# Where a document's words come from: the language, its class's field, its class's topic.
_SOURCE_SHARES = (0.72, 0.14, 0.14)


def make_transfer_corpora(
    n_samples: int = 1000,
    *,
    n_classes: int = 200,
    n_test_samples: int = 2000,
    n_external_samples: int = 10_000,
    n_external_classes: int = 300,
    n_features: int = 20_000,
    document_length: int = 40,
    relatedness: float = 0.7,
    random_state: Seed = None,
) -> Bunch:
    """Generate a target corpus with many rare classes, and a related external corpus.

    Word frequencies and class sizes follow Zipf's law. A document mixes the words of the
    language, of a field that its class shares with others, and of its class's own topic. Each
    external class takes the field and part of the topic of one target class. A target class may
    have several such relatives, or none.

    Parameters
    ----------
    n_samples : int, default=1000
        Training documents of the target corpus. Every class has at least one.
    n_classes : int, default=200
        Target classes.
    n_test_samples : int, default=2000
        Test documents of the target corpus.
    n_external_samples : int, default=10_000
        External documents. Every external class has at least one.
    n_external_classes : int, default=300
        External classes.
    n_features : int, default=20_000
        Size of the vocabulary.
    document_length : int, default=40
        Typical number of words in a document.
    relatedness : float, default=0.7
        Share of an external class's words that it takes from its target class, from 0 to 1.
    random_state : int, RandomState instance or None, default=None
        Pass an integer to get the same corpora every time.

    Returns
    -------
    corpora : Bunch
        ``X_train``, ``X_test`` and ``X_external`` are CSR matrices of word counts, and
        ``y_train``, ``y_test`` and ``y_external`` their integer labels. External class ``j``
        derives from target class ``related_class[j]``.

    Examples
    --------
    >>> from sklearn_mtl.datasets import make_transfer_corpora
    >>> corpora = make_transfer_corpora(random_state=0)
    >>> corpora.X_train.shape, corpora.X_external.shape
    ((1000, 20000), (10000, 20000))
    """
    check_integer("n_classes", n_classes)
    check_integer("n_external_classes", n_external_classes)
    check_integer("n_samples", n_samples, low=n_classes)
    check_integer("n_external_samples", n_external_samples, low=n_external_classes)
    check_integer("n_test_samples", n_test_samples, low=0)
    check_integer("n_features", n_features)
    check_integer("document_length", document_length)
    check_real("relatedness", relatedness, allow_zero=True)
    if relatedness > 1:
        raise ValueError(f"relatedness must be at most 1; got {relatedness!r}.")
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))

    def new_topics(n_topics: int) -> Array:
        # A flatter law than the language's: topical words are seldom the commonest.
        return _zipf(rng, n_features, (n_topics, _TOPIC_SIZE), exponent=0.5)

    def new_classes(n: int) -> Array:
        """Return the words of each class's field and topic, in shape (n, 2, topic size)."""
        fields = new_topics(n // _CLASSES_PER_FIELD + 1)
        return np.stack([rng.choice(fields, n), new_topics(n)], axis=1)

    def documents(classes: Array, y: Array) -> Sparse:
        lengths = np.ceil(document_length * rng.lognormal(-0.125, 0.5, len(y))).astype(np.intp)
        rows = np.repeat(np.arange(len(y)), lengths)
        words = _zipf(rng, n_features, len(rows))
        sources = rng.choice(3, len(rows), p=_SOURCE_SHARES)
        topical = np.flatnonzero(sources)
        ranks = _zipf(rng, _TOPIC_SIZE, len(topical), exponent=0.7)
        words[topical] = classes[y[rows[topical]], sources[topical] - 1, ranks]
        # liblinear takes 32-bit indices only.
        index = sp.get_index_dtype(maxval=max(n_features, len(rows)))
        container = sp.csr_array if get_config()["sparse_interface"] == "sparray" else sp.csr_matrix
        entries = np.ones(len(rows)), (rows.astype(index), words.astype(index))
        return container(entries, shape=(len(y), n_features))

    def labels(n: int, size: int) -> Array:
        return rng.permutation(np.r_[np.arange(n), _zipf(rng, n, size - n, exponent=0.7)])

    target = new_classes(n_classes)
    related_class = rng.integers(n_classes, size=n_external_classes)
    unrelated = new_classes(n_external_classes)
    external = np.where(rng.random(unrelated.shape) < relatedness, target[related_class], unrelated)

    y_train = labels(n_classes, n_samples)
    y_external = labels(n_external_classes, n_external_samples)
    X_train, X_external = documents(target, y_train), documents(external, y_external)
    y_test = rng.choice(y_train, n_test_samples)
    return Bunch(
        X_train=X_train,
        y_train=y_train,
        X_test=documents(target, y_test),
        y_test=y_test,
        X_external=X_external,
        y_external=y_external,
        related_class=related_class,
    )


def _zipf(
    rng: np.random.Generator, n: int, size: int | tuple[int, int], exponent: float = 1.0
) -> Array:
    """Draw ranks below ``n`` with probability close to ``(rank + 1) ** -exponent``."""
    # Inverting the continuous law needs no table as long as the vocabulary.
    uniform, power = rng.random(size), 1 - exponent
    ranks = (1 + uniform * ((n + 1) ** power - 1)) ** (1 / power) if power else (n + 1.0) ** uniform
    return np.minimum(ranks.astype(np.intp), n) - 1

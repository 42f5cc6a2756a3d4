"""Generated text classification problems."""

import numpy as np
import scipy.sparse as sp
from sklearn.utils import Bunch, check_random_state

from .._data import Hierarchy
from .._runtime import Array, Seed, Sparse, check_integer, check_share, index_dtype, output_csr

_TOPIC_SIZE = 100  # Words in a topic.
_CLASSES_PER_FIELD = 8
# Where a document's words come from: the language, its class's field, its class's topic.
_SOURCE_SHARES = (0.72, 0.14, 0.14)
_WORDS_AT_ONCE = 2**20  # Bounds the working memory.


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
    check_share("relatedness", relatedness, allow_zero=True)
    rng = _generator(random_state)

    def new_classes(n: int) -> Array:
        """Return the words of each class's field and topic, in shape (n, 2, topic size)."""
        fields = _topics(rng, n // _CLASSES_PER_FIELD + 1, n_features)
        return np.stack([rng.choice(fields, n), _topics(rng, n, n_features)], axis=1)

    def documents(classes: Array, y: Array) -> Sparse:
        return _documents(rng, classes, y, _SOURCE_SHARES, document_length, n_features)

    target = new_classes(n_classes)
    related_class = rng.integers(n_classes, size=n_external_classes)
    unrelated = new_classes(n_external_classes)
    external = np.where(rng.random(unrelated.shape) < relatedness, target[related_class], unrelated)

    y_train = _labels(rng, n_classes, n_samples)
    y_external = _labels(rng, n_external_classes, n_external_samples)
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


def make_hierarchical_corpus(
    n_samples: int = 2000,
    *,
    n_classes: int = 100,
    n_test_samples: int = 1000,
    depth: int = 3,
    n_features: int = 20_000,
    document_length: int = 40,
    topicality: float = 0.3,
    random_state: Seed = None,
) -> Bunch:
    """Generate a corpus whose classes are the leaves of a tree.

    Word frequencies, class sizes and the nodes' numbers of children follow Zipf's law. Every node
    below the root has a topic, and a document mixes the words of the language with those of the
    topics on the path to its class. Classes that are close in the tree are therefore alike.

    Parameters
    ----------
    n_samples : int, default=2000
        Training documents. Every class has at least one.
    n_classes : int, default=100
        Leaves of the tree.
    n_test_samples : int, default=1000
        Test documents.
    depth : int, default=3
        Edges from the root to every leaf. The levels grow geometrically.
    n_features : int, default=20_000
        Size of the vocabulary.
    document_length : int, default=40
        Typical number of words in a document, repeats included.
    topicality : float, default=0.3
        Share of the words that come from topics, from 0 to 1. More makes the problem easier.
    random_state : int, RandomState instance or None, default=None
        Pass an integer to get the same corpus every time.

    Returns
    -------
    corpus : Bunch
        ``X_train`` and ``X_test`` are CSR matrices of word counts, ``y_train`` and ``y_test``
        their labels, and ``hierarchy`` a `sklearn_mtl.Hierarchy`. The leaves are labelled from 0
        to ``n_classes - 1``, and the other nodes follow level by level, up to the root.

    Examples
    --------
    >>> from sklearn_mtl.datasets import make_hierarchical_corpus
    >>> corpus = make_hierarchical_corpus(random_state=0)
    >>> corpus.X_train.shape, corpus.hierarchy.n_nodes
    ((2000, 20000), 128)
    """
    check_integer("n_classes", n_classes)
    check_integer("n_samples", n_samples, low=n_classes)
    check_integer("n_test_samples", n_test_samples, low=0)
    check_integer("depth", depth)
    check_integer("n_features", n_features)
    check_integer("document_length", document_length)
    check_share("topicality", topicality, allow_zero=True)
    rng = _generator(random_state)

    sizes = np.geomspace(n_classes, 1, depth + 1).round().astype(np.intp)
    firsts = np.cumsum(sizes)
    levels = zip(firsts, sizes[1:], sizes.tolist(), strict=False)
    parents = np.concatenate([first + _labels(rng, n, size) for first, n, size in levels])
    paths = [np.arange(n_classes)]
    while len(paths) < depth:
        paths.append(parents[paths[-1]])
    classes = _topics(rng, len(parents), n_features)[np.column_stack(paths)]

    shares = (1 - topicality, *[topicality / depth] * depth)
    y_train = _labels(rng, n_classes, n_samples)
    X_train = _documents(rng, classes, y_train, shares, document_length, n_features)
    y_test = rng.choice(y_train, n_test_samples)
    return Bunch(
        X_train=X_train,
        y_train=y_train,
        X_test=_documents(rng, classes, y_test, shares, document_length, n_features),
        y_test=y_test,
        hierarchy=Hierarchy.from_edges(np.column_stack([parents, np.arange(len(parents))])),
    )


def _generator(random_state: Seed) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def _topics(rng: np.random.Generator, n_topics: int, n_features: int) -> Array:
    # A flatter law than the language's: topical words are seldom the commonest.
    return _zipf(rng, n_features, (n_topics, _TOPIC_SIZE), exponent=0.5)


def _labels(rng: np.random.Generator, n: int, size: int) -> Array:
    """Draw ``size`` labels below ``n``, each at least once."""
    return rng.permutation(np.r_[np.arange(n), _zipf(rng, n, size - n, exponent=0.7)])


def _documents(
    rng: np.random.Generator,
    classes: Array,
    y: Array,
    shares: tuple[float, ...],
    length: int,
    n_features: int,
) -> Sparse:
    """Count words drawn, by ``shares``, from the language and from each topic of the class."""

    def count_words(y: Array) -> Sparse:
        lengths = np.ceil(length * rng.lognormal(-0.125, 0.5, len(y))).astype(np.intp)
        rows = np.repeat(np.arange(len(y)), lengths)
        words = _zipf(rng, n_features, len(rows))
        sources = rng.choice(len(shares), len(rows), p=shares)
        topical = np.flatnonzero(sources)
        ranks = _zipf(rng, _TOPIC_SIZE, len(topical), exponent=0.7)
        words[topical] = classes[y[rows[topical]], sources[topical] - 1, ranks]
        index = index_dtype(n_features, len(rows))
        places: tuple[Array, Array] = rows.astype(index), words.astype(index)
        return sp.csr_array((np.ones(len(rows)), places), shape=(len(y), n_features))

    parts = np.array_split(y, len(y) * length // _WORDS_AT_ONCE + 1)
    X = sp.vstack([count_words(part) for part in parts], "csr")
    return output_csr(X.data, X.indices, X.indptr, n_features)


def _zipf(
    rng: np.random.Generator, n: int, size: int | tuple[int, int], exponent: float = 1.0
) -> Array:
    """Draw ranks below ``n`` with probability close to ``(rank + 1) ** -exponent``."""
    # Inverting the continuous law needs no table as long as the vocabulary.
    uniform, power = rng.random(size), 1 - exponent
    ranks = (1 + uniform * ((n + 1) ** power - 1)) ** (1 / power) if power else (n + 1.0) ** uniform
    return np.minimum(ranks.astype(np.intp), n) - 1

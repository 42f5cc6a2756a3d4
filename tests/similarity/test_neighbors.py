import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_mtl import TanimotoNeighbors
from sklearn_mtl._similarity._neighbors import _search
from sklearn_mtl.datasets import make_transfer_corpora


@pytest.fixture(params=["dense", "scan", "look_up"])
def container(request, monkeypatch):
    """Convert matrices so that the search takes each of its three ways."""
    monkeypatch.setattr(_search, "_meets_little", lambda *_: request.param == "look_up")
    monkeypatch.setattr(_search, "_MIN_DENSITY", 0)
    return np.asarray if request.param == "dense" else sp.csr_array


def tanimoto(A, B):
    dots = A @ B.T
    union = (A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - dots
    return np.divide(dots, union, out=np.zeros_like(dots), where=union > 0)


def assert_nearest(found, similarities):
    distances, indices = found
    expected = np.argsort(-similarities, axis=1, kind="stable")[:, : indices.shape[1]]
    assert_array_equal(indices, expected)
    assert_allclose(distances, 1 - np.take_along_axis(similarities, expected, 1), atol=1e-12)


@pytest.fixture(scope="module")
def counts():
    corpora = make_transfer_corpora(
        300, n_external_samples=700, n_features=2000, document_length=15, random_state=0
    )
    return corpora.X_train.toarray(), corpora.X_external.toarray()


@parametrize_with_checks([TanimotoNeighbors(), TanimotoNeighbors(2, binary=True)])
def test_estimator_checks(estimator, check):
    check(estimator)


@given(st.data(), st.booleans())
def test_small_integer_matrices_match_brute_force(data, binary):
    n_queries, n_rows, width = (data.draw(st.integers(1, high)) for high in (80, 30, 12))
    values = st.sampled_from([0.0, 0.0, 0.0, 1.0, 2.0, -1.0])
    Q, X = (data.draw(arrays(float, (n, width), elements=values)) for n in (n_queries, n_rows))
    k = data.draw(st.integers(1, n_rows))
    expected = tanimoto(1.0 * (Q != 0), 1.0 * (X != 0)) if binary else tanimoto(Q, X)
    for fitted in (X, sp.csr_array(X)):
        search = TanimotoNeighbors(k, binary=binary).fit(fitted)
        for queries in (Q, sp.csr_array(Q)):
            assert_nearest(search.kneighbors(queries), expected)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("first_word", [0, 200])
def test_blocks_of_documents_match_brute_force(counts, container, n_jobs, first_word, monkeypatch):
    monkeypatch.setattr(_search, "_BLOCK_SIZE", 256)
    monkeypatch.setattr(_search, "_TILE_SIZE", 1)
    monkeypatch.setattr(_search, "_MIN_SHARED_WORK", 0)
    Q, X = (matrix[:, first_word:] for matrix in counts)
    search = TanimotoNeighbors(7, n_jobs=n_jobs).fit(container(X))
    assert_nearest(search.kneighbors(container(Q)), tanimoto(Q, X))
    assert_nearest(search.kneighbors(), tanimoto(X, X) - 9 * np.eye(len(X)))
    assert_nearest(search.kneighbors(container(Q), len(X)), tanimoto(Q, X))


def test_equal_real_valued_rows_tie_by_index(container):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(43, 301))
    search = TanimotoNeighbors(6).fit(container(np.tile(rows, (9, 1))))
    queries = rng.normal(size=(37, 301))
    nearest = tanimoto(queries, rows).argmax(axis=1)
    assert_array_equal(search.kneighbors(queries)[1], nearest[:, None] + 43 * np.arange(6))


def test_dense_rows_closer_than_single_precision():
    X = 1 + 1e-4 * np.random.default_rng(0).normal(size=(400, 20))
    assert_nearest(TanimotoNeighbors().fit(X).kneighbors(X[:50]), tanimoto(X[:50], X))


def test_workers_do_not_change_the_result(counts, container, backend, monkeypatch):
    monkeypatch.setattr(_search, "_MIN_SHARED_WORK", 0)
    X = container(np.sqrt(counts[1]))
    expected = TanimotoNeighbors().fit(X).kneighbors()
    assert_array_equal(TanimotoNeighbors(n_jobs=2).fit(X).kneighbors(), expected)


def test_more_workers_than_rows(container, monkeypatch):
    monkeypatch.setattr(_search, "_MIN_SHARED_WORK", 0)
    X = np.tri(3)
    search = TanimotoNeighbors(3, n_jobs=5).fit(container(X))
    assert_nearest(search.kneighbors(X), tanimoto(X, X))


def test_binary_form_is_jaccard_and_ignores_stored_zeros(counts):
    Q, X = (sp.csr_array(matrix) for matrix in counts)
    X.data[::3] = 0
    distances, _ = TanimotoNeighbors(binary=True).fit(X).kneighbors(Q[:40])
    expected = cdist(Q[:40].toarray() != 0, X.toarray() != 0, "jaccard")
    assert_allclose(distances, np.sort(expected)[:, :5])


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f4", 1), ("f4", 2.0**100), ("f4", 2.0**-100), ("f8", 2.0**400), ("f8", 2.0**-400)],
)
def test_scale_and_precision_do_not_matter(counts, container, dtype, scale):
    Q, X = (container((matrix * scale).astype(dtype)) for matrix in counts)
    assert_nearest(TanimotoNeighbors().fit(X).kneighbors(Q), tanimoto(*counts))


@pytest.mark.parametrize("value", [1e200, 1e-200])
def test_values_that_cannot_be_squared_are_refused(value):
    with pytest.raises(ValueError, match="to square"):
        TanimotoNeighbors().fit([[value, 0], [value, value]])


def test_memory_does_not_follow_the_width(counts):
    def widen(X):
        X = sp.csr_array(X)
        return sp.csr_array((X.data, X.indices.astype(int) << 29, X.indptr), (X.shape[0], 2**40))

    Q, X = map(widen, counts)
    search = TanimotoNeighbors()
    assert_nearest(search.fit(X).kneighbors(Q), tanimoto(*counts))
    tracemalloc.start()
    search.fit(X).kneighbors(Q)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert_nearest(search.kneighbors(Q[:3]), tanimoto(*counts)[:3])
    assert_array_equal(Q.data, widen(counts[0]).data)
    assert_array_equal(search.fit(sp.csr_array((5, 2**40))).kneighbors(Q)[0], 1)


def test_unsorted_duplicate_read_only_indices():
    X = sp.csr_array(([1.0, 2, 3, 4, 5], [2, 0, 2, 1, 0], [0, 3, 3, 5]), shape=(3, 3))
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    dense = X.toarray()
    assert_nearest(TanimotoNeighbors(3).fit(X).kneighbors(X), tanimoto(dense, dense))


def test_graphs(counts):
    Q, X = counts
    search = pickle.loads(pickle.dumps(TanimotoNeighbors(3).fit(sp.csr_array(X))))
    distances, indices = search.kneighbors(Q, 4)
    graph = search.transform(Q)
    assert isinstance(graph, sp.csr_matrix)
    assert graph.shape == (len(Q), len(search.get_feature_names_out())) == (len(Q), len(X))
    assert_array_equal(graph.data, distances.ravel())
    assert_array_equal(graph.indices, indices.ravel())
    with config_context(sparse_interface="sparray"):
        graph = search.set_params(mode="connectivity").transform(Q)
    assert isinstance(graph, sp.csr_array)
    assert_array_equal(graph.indices, search.kneighbors(Q, return_distance=False).ravel())
    assert_array_equal(graph.data, 1)
    assert not search.kneighbors_graph().diagonal().any()


@pytest.mark.parametrize("radius", [0, 0.75, 1])
def test_radius(counts, container, radius):
    Q, X = counts[1][-40:], counts[1]
    search = TanimotoNeighbors(radius=radius).fit(container(X))
    for queries, expected in [
        (Q, 1 - tanimoto(Q, X)),
        (None, 1 - tanimoto(X, X) + 9 * np.eye(700)),
    ]:
        distances, indices = search.radius_neighbors(queries)
        for row, found, its_distances in zip(expected, indices, distances, strict=True):
            assert_array_equal(found, np.argsort(row, kind="stable")[: np.sum(row <= radius)])
            assert_allclose(its_distances, row[found])
        assert_array_equal(search.radius_neighbors_graph(queries).toarray(), expected <= radius)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_radius_zero_finds_real_valued_copies(counts, container, dtype):
    X = container(np.sqrt(counts[0] / 7, dtype=dtype))
    assert TanimotoNeighbors().fit(X).radius_neighbors_graph(X, 0).diagonal().all()


def test_feeds_a_precomputed_classifier(counts):
    Q, X = counts
    y = np.arange(len(X)) % 7
    model = make_pipeline(TanimotoNeighbors(1), KNeighborsClassifier(1, metric="precomputed"))
    assert_array_equal(model.fit(X, y).predict(Q), y[tanimoto(Q, X).argmax(axis=1)])


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 1.5},
        {"radius": -1},
        {"binary": "yes"},
        {"mode": "similarity"},
        {"n_jobs": 0},
        {"device": "tpu"},
        {"verbose": -1},
    ],
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        TanimotoNeighbors(**params).fit(np.eye(3))


def test_bad_queries():
    search = TanimotoNeighbors(3).fit(np.eye(3))
    with pytest.raises(ValueError, match="not its own neighbour"):
        search.kneighbors()
    with pytest.raises(ValueError, match="n_neighbors = 4 among n_samples_fit = 3"):
        search.kneighbors(np.eye(3), 4)
    with pytest.raises(ValueError, match="4 features"):
        search.kneighbors(np.eye(4))
    with pytest.raises(ValueError, match="raw text"):
        search.kneighbors(["a text"])
    broken = sp.csr_array(np.eye(3))
    broken.indices[0] = 99
    with pytest.raises(ValueError, match="malformed"):
        search.kneighbors(broken)


def test_a_search_does_not_enlarge_the_pickle():
    X = sp.random_array((200, 500), density=0.05, format="csr", rng=0)
    model = TanimotoNeighbors().fit(X)
    before = len(pickle.dumps(model))
    model.kneighbors(X[:1])
    assert len(pickle.dumps(model)) == before

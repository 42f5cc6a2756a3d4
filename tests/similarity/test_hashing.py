import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_mtl import (
    BBitMinwiseHasher,
    Corpus,
    LocalitySensitiveHasher,
    MTLNeighborhoodClassifier,
    OnePermutationHasher,
    TransferPipeline,
)
from sklearn_mtl.model_selection import RareClassKFold

WIDE = 2**40
SET_HASHERS = [
    BBitMinwiseHasher(random_state=0),
    OnePermutationHasher(random_state=0),
    OnePermutationHasher(densify=True, random_state=0),
]
HASHERS = [*SET_HASHERS, LocalitySensitiveHasher(300, n_repeats=2, random_state=0)]


@pytest.fixture(params=HASHERS, ids=repr)
def hasher(request):
    return clone(request.param)


def from_sets(sets, width=WIDE):
    indices = np.concatenate([np.fromiter(row, np.int64) for row in sets])
    indptr = np.cumsum([0, *map(len, sets)])
    return sp.csr_array((np.ones(len(indices)), indices, indptr), shape=(len(sets), width))


def random_rows(n_rows=40, width=1000):
    return sp.random_array((n_rows, width), density=0.05, format="csr", rng=0)


def assert_same(A, B):
    assert A.shape == B.shape
    assert (A != B).nnz == 0


def mix(h):
    h = (h ^ h >> 16) * 0x85EBCA6B % 2**32
    h = (h ^ h >> 13) * 0xC2B2AE35 % 2**32
    return h ^ h >> 16


def keyed_hash(key, i):
    high, low = divmod((key ^ i) % 2**64, 2**32)
    return mix((mix(low) + high) % 2**32) | 1


def plain_signature(row, key, b, k, *, bins, permutations):
    tokens = [keyed_hash(key, column) for column in row]
    codes = []
    for j in range(k):
        values = [x - 1 for x in tokens if x * k >> 32 == j] if bins else []
        if permutations and not values:
            values = [keyed_hash(~key, j) * x % 2**32 for x in tokens]
        codes.append(mix(min(values)) >> 32 - b if values else -1)
    return codes


@parametrize_with_checks(
    [BBitMinwiseHasher(2, 20), OnePermutationHasher(2, 20), LocalitySensitiveHasher()]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("bins", "permutations"), [(False, True), (True, False), (True, True)])
@given(
    sets=st.lists(st.sets(st.integers(0, WIDE - 1), max_size=20), min_size=1, max_size=4),
    b=st.integers(1, 16),
    k=st.sampled_from([1, 5, 11, 32, 64, 70]),
    seed=st.integers(0, 2**32 - 1),
)
def test_follows_the_definition(bins, permutations, sets, b, k, seed):
    hasher = OnePermutationHasher(b, k, densify=permutations) if bins else BBitMinwiseHasher(b, k)
    X = from_sets(sets)
    hashed = hasher.set_params(normalize=False, random_state=seed).fit_transform(X)
    key = int(hasher.key_)
    codes = [plain_signature(row, key, b, k, bins=bins, permutations=permutations) for row in sets]
    assert hasher.signatures(X).tolist() == codes
    columns = [[j * 2**b + v for j, v in enumerate(row) if v >= 0] for row in codes]
    assert_same(hashed, from_sets(columns, k * 2**b))
    assert hashed.has_canonical_format


PAIRS = {
    "disjoint singletons": ([7], [8]),
    "tiny": ([1, 2], [2, 3]),
    "consecutive": (range(300), range(100, 400)),
    "huge": (range(60_000), range(20_000, 70_000)),
    "small inside large": (range(104), range(20_777)),
    "high bits only": (range(0, 2**39, 2**32), range(2**38, WIDE, 2**32)),
}


@pytest.mark.parametrize("b", [1, 2, 3, 4, 8])
@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
@pytest.mark.parametrize("densify", [None, True], ids=["minwise", "densified"])
def test_match_rate_follows_jaccard(b, pair, densify):
    first, second = map(set, pair)
    jaccard = len(first & second) / len(first | second)
    expected = jaccard + (1 - jaccard) / 2**b
    X, k, n_seeds = from_sets(pair), 500, 30
    hasher = OnePermutationHasher(b, k, densify=True) if densify else BBitMinwiseHasher(b, k)
    scores = []
    for seed in range(n_seeds):
        signatures = hasher.set_params(random_state=seed).fit(X).signatures(X)
        rate = np.mean(signatures[0] == signatures[1])
        scores.append((rate - expected) / np.sqrt(expected * (1 - expected) / k))
    assert abs(np.mean(scores)) < 4 / np.sqrt(n_seeds)
    # Codes that were unbiased but dependent would spread more widely than a binomial.
    assert np.std(scores) < 1.5


def test_zero_coding_estimates_jaccard_over_occupied_bins():
    X = from_sets(PAIRS["consecutive"])
    rates = []
    for seed in range(30):
        first, second = OnePermutationHasher(16, random_state=seed).fit(X).signatures(X)
        rates.append(np.mean((first == second)[(first >= 0) | (second >= 0)]))
    assert np.mean(rates) == pytest.approx(0.5, abs=0.015)


def test_a_seed_always_gives_these_outputs():
    X = from_sets([[0, 1, 5, 2**31, WIDE - 1]])
    minwise = [62, 80, 1, 45, 79, 203]
    zero_coded = [-1, 142, 173, -1, 167, -1]
    densified = [62, 142, 173, 45, 167, 203]
    columns = [163196666091, 605300724808]
    assert BBitMinwiseHasher(8, 6, random_state=1).fit(X).signatures(X).tolist() == [minwise]
    hasher = OnePermutationHasher(8, 6, random_state=1).fit(X)
    assert hasher.signatures(X).tolist() == [zero_coded]
    assert hasher.set_params(densify=True).signatures(X).tolist() == [densified]
    assert LocalitySensitiveHasher(2, random_state=1).fit(X).columns_.tolist() == columns


def test_a_fitted_hasher_needs_no_seed_to_repeat_itself(hasher):
    X = random_rows()
    hashed = hasher.set_params(random_state=None).fit_transform(X)
    assert_same(pickle.loads(pickle.dumps(hasher)).transform(X[:5]), hashed[:5])
    assert (clone(hasher).fit_transform(X) != hashed).nnz


def test_rows_have_unit_length_or_stay_empty(hasher):
    X = sp.vstack([sp.csr_array((1, 1000)), random_rows(3), sp.csr_array((2, 1000))])
    hashed = hasher.fit_transform(X)
    assert_allclose(sp.linalg.norm(hashed, axis=1), [0, 1, 1, 1, 0, 0])
    assert hasher.transform(X[:1]).nnz == 0


def test_the_storage_of_the_input_does_not_matter(hasher):
    X = random_rows()
    expected = hasher.fit_transform(X).toarray()
    backwards = X[:, ::-1]
    backwards.sort_indices()
    unsorted = sp.csr_array((backwards.data, 999 - backwards.indices, X.indptr), shape=X.shape)
    halves = sp.csr_array((X.data.repeat(2) / 2, X.indices.repeat(2), 2 * X.indptr), shape=X.shape)
    zeros = sp.csr_array(np.ones(X.shape))
    zeros.data[:] = X.toarray().ravel()
    cancelling = sp.csr_array(
        (np.c_[zeros.data, np.ones((zeros.nnz, 2)) * [0.5, -0.5]][:, ::-1].ravel(),
         zeros.indices.repeat(3), 3 * zeros.indptr)
    )  # fmt: skip
    for variant in [unsorted, halves, zeros, cancelling]:
        for array in [variant.data, variant.indices, variant.indptr]:
            array.flags.writeable = False
        assert_allclose(hasher.transform(variant).toarray(), expected)
    assert_allclose(hasher.transform(X.toarray()).toarray(), expected)


@pytest.mark.parametrize("hasher", SET_HASHERS, ids=repr)
def test_values_are_ignored(hasher):
    X = random_rows()
    hasher = clone(hasher).fit(X)
    for variant in [-X, X > 0, (X > 0) * 3]:
        assert_same(hasher.transform(variant), hasher.transform(X))


def test_blocks_and_threads_change_nothing(hasher, monkeypatch, capsys):
    X = sp.vstack([random_rows(), sp.csr_array((30, 1000)), random_rows()], format="csr")
    expected = hasher.fit_transform(X)
    monkeypatch.setattr("sklearn_mtl._similarity._hashing._base._BLOCK_SIZE", 200)
    assert_same(hasher.set_params(n_jobs=3, verbose=1).transform(X), expected)
    assert "3 thread" in capsys.readouterr().out


def test_memory_ignores_the_width(hasher):
    X = from_sets([[0, WIDE - 1], [5]])
    hasher.fit_transform(X)
    tracemalloc.start()
    hasher.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_output_container_and_names(hasher):
    X = random_rows()
    hashed = hasher.fit_transform(X)
    assert isinstance(hashed, sp.csr_matrix)
    assert hashed.indices.dtype == np.int32
    assert len(set(hasher.get_feature_names_out())) == hashed.shape[1]
    with config_context(sparse_interface="sparray"):
        assert isinstance(hasher.transform(X), sp.csr_array)


@pytest.mark.parametrize("Hasher", [BBitMinwiseHasher, OnePermutationHasher])
def test_output_wider_than_int32(Hasher):
    X = from_sets([range(50)])
    hasher = Hasher(16, 2**16, random_state=0).fit(X)
    (codes,) = hasher.signatures(X)
    places = np.flatnonzero(codes >= 0)
    assert_array_equal(hasher.transform(X).indices, places * 2**16 + codes[places])


@given(size=st.integers(1, 1200), n_repeats=st.integers(1, 3), sign=st.sampled_from([1, -1]))
def test_sampling_keeps_columns_unchanged(size, n_repeats, sign):
    X = sign * random_rows()
    hasher = LocalitySensitiveHasher(size, n_repeats=n_repeats, normalize=False, random_state=size)
    assert_same(hasher.fit_transform(X), X[:, hasher.columns_])
    samples = hasher.columns_.reshape(n_repeats, min(size, 1000))
    assert (np.diff(samples) > 0).all()


def test_sampling_is_uniform():
    hasher = LocalitySensitiveHasher(3, n_repeats=2000, random_state=0).fit(np.ones((1, 10)))
    assert_allclose(np.bincount(hasher.columns_) / 2000, 0.3, atol=0.04)


def test_sampling_tells_apart_wide_columns_with_equal_low_bits():
    hasher = LocalitySensitiveHasher(5, random_state=0).fit(from_sets([[0]]))
    column = hasher.columns_[3]
    hashed = hasher.transform(from_sets([[column], [column ^ 2**35]]))
    assert_same(hashed, from_sets([[3], []], 5))


@pytest.mark.parametrize(
    ("hasher", "message"),
    [
        (BBitMinwiseHasher(b=0), "b must"),
        (BBitMinwiseHasher(b=17), "b must"),
        (BBitMinwiseHasher(n_permutations=10**12), "n_permutations must"),
        (BBitMinwiseHasher(device="tpu"), "device must"),
        (OnePermutationHasher(n_bins=0), "n_bins must"),
        (OnePermutationHasher(densify="yes"), "densify must"),
        (LocalitySensitiveHasher(n_components=0.5), "n_components must"),
        (LocalitySensitiveHasher(n_repeats=10**12), "n_repeats must"),
    ],
)
def test_bad_parameters(hasher, message):
    with pytest.raises(ValueError, match=message):
        hasher.fit(random_rows())


def test_bad_input(hasher):
    X = random_rows()
    hasher.fit(X)
    with pytest.raises(ValueError, match="999 features"):
        hasher.transform(X[:, 1:])
    X.data[0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        hasher.transform(X)
    X.data[0], X.indices[0] = 1, -1
    with pytest.raises(ValueError, match="malformed"):
        hasher.transform(X)


def test_one_search_tunes_the_hashers_and_the_classifier():
    rng = np.random.default_rng(0)

    def texts(labels):
        return [" ".join(f"w{10 * label + i}" for i in rng.choice(14, 8)) for label in labels]

    y, y_external = np.arange(32) % 4, np.arange(50) % 5
    steps = [("tfidf", TfidfVectorizer()), ("hash", None), ("clf", MTLNeighborhoodClassifier())]
    model = TransferPipeline(steps, external=Corpus(texts(y_external), y_external))
    shared = {"clf__alpha": [0.01, 0.1], "clf__alpha_star": [0.01, 0.1], "clf__k": [1, 2]}
    set_hashers = [BBitMinwiseHasher(4, 64, random_state=0), OnePermutationHasher(random_state=0)]
    grids = [
        {"hash": set_hashers, "hash__b": [2, 4], **shared},
        {"hash": [LocalitySensitiveHasher(45, random_state=0)], **shared},
    ]
    search = GridSearchCV(model, grids, cv=RareClassKFold(2), error_score="raise").fit(texts(y), y)
    assert len(search.cv_results_["params"]) == 40
    assert search.cv_results_["mean_test_score"].min() > 0.7
    assert search.score(texts(y), y) > 0.9

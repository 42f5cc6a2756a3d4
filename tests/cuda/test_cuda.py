"""``device="cuda"``, on a GPU if there is one and always in the emulator."""

import pickle
import sys
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.preprocessing import normalize

from sklearn_mtl import (
    BBitMinwiseHasher,
    MTLNeighborhoodClassifier,
    STLClassifier,
    TanimotoNeighbors,
)
from sklearn_mtl._cuda import _products, _runtime
from sklearn_mtl._engine import _block
from sklearn_mtl._engine import _card as _training
from sklearn_mtl._engine._batch import solve
from sklearn_mtl._engine._block import Settings
from sklearn_mtl._engine._design import make_design
from sklearn_mtl._engine._tasks import Tasks
from sklearn_mtl._engine._wave import block_bytes
from sklearn_mtl.datasets import make_hierarchical_corpus

from ..oracles import LOSSES, Objective, dense, signs, small_corpora, weights_of, with_constant
from ..similarity.test_neighbors import assert_nearest, tanimoto

X, y, EXTERNAL = small_corpora()
ON_CARD = {"device": "cuda", "random_state": 0}


def documents(n_samples, n_classes, length):
    corpus = make_hierarchical_corpus(
        n_samples, n_classes=n_classes, n_features=500, document_length=length, random_state=0
    )
    return sp.csr_array(normalize(corpus.X_train.sqrt())), corpus.y_train


@pytest.fixture
def no_newton(monkeypatch):
    """Keep the host from making up for the kernels."""
    monkeypatch.setattr(_training, "_finish_on_host", lambda *_: pytest.fail("Handed over"))


# Training


@dataclass
class Factors:
    row_groups: np.ndarray
    by_task: np.ndarray

    def __getitem__(self, tasks):
        return replace(self, by_task=self.by_task[tasks])

    def table(self):
        return self.by_task.T


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("warm", [False, True])
def test_every_part_of_a_task(loss, warm, card, no_newton):
    rows, labels = documents(80, 35, length=40)
    rng = np.random.default_rng(0)
    is_positive = labels == np.arange(35)[:, None]
    prior, start = (sp.random_array((35, 501), density=0.1, format="csr", rng=rng) for _ in "12")
    tasks = Tasks(
        positives=sp.csr_array(is_positive * rng.uniform(1, 3, (35, 80))),
        negative_costs=rng.integers(0, 3, 80) * 1e50,
        penalty=rng.uniform(4, 8, 35) * 1e50,
        prior=prior,
        start=sp.diags_array(np.arange(35) % 2.0) @ start if warm else None,
        factors=Factors(np.arange(80) % 3, rng.uniform(0.5, 2, (35, 3))),
    )
    tasks = replace(tasks, positives=tasks.positives * 1e50)
    design, settings = make_design([rows], 0.5), Settings(loss, 1e-3, 100, 0)
    solution = solve(design, tasks, settings, np.random.RandomState(0), 1, lambda s, _: s, "cuda")

    costs = np.where(is_positive, dense(tasks.positives), tasks.negative_costs) / 1e50
    costs *= tasks.factors.by_task[:, tasks.factors.row_groups]
    for t in (0, 33, np.bincount(labels).argmin()):
        signed = signs(is_positive[t])[:, None] * with_constant(rows, 0.5)
        objective = Objective(loss, signed, tasks.penalty[t] / 1e50, costs[t], dense(prior)[t])
        assert objective.excess(dense(solution.weights)[t]) <= solution.gaps[t] + 1e-6 < 1.001e-3


@pytest.mark.parametrize(("n_samples", "length"), [(600, 12), (60, 600)], ids=["many", "long"])
def test_the_work_and_the_optimum_are_the_cpus(n_samples, length, card, no_newton, monkeypatch):
    rows, labels = documents(n_samples, 20, length)
    passes, goes_on = [], _block.Progress.goes_on
    monkeypatch.setattr(
        _block.Progress, "goes_on", lambda *a: goes_on(*a) or bool(passes.append(a[1]))
    )
    make = partial(STLClassifier, alpha=0.1, prune=0, random_state=0)
    models = [make(device=device).fit(rows, labels) for device in ("cpu", "cuda")]
    assert passes[1] < 1.4 * passes[0]
    for t, both in enumerate(zip(*map(weights_of, models), strict=True)):
        objective = Objective("log_loss", signs(labels == t)[:, None] * with_constant(rows), 0.1)
        assert objective(both[1]) == pytest.approx(objective(both[0]), rel=1e-3)


@pytest.mark.parametrize("counts", [[], [1], [2, 0, 1], [30] * 8, [0, 1, 2] * 700])
def test_an_order_is_a_shuffle_of_the_visits(counts, card):
    visits, capacity = _runtime.upload([0, *counts], np.float32), sum(counts) + 1
    order, count = _runtime.zeros(capacity, np.int32), _runtime.empty(1, np.int64)
    active, key = _runtime.zeros(1, np.int32), _runtime.upload([7], np.uint32)
    arguments = active, len(counts) + 1, visits, key, order, capacity, count
    _runtime.launch("dual", "draw_order", (1, 1), 3, *arguments)
    drawn = order.get()[: count.get()[0]]
    assert np.bincount(drawn, minlength=len(counts) + 1).tolist() == [0, *counts]
    if len(drawn) > 1000:
        assert abs(np.corrcoef(drawn[1:], drawn[:-1])[0, 1]) < 0.1


def test_stalled_blocks_go_to_newtons_method(card):
    rng = np.random.default_rng(0)
    rows, labels = 30 + rng.normal(size=(70, 4)), np.arange(70) % 35
    model = STLClassifier(n_jobs=2, prune=0, **ON_CARD).fit(rows, labels)
    for t in (0, 34):
        objective = Objective("log_loss", signs(labels == t)[:, None] * with_constant(rows), 0.01)
        assert objective.excess(weights_of(model)[t]) < 1e-3


@pytest.mark.parametrize("alpha", [0.1, 1000])
def test_pruning_drops_exactly_the_weights_of_small_effect(alpha, card, no_newton):
    # Under the strong penalty the signal is so faint that a small `tol` needs Newton's method.
    make = partial(STLClassifier, alpha=alpha, tol=1e-3 if alpha < 1 else 0.5, **ON_CARD)
    full, pruned = (make(prune=prune).fit(X, y) for prune in (0, 0.2))
    effects = np.abs(dense(full.coef_)) * dense(X).max(axis=0)
    kept = effects > 0.2 * effects.max(axis=1, keepdims=True).clip(max=1)
    assert 0 < kept.sum() < np.count_nonzero(effects)
    assert_array_equal(dense(pruned.coef_), np.where(kept, dense(full.coef_), 0))
    assert_array_equal(pruned.intercept_, full.intercept_)


def test_waves_fit_the_card_and_change_nothing(emulator, no_newton):
    rows, labels = documents(130, 130, length=25)
    model = STLClassifier(alpha=1, prune=0.5, **ON_CARD)
    expected = weights_of(model.fit(rows, labels))
    one_block = block_bytes(make_design([rows], 1.0), has_prior=False)
    assert emulator.used == 0

    emulator.memory, emulator.reverse = 3 * one_block, True
    emulator.launches.clear()
    assert_array_equal(weights_of(model.fit(rows, labels)), expected)
    assert [grid[1] for name, grid in emulator.launches if name == "fill_costs"] == [2, 2, 1]

    emulator.memory = one_block
    with pytest.raises(MemoryError, match="MiB of GPU memory"):
        model.fit(rows, labels)


# Prediction


def model_of(coef, intercept):
    model = STLClassifier().fit(np.eye(3, coef.shape[1]), [0, 1, 2])
    model.coef_, model.intercept_, model.classes_ = coef, intercept, np.arange(len(intercept))
    return model.set_params(device="cuda")


def skewed(n_rows, n_features, seed):
    """Return small integers, so that sums are exact and ties common, in ever rarer features."""
    rng = np.random.default_rng(seed)
    present = rng.random((n_rows, n_features)) < 1 / np.arange(1, n_features + 1)
    return present * rng.choice([-1.0, 1.0, 2.0], present.shape)


@pytest.mark.parametrize(
    ("n_classes", "dtype", "container", "coef_container"),
    [
        (4200, np.float32, np.asarray, sp.csc_array),  # Two tiles of classes.
        (4200, np.float32, sp.csr_array, np.asfortranarray),
        *product([70], [np.float64], [np.asarray, sp.csr_array], [np.asfortranarray, sp.csc_array]),
    ],
)
def test_scores_and_rankings(n_classes, dtype, container, coef_container, card, monkeypatch):
    monkeypatch.setattr(_products, "_MAX_BATCH_BYTES", 40_000)
    coef, rows = skewed(n_classes, 50, seed=0), skewed(3 if n_classes > 100 else 90, 50, seed=1)
    rows[0], rows[1] = 0, 1
    intercept = np.arange(n_classes) % 3 / 2
    expected = rows @ coef.T + intercept
    best = np.argsort(-expected, axis=1, kind="stable")[:, :6]

    model, rows = model_of(coef_container(coef), intercept), container(rows.astype(dtype))
    assert_array_equal(model.decision_function(rows), expected.astype(dtype), strict=True)
    assert_array_equal(model.predict(rows), best[:, 0])
    labels, scores = model.predict_top_k(rows, 6)
    assert_array_equal(labels, best)
    assert_array_equal(scores, np.take_along_axis(expected, best, 1).astype(dtype), strict=True)


def test_scores_that_overflow_are_still_ranked(card):
    coef = np.array([[-3e38, -3e38], [3e38, -3e38], [3e38, 3e38], [0, 0]], np.float32)
    labels, _ = model_of(coef, np.zeros(4)).predict_top_k(np.full((1, 2), 3e38, np.float32), 4)
    assert sorted(labels[0]) == [0, 1, 2, 3]


def test_multi_label_predictions(card):
    model = STLClassifier(**ON_CARD).fit(X, sp.csr_array(np.c_[y == 0, y < 2]))
    probabilities, predictions = model.predict_proba(X), model.predict(X)
    model.set_params(device="cpu")
    assert_allclose(probabilities, model.predict_proba(X), rtol=1e-12)
    assert_array_equal(predictions.toarray(), model.predict(X).toarray())


# Neighbours


@pytest.mark.parametrize("binary", [False, True])
def test_neighbours_over_several_tiles_are_the_cpus(binary, card):
    references, queries = skewed(4500, 400, seed=0), skewed(6, 400, seed=1)
    queries[0] = 1  # More features than a thread block looks up at once.
    search = TanimotoNeighbors(9, binary=binary).fit(sp.csr_array(references))
    expected = search.kneighbors(queries)
    assert_array_equal(search.set_params(device="cuda").kneighbors(queries), expected)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_references_that_do_not_fit_go_in_parts(container, emulator):
    rows = np.tile(skewed(25, 60, seed=0) * np.linspace(1, 2, 60), (3, 1))
    search = TanimotoNeighbors(4, device="cuda").fit(container(rows))
    expected = search.kneighbors()
    assert_array_equal(expected[1][0, :2], [25, 50])
    assert_allclose(expected[0], np.sort(1 - tanimoto(rows, rows))[:, 1:5], atol=1e-12)

    emulator.memory, emulator.reverse = 30_000, True
    emulator.launches.clear()
    assert_array_equal(search.kneighbors(), expected)
    assert sum(grid[0] for name, grid in emulator.launches if name == "select_best") > len(rows)


@pytest.mark.parametrize("scale", [2.0**-100, 1, 2.0**100])
def test_wide_single_precision_rows_of_any_scale(scale, card):
    rows = skewed(30, 20, seed=0)
    narrow = sp.csr_array((rows * scale).astype(np.float32))
    wide = sp.csr_array((narrow.data, narrow.indices * np.int64(2**35), narrow.indptr), (30, 2**40))
    search = TanimotoNeighbors(device="cuda").fit(wide)
    assert_nearest(search.kneighbors(wide), tanimoto(rows, rows))
    within = search.radius_neighbors(wide, 0.59, return_distance=False)
    assert list(map(len, within)) == (tanimoto(rows, rows) > 0.41).sum(axis=1).tolist()


def test_cupy_arrays_as_input(card):
    rows = skewed(20, 10, seed=0)
    search = TanimotoNeighbors(device="cuda").fit(card.asarray(rows))
    assert_nearest(search.kneighbors(card.asarray(rows)), tanimoto(rows, rows))


def test_sparse_cupy_matrices_as_input(gpu):
    rows = skewed(20, 10, seed=0)
    matrix = pytest.importorskip("cupyx.scipy.sparse").csr_matrix(sp.csr_matrix(rows))
    assert_nearest(
        TanimotoNeighbors(device="cuda").fit(matrix).kneighbors(matrix), tanimoto(rows, rows)
    )


# Hashing


@pytest.mark.parametrize(("b", "n_permutations"), [(1, 1), (4, 300), (16, 33)])
def test_minwise_hashes_are_the_cpus(b, n_permutations, card):
    rows = sp.csr_array(np.tri(12, 11, -1))
    rows = sp.csr_array((rows.data, rows.indices * np.int64(2**33), rows.indptr), (12, 2**40))
    cpu = BBitMinwiseHasher(b, n_permutations, random_state=0).fit(rows)
    cuda = clone(cpu).set_params(device="cuda").fit(rows)
    assert_array_equal(cuda.signatures(rows), cpu.signatures(rows), strict=True)
    assert (cuda.transform(rows) != cpu.transform(rows)).nnz == 0


# The device

ESTIMATORS = [STLClassifier(), TanimotoNeighbors(), BBitMinwiseHasher(random_state=0)]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def use(model):
    return dense(model.predict(X) if hasattr(model, "predict") else model.transform(X))


def test_all_stages_run_on_the_card(emulator):
    model = MTLNeighborhoodClassifier(alpha=1, alpha_star=1, **ON_CARD).fit(X, y, external=EXTERNAL)
    assert {"select_best", "sweep", "collect_weights"} <= {name for name, _ in emulator.launches}
    hasher = BBitMinwiseHasher(**ON_CARD).fit(X)
    for method in (model.predict, model.predict_top_k, model.predict_proba, hasher.transform):
        emulator.launches.clear()
        method(X)
        assert emulator.launches


@every_estimator
def test_without_the_means_fit_says_what_is_missing(estimator, emulator, monkeypatch):
    estimator = clone(estimator).set_params(device="cuda")
    emulator.cuda.is_available = lambda: False
    with pytest.raises(RuntimeError, match="CuPy finds none"):
        estimator.fit(X, y)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match=r"sklearn-mtl\[cuda12\]"):
        estimator.fit(X, y)


@every_estimator
def test_a_fitted_model_works_without_a_gpu(estimator, card, monkeypatch):
    model = clone(estimator).set_params(device="cuda").fit(X, y)
    expected, saved = use(model), pickle.dumps(model)
    assert b"cupy" not in saved
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.warns(RuntimeWarning, match="Using the CPU"):
        assert_allclose(use(pickle.loads(saved)), expected, atol=1e-12)
    assert_allclose(use(pickle.loads(saved).set_params(device="cpu")), expected, atol=1e-12)

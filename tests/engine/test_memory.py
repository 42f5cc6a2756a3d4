"""Estimates of memory against measurements, and refusals under limits."""

import math
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize

import sklearn_mtl as mtl
from sklearn_mtl._engine import _batch, _footprint
from sklearn_mtl._engine._joining import join_rows
from sklearn_mtl._flat._estimate import estimate_memory
from sklearn_mtl._flat._single_task import STLClassifier
from sklearn_mtl._runtime import _memory
from sklearn_mtl.datasets import make_transfer_corpora

from ..oracles import dense

MB = 10**6


def corpus(n_samples, n_classes, n_features, length):
    data = make_transfer_corpora(
        n_samples,
        n_classes=n_classes,
        n_test_samples=0,
        n_external_samples=n_samples,
        n_external_classes=n_classes,
        n_features=n_features,
        document_length=length,
        random_state=0,
    )
    external = mtl.Corpus(normalize(data.X_external), data.y_external)
    return normalize(data.X_train), data.y_train, external


MANY_CLASSES, MANY_ROWS = corpus(1200, 1000, 4000, 20), corpus(8000, 32, 2000, 40)


def fit(model, data, function=None):
    X, y, external = data
    extra = {"external": external} if hasattr(model, "k") else {}
    return function(model, X, y, **extra) if function else model.fit(X, y, **extra)


def peak(model, data):
    tracemalloc.start()
    try:
        fit(model, data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files through which Linux describes memory."""
    monkeypatch.setattr(_memory, "_ROOT", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(text))

    return write


@pytest.fixture
def limit(monkeypatch):
    """Sets a limit on what tracemalloc counts, which small fits respect too."""

    def set_limit(n_bytes):
        def available():
            return n_bytes - tracemalloc.get_traced_memory()[0]

        monkeypatch.setattr(_memory, "NEGLIGIBLE", 0)
        monkeypatch.setattr(_memory, "available_memory", available)
        monkeypatch.setattr(_footprint, "available_memory", available)

    return set_limit


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (STLClassifier(), MANY_CLASSES),
        (STLClassifier(prune=0), MANY_CLASSES),
        (STLClassifier(prune=0, loss="squared_hinge", alpha=1), MANY_CLASSES),
        (mtl.TLNeighborhoodClassifier(), MANY_CLASSES),
        (mtl.MTLNeighborhoodClassifier(), MANY_CLASSES),
        (STLClassifier(), MANY_ROWS),
        (STLClassifier(tol=1e-6, alpha=1), MANY_ROWS),
        (mtl.MTLNeighborhoodClassifier(), MANY_ROWS),
    ],
    ids=lambda value: "" if isinstance(value, tuple) else repr(value),
)
def test_the_estimate_is_near_the_peak_and_what_fits_is_not_refused(model, data, limit):
    model.set_params(random_state=0)
    estimate = fit(model, data, estimate_memory)
    fit(model, data)  # Compiles what the trial did not need.
    measured = peak(model, data)
    assert 0.7 < estimate.peak / measured < 1.3
    limit(1.02 * measured)
    peak(model, data)


def test_a_fit_holds_two_copies_of_the_weights():
    model = fit(STLClassifier(prune=1e-3, random_state=0), MANY_CLASSES)
    assert peak(model, MANY_CLASSES) < 2.3 * 8 * np.count_nonzero(dense(model.coef_))


@pytest.mark.parametrize(
    ("model", "data", "room", "message", "n_blocks"),
    [
        (STLClassifier(), MANY_ROWS, 2, "copy of X.* fewer rows", 0),
        (STLClassifier(n_jobs=32), MANY_CLASSES, 10, "32 block.* Lower n_jobs", 0),
        (STLClassifier(tol=1e-6), MANY_ROWS, 15, "Newton's method on 32 classes", 1),
        (STLClassifier(prune=0), MANY_CLASSES, 20, "unpruned weights.* Raise prune", 0),
        (STLClassifier(prune=1e-3), MANY_CLASSES, 20, "at least .* of weights.* Raise prune", 8),
        (mtl.MultiTaskClassifier(regularizer="trace"), MANY_CLASSES, 30, "trace norm", 0),
        (mtl.HierarchicalSVC(), MANY_CLASSES, 10, "all nodes", 0),
    ],
    ids=["design", "threads", "newton", "unpruned", "projected", "trace", "structured"],
)
def test_a_hopeless_fit_stops_early(model, data, room, message, n_blocks, limit, monkeypatch):
    begun, solve_block = [], _batch.solve_block
    monkeypatch.setattr(_batch, "solve_block", lambda *a: begun.append(1) or solve_block(*a))
    limit(room * MB)
    with pytest.raises(MemoryError, match=message) as caught:
        fit(model, data)
    assert f"and {room}.0 MB is available" in str(caught.value) or "weights" in message
    assert len(begun) == n_blocks
    assert not hasattr(model, "coef_")


def test_a_refusal_stops_threads_quietly(limit):
    limit(20 * MB)
    with pytest.raises(MemoryError, match="at least"):
        fit(STLClassifier(prune=1e-3, n_jobs=2), MANY_CLASSES)


def test_the_order_of_blocks_does_not_change_the_model(limit):
    expected = fit(STLClassifier(random_state=0), corpus(500, 400, 300, 8))
    limit(math.inf)
    model = fit(STLClassifier(random_state=0), corpus(500, 400, 300, 8))
    np.testing.assert_array_equal(dense(model.coef_), dense(expected.coef_))


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=60))
def test_the_projection_errs_low_if_larger_classes_keep_more(counts):
    blocks = list(np.arange(len(counts))[:, None])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_memory, "NEGLIGIBLE", 0)
        patch.setattr(_footprint, "available_memory", lambda: 2 * 8 * sum(counts) - held)
        held = 0
        watch = _footprint.WeightsWatch(blocks, np.array(counts), math.inf, None)
        for number in watch.order:
            held += 8 * counts[number]
            watch.record(number, counts[number])
    assert sorted(watch.order) == list(range(len(counts)))


def test_small_fits_do_not_ask_the_system(monkeypatch):
    monkeypatch.setattr(_memory, "_text", lambda path: pytest.fail(f"read {path}"))
    fit(mtl.MTLNeighborhoodClassifier(), corpus(300, 100, 1000, 20))


def test_verbose_prints_the_estimate(capsys):
    fit(STLClassifier(verbose=1), MANY_CLASSES)
    lines = capsys.readouterr().out
    assert "MB for each thread" in lines.splitlines()[0]
    assert "the weights will take at least" in lines


def test_estimate_memory_checks_its_input_and_leaves_the_estimator():
    model, (X, y, _) = STLClassifier(class_weight="balanced"), corpus(30, 2, 50, 8)
    assert "peak" in str(estimate_memory(model, X.toarray(), y))
    assert not hasattr(model, "coef_")
    with pytest.raises(TypeError, match="got TopDownClassifier"):
        estimate_memory(mtl.TopDownClassifier(), X, y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        estimate_memory(model, X, y[1:])


def test_available_memory(system):
    assert _memory.available_memory() == math.inf
    system({"proc/meminfo": "MemTotal: 9000 kB\nMemAvailable:   800 kB\nSwapFree: 200 kB\n"})
    assert _memory.available_memory() == 1000 * 1024
    system({"proc/self/limits": "Max address space   unlimited   unlimited   bytes"})
    assert _memory.available_memory() == 1000 * 1024
    system({"proc/self/limits": "Max address space   5024   unlimited   bytes"})
    system({"proc/self/status": "Name:\tpython\nVmSize:\t    1 kB\n"})
    assert _memory.available_memory() == 4000


@pytest.mark.parametrize("folder", ["", "pod/", "pod/job/"])
@pytest.mark.parametrize("version", [1, 2])
def test_container_limits(version, folder, system):
    system({"proc/meminfo": "MemAvailable: 9000 kB\nSwapFree: 1 kB\n"})
    if version == 1:
        system({"proc/self/cgroup": "5:cpu:/other\n4:memory:/pod/job\n0::/\n"})
        top, stat = "sys/fs/cgroup/memory/", "inactive_file 1\ntotal_inactive_file 50\n"
        files = {"limit_in_bytes": 1000, "usage_in_bytes": 300, "stat": stat}
        no_swap = {"memsw.limit_in_bytes": 1000, "memsw.usage_in_bytes": 300}
    else:
        system({"proc/self/cgroup": "0::/pod/job\n", "sys/fs/cgroup/pod/job/memory.max": "max\n"})
        top, stat = "sys/fs/cgroup/", "anon 250\nactive_file 20\ninactive_file 30\n"
        files = {"max": 1000, "current": 300, "stat": stat}
        no_swap = {"swap.max": 0, "swap.current": 0}
    for more, expected in ((files, 750 + 1024), (no_swap, 750)):
        system({f"{top}{folder}memory.{name}": text for name, text in more.items()})
        assert _memory.available_memory() == expected


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.sampled_from([0, 0.5]))
def test_join_rows(heights, density):
    parts = [sp.random_array((n, 6), density=density, format="csr", rng=n) for n in heights]
    positions = np.random.default_rng(0).permutation(sum(heights))
    joined = join_rows(iter(parts), positions)
    np.testing.assert_array_equal(joined.toarray()[positions], sp.vstack(parts).toarray())

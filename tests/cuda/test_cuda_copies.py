"""What stays on the card between calls, and what stays on the host."""

import gc
import pickle
import sys
from itertools import combinations
from types import ModuleType

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone

from sklearn_mtl import STLClassifier, TanimotoNeighbors, load, save
from sklearn_mtl._cuda import _copies, _products

from .test_cuda import ON_CARD, X, documents, model_of, skewed, y

WEIGHTS, ROWS = skewed(300, 20, seed=0), skewed(2, 20, seed=1) + 1
any_weights = pytest.mark.parametrize("layout", [np.asfortranarray, sp.csc_array])
any_rows = pytest.mark.parametrize("container", [np.array, sp.csr_array])


def new_model(layout=sp.csc_array):
    return model_of(layout(WEIGHTS), np.zeros(len(WEIGHTS)))


def bytes_sent(emulator, method, *arguments):
    before = emulator.uploaded
    method(*arguments)
    return emulator.uploaded - before


@any_weights
@any_rows
def test_weights_are_sent_once(layout, container, emulator, tmp_path):
    model, rows = new_model(layout), container(ROWS)
    model.predict(rows)
    save(model, tmp_path / "model.mtl")
    model = load(tmp_path / "model.mtl")
    first = bytes_sent(emulator, model.predict, rows)
    assert first - bytes_sent(emulator, model.decision_function, rows) >= 8 * (WEIGHTS != 0).sum()


@any_rows
def test_fitted_rows_are_sent_once(container, emulator):
    search = TanimotoNeighbors(device="cuda").fit(container(WEIGHTS))
    first = bytes_sent(emulator, search.kneighbors, ROWS)
    assert first - bytes_sent(emulator, search.kneighbors, ROWS) >= 8 * (WEIGHTS != 0).sum()


@any_weights
@any_rows
def test_scores_follow_every_change_to_the_weights(layout, container, card):
    model = new_model(layout)

    def check(dtype=np.float64):
        expected = ROWS @ model.coef_.T + model.intercept_
        assert_array_equal(model.decision_function(container(ROWS.astype(dtype))), expected)

    check()
    values = model.coef_.data if layout is sp.csc_array else model.coef_.T.reshape(-1)
    values[-1] += 1
    check()
    values[:] = values[::-1].copy()
    check()
    model.intercept_[3] = 5
    check()
    check(np.float32)
    if layout is sp.csc_array:
        model.coef_.indices[:] = len(WEIGHTS) - 1 - model.coef_.indices
        check()
    for replacement in (layout, sp.csr_array, np.array):
        model.coef_ = replacement(np.roll(WEIGHTS, 1, axis=0))
        check()
        model.coef_ *= 2
        check()


def test_a_fingerprint_shows_any_two_flipped_bits():
    # Sign bits are the hard case for a sum, and an odd length leaves bytes after the last word.
    weights = np.zeros((3, 1), np.float32, "F")
    bits, seen = weights.T.view(np.uint8)[0], set()
    flips = [(), *combinations(range(96), 1), *combinations(range(96), 2)]
    for places in flips:
        bits[:] = np.packbits(np.isin(np.arange(96), places))
        seen.add(repr(_copies.fingerprint(weights)))
    assert len(seen) == len(flips)


@any_rows
def test_a_new_fit_on_the_same_array_is_searched(container, card):
    rows = container(WEIGHTS)
    search = TanimotoNeighbors(device="cuda").fit(rows)
    search.kneighbors(ROWS)
    rows *= -2
    expected = TanimotoNeighbors().fit(rows).kneighbors(ROWS)
    assert_array_equal(search.fit(rows).kneighbors(ROWS), expected)


@pytest.mark.parametrize("kind", ["classifier", "search"])
def test_a_copy_is_no_part_of_its_owner_and_goes_with_it(kind, emulator):
    model = new_model() if kind == "classifier" else TanimotoNeighbors(device="cuda").fit(WEIGHTS)
    saved = pickle.dumps(model)
    (model.predict if kind == "classifier" else model.kneighbors)(ROWS)
    assert pickle.dumps(model) == saved
    others = clone(model), pickle.loads(saved)
    assert emulator.used > 0
    del model
    gc.collect()
    assert emulator.used == 0
    del others


def test_copies_give_way(emulator, monkeypatch):
    monkeypatch.setattr(_products, "_MAX_BATCH_BYTES", 5000)
    models = [new_model() for _ in range(30)]
    expected = models[0].predict(ROWS)
    emulator.memory = 10 * emulator.used
    for model in models:
        assert_array_equal(model.predict(ROWS), expected)
    assert bytes_sent(emulator, models[-2].predict, ROWS) < emulator.memory / 20
    assert bytes_sent(emulator, models[0].predict, ROWS) > emulator.memory / 10

    emulator.memory = 2**30
    STLClassifier(alpha=1, **ON_CARD).fit(X, y)
    assert emulator.used == 0


def test_each_card_has_its_own_copy(emulator):
    model = new_model()
    first = bytes_sent(emulator, model.predict, ROWS)
    emulator.cuda.runtime.getDevice = lambda: 1
    assert bytes_sent(emulator, model.predict, ROWS) == first


def test_a_fit_pins_nothing_and_measures_signals_a_wave_at_a_time(emulator):
    model = STLClassifier(alpha=1, **ON_CARD).fit(*documents(70, 70, length=25))
    heights = {
        kernel: [grid[1] for name, grid in emulator.launches if name == kernel]
        for kernel in ("measure", "measure_effects")
    }
    assert heights["measure_effects"] == [*heights["measure"], 3]  # The last is for pruning.
    model.predict(np.ones((1, model.n_features_in_)))
    assert emulator.pinned == 0


def test_the_emulator_hides_an_installed_cupy(monkeypatch, request):
    for name in ("cupyx", "cupy.fft"):
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    request.getfixturevalue("emulator")
    for name in ("cupyx", "cupy.fft"):
        with pytest.raises(ImportError):
            __import__(name)

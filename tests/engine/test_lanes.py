"""The losses give the same answers on SIMD lanes as on arrays, and agree with their definitions."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from sklearn_mtl._engine import _losses
from sklearn_mtl._engine._lanes import as_lanes, load, store
from sklearn_mtl._engine._losses import LOSSES

from .. import oracles

MARGINS = np.r_[-1e4, -100, np.linspace(-30, 30, 60), 100, 1e4]

every_loss = pytest.mark.parametrize(("name", "loss"), LOSSES.items())


@njit
def evaluate(loss, margins, duals, out):
    for i in range(len(margins)):
        margin, dual = load(margins, i), load(duals, i)
        store(out, 3 * i, _losses.value(loss, margin))
        store(out, 3 * i + 1, _losses.gain(loss, dual))
        store(out, 3 * i + 2, _losses.ascend(loss, dual, margin, 3.0))


@every_loss
def test_lanes_equal_arrays(name, loss):
    margins = MARGINS.astype(np.float32).reshape(8, 8)
    duals = (
        np.r_[0, np.logspace(-18, 0, 40), np.linspace(0, 1, 23)].astype(np.float32).reshape(8, 8)
    )
    out = np.empty((24, 8), np.float32)
    evaluate(loss, as_lanes(margins), as_lanes(duals), as_lanes(out))
    margins, duals = margins.astype(float), duals.astype(float)
    assert_allclose(out[0::3], oracles.LOSSES[name](margins), rtol=1e-5, atol=1e-19)
    assert_allclose(out[1::3], _losses.gain(loss, duals), rtol=1e-5)
    assert_allclose(out[2::3], _losses.ascend(loss, duals, margins, 3.0), rtol=1e-5, atol=1e-7)


@every_loss
def test_the_best_dual_closes_the_gap(name, loss):
    assert_allclose(_losses.gap(loss, _losses.best_dual(loss, MARGINS), MARGINS), 0, atol=1e-7)
    assert (_losses.gap(loss, np.full(len(MARGINS), 0.3), MARGINS) > 0).all()


@every_loss
@pytest.mark.parametrize("margin", [-3.0, 0.5, 4.0])
def test_a_step_ascends_towards_the_maximum(name, loss, margin):
    def objective(b):
        return _losses.gain(loss, b) - b * margin - 5.0 / 2 * (b - 0.4) ** 2

    bounds = {"squared_hinge": (0, 10), "squared_error": (-10, 10)}.get(name, (0, 1))
    best = minimize_scalar(lambda b: -objective(b), bounds=bounds, options={"xatol": 1e-9}).x
    share = (objective(_losses.ascend(loss, 0.4, margin, 5.0)) - objective(0.4)) / (
        objective(best) - objective(0.4)
    )
    assert share > (0.5 if name == "log_loss" else 1 - 1e-9)

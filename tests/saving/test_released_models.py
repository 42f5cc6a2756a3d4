"""Models that a release saved or pickled still open, whole, and predict the same.

If one fails, a class that fitted models hold has moved or changed its attributes, or a prediction
has come to depend on something that the model does not hold. Add a line to the table in
``_saving/_schema.py``. Never rewrite the files.
"""

import io
import lzma
import pickle
from functools import cache

import joblib
import pytest
from sklearn.base import clone

from sklearn_mtl import load

from ..fitted_models import RECIPES, SAVED, assert_outputs, outputs, parts_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def unpacked(path):
    return pickle.loads(lzma.decompress(path.read_bytes()))


PICKLES = unpacked(SAVED / "pickles-0.1.0.xz")
CASES = {
    f"{path.stem}: {name}": case
    for path in sorted(SAVED.glob("release-*.xz"))
    for name, case in unpacked(path).items()
}


def opened(case, folder):
    """Yield the case's models from each way of storing them."""
    (folder / "model.mtl").write_bytes(case["save"])
    yield load(folder / "model.mtl")
    yield pickle.loads(case["pickle"])
    yield joblib.load(io.BytesIO(case["joblib"]))


@cache
def fitted_today(name):
    X, y, params = pickle.loads(CASES[name]["training"])
    return pickle.loads(CASES[name]["pickle"])["unfitted"].fit(X, y, **params)


def attributes(*models):
    """Return the class and the name of all that the models store in the package's classes."""
    parts = parts_of(pickle.loads(pickle.dumps(models)))
    return {(type(part).__name__, name) for part in parts for name in vars(part)}


@pytest.mark.parametrize("name", CASES)
def test_stored_model_predicts_the_same(name, tmp_path):
    case = CASES[name]
    for models in opened(case, tmp_path):
        for form in models.keys() - {"unfitted"}:
            assert_outputs(models[form], case["X"], case["outputs"], tolerance=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", CASES)
def test_stored_model_clones_and_refits(name, tmp_path):
    """A refit is today's, so it need not equal the old one. But it may not depend on the past."""
    case = CASES[name]
    X, y, params = pickle.loads(case["training"])
    saved, pickled, _ = opened(case, tmp_path)
    assert repr(clone(saved["fitted"])) == repr(clone(pickled["fitted"])) == repr(saved["unfitted"])
    expected = outputs(fitted_today(name), case["X"])
    refitted = saved["fitted"].fit(X, y, **params)
    if not getattr(refitted, "warm_start", False):
        assert_outputs(refitted, case["X"], expected, tolerance=1e-5)
    else:  # It starts elsewhere, and stops within tol.
        assert refitted.score(X, y) == pytest.approx(fitted_today(name).score(X, y), abs=0.05)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_change_of_attributes_has_a_line_in_the_table():
    old = attributes(*(pickle.loads(case["pickle"])["fitted"] for case in CASES.values()))
    new = attributes(*map(fitted_today, CASES))
    # A class that only old models hold, or only new ones, has nothing to be compared with.
    both = {kind for kind, _ in old} & {kind for kind, _ in new}
    assert len(both) > 30
    assert {pair for pair in new - old if pair[0] in both} == set(), "Added or Renamed is missing"
    assert {pair for pair in old - new if pair[0] in both} == set(), "Removed is missing"


@pytest.mark.parametrize("name", PICKLES)
def test_pickle_predicts_the_same(name):
    pickled, X, expected = PICKLES[name]
    assert_outputs(pickle.loads(pickled), X, expected, tolerance=1e-5)


@pytest.mark.parametrize("name", PICKLES)
def test_pickle_has_every_parameter(name):
    """``repr``, ``clone`` and ``fit`` read them all."""
    parameters = pickle.loads(PICKLES[name][0]).get_params()
    assert parameters.keys() == RECIPES[name].estimator.get_params().keys()


@pytest.mark.parametrize("name", ["warm", "TransferPipeline"])
def test_pickle_can_be_fitted_again(name):
    pickled, X, expected = PICKLES[name]
    model = RECIPES[name].fit(pickle.loads(pickled))
    assert model.predict(X).tolist() == expected["predict"][0].tolist()

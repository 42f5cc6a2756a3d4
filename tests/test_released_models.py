"""Models that a release pickled still open, whole, and predict the same.

If one fails, a class that fitted models hold has moved or changed its attributes. Put it back, or
migrate its old state in ``__setstate__``. Never rewrite the files.
"""

import lzma
import pickle

import pytest

from .fitted_models import RECIPES, SAVED, assert_outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

PICKLES = pickle.loads(lzma.decompress((SAVED / "pickles-0.1.0.xz").read_bytes()))


@pytest.mark.parametrize("name", PICKLES)
def test_pickle_predicts_the_same(name):
    pickled, X, expected = PICKLES[name]
    assert_outputs(pickle.loads(pickled), X, expected, tolerance=1e-5)


@pytest.mark.parametrize("name", PICKLES)
def test_pickle_has_every_parameter(name):
    """``repr``, ``clone`` and ``fit`` read them all, so a new one needs a default on the class."""
    parameters = pickle.loads(PICKLES[name][0]).get_params()
    assert parameters.keys() == RECIPES[name].estimator.get_params().keys()


@pytest.mark.parametrize("name", ["warm", "TransferPipeline"])
def test_pickle_can_be_fitted_again(name):
    pickled, X, expected = PICKLES[name]
    model = RECIPES[name].fit(pickle.loads(pickled))
    assert model.predict(X).tolist() == expected["predict"][0].tolist()

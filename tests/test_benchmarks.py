"""The benchmark suite keeps up with the public names."""

import pytest

import sklearn_mtl
from sklearn_mtl import datasets, inspection, metrics, model_selection

pytest.importorskip("asv_runner")

from benchmarks import encoding, text
from benchmarks.estimators import ESTIMATORS
from benchmarks.functions import FUNCTIONS


def test_every_public_name_has_a_benchmark():
    modules = sklearn_mtl, datasets, inspection, metrics, model_selection
    public = {name for module in modules for name in module.__all__}
    estimators = {type(ours).__name__ for ours, _ in ESTIMATORS.values()}
    # TextClassifier with an encoder passes its rows as Embedded.
    of_texts = {encoding.SentenceEncoder.__name__, text.TextClassifier.__name__, "Embedded"}
    assert estimators | of_texts | set(FUNCTIONS) == public


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_entry_calls_the_function_it_is_named_for(name):
    call = FUNCTIONS[name][0]
    captured = [cell.cell_contents.__name__ for cell in call.__closure__ or ()]
    assert name in (*call.__code__.co_names, *captured)

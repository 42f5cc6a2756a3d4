"""Other libraries' private names still mean what the package takes them to."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from llvmlite import ir
from numba import njit
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_mtl
from sklearn_mtl import STLClassifier
from sklearn_mtl._runtime import _foreign
from sklearn_mtl._runtime._foreign import to_fixed_tuple, trailing_zeros

TABLES = _foreign.PRIVATE_CLASSES, _foreign.PRIVATE_FUNCTIONS


@pytest.mark.parametrize(("module", "names"), [item for table in TABLES for item in table.items()])
def test_the_listed_names_exist(module, names):
    assert all(callable(getattr(import_module(module), name)) for name in names.split())


def test_safe_indexing():
    rows = np.array([2, 0])
    assert _foreign.safe_indexing(["a", "b", "c"], rows) == ["c", "a"]
    assert _foreign.safe_indexing(pd.Series([5, 6, 7], [2, 1, 0]), rows).tolist() == [7, 5]
    assert _foreign.safe_indexing(sp.eye_array(3).tocsr(), rows).indices.tolist() == [2, 0]
    assert _foreign.safe_indexing(np.eye(3), [1], axis=1).tolist() == [[0], [1], [0]]


def test_compiled_helpers():
    compiled = njit(lambda values: (trailing_zeros(values[0]), to_fixed_tuple(values, 2)))
    assert compiled(np.array([40, 7, 9])) == (3, (40, 7))


def test_a_function_is_declared_once():
    module, signature = ir.Module(), ir.FunctionType(ir.VoidType(), [])
    first, second = (_foreign.get_or_insert_function(module, signature, "f") for _ in range(2))
    assert first is second is module.get_global("f")


def test_callback_context():
    context = _foreign.callback_context(STLClassifier(), "work", max_subtasks=3)
    assert (context.task_name, context.max_subtasks) == ("work", 3)


def test_checks_of_steps_and_transformers():
    with pytest.raises(TypeError, match="intermediate steps"):
        _foreign.check_steps(Pipeline([("a", STLClassifier()), ("b", STLClassifier())]))
    with pytest.raises(TypeError, match="fit and transform"):
        _foreign.check_transformers(ColumnTransformer([("a", STLClassifier(), [0])]))


def test_restore_remainder():
    step = ColumnTransformer([("a", "drop", [0])], remainder=StandardScaler()).fit(np.eye(2))
    step.remainder = "passthrough"
    _foreign.restore_remainder(step)
    assert step._remainder == ("remainder", "passthrough", [1])


def test_a_search_gives_weights_to_a_weighted_scorer():
    class Total(_foreign.WeightedScorer):
        def __call__(self, estimator, X, y, sample_weight=None):
            return sample_weight.sum()

    search = GridSearchCV(STLClassifier(), {}, scoring={"total": Total()}, refit=False, cv=2)
    search.fit(np.eye(4), [0, 1, 0, 1], sample_weight=np.full(4, 3.0))
    assert search.cv_results_["mean_test_total"].tolist() == [6]


def test_no_other_module_imports_a_private_name():
    private = re.compile(r"^\s*from sklearn(?![_\w])(\S*\._| import _|\S+ import (.*, )?_)", re.M)
    unsafe = re.compile(r"^from numba\.(core|cpython|np)\b", re.M)
    private = re.compile(f"{private.pattern}|{unsafe.pattern}", re.M)
    files = Path(sklearn_mtl.__file__).parent.rglob("*.py")
    found = {path.name for path in files if private.search(path.read_text("utf-8"))}
    assert found == {"_foreign.py"}

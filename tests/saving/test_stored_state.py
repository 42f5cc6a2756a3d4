"""Stored state has a version and stable names, and outlives changes to the package."""

import copy
import inspect
import io
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from numba.extending import is_jitted
from sklearn.base import BaseEstimator, clone
from sklearn.callback import FitCallback

import sklearn_mtl
from sklearn_mtl import Hierarchy, STLClassifier, TaxonomyClassifier, load, save
from sklearn_mtl._saving import _pickling
from sklearn_mtl._saving._changes import (
    Added,
    AddedParameter,
    Converted,
    Remains,
    Removed,
    Renamed,
    RenamedClass,
)
from sklearn_mtl._saving._classes import defined
from sklearn_mtl._saving._schema import MIGRATIONS, OLD_PATHS, STORED, VERSION

from ..fitted_models import INDICATOR, RECIPES, X_TEST, X, Y, assert_outputs, outputs, parts_of
from .test_released_models import CASES, opened
from .test_saving import fitted

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def released(name):
    return CASES[f"release-0.2.0: {name}"]


@pytest.fixture(params=["save", "pickle"])
def round_trip(request, tmp_path):
    def through_a_file(model):
        save(model, tmp_path / "model.mtl")
        return load(tmp_path / "model.mtl")

    return through_a_file if request.param == "save" else lambda m: pickle.loads(pickle.dumps(m))


@pytest.fixture
def add_lines(monkeypatch):
    return lambda *lines: monkeypatch.setitem(MIGRATIONS, VERSION, [*MIGRATIONS[VERSION], *lines])


# Names and versions


def test_the_table_names_classes_that_exist():
    lines = [line for changes in MIGRATIONS.values() for line in changes]
    named = " ".join(line.new if isinstance(line, RenamedClass) else line.classes for line in lines)
    assert set(named.split()) <= STORED.keys()
    assert [name for name in STORED if defined(name) is None] == []


def test_pickles_name_no_private_module():
    modules = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    models = [fitted(name)[0] for name in RECIPES]
    models += [pickle.loads(case["pickle"]) for case in CASES.values()]
    Spy(io.BytesIO(pickle.dumps(models))).load()
    assert {name for name in modules if "mtl" in name} == {"sklearn_mtl", "sklearn_mtl.metrics"}


@pytest.mark.parametrize("value", [STLClassifier(), Hierarchy([(1, 2)])], ids=repr)
def test_a_newer_pickle_is_refused(value, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_pickling, "VERSION", VERSION + 1)
        patch.setattr(_pickling, "__version__", "9.1.0")
        pickled = pickle.dumps(value)
    with pytest.raises(
        ValueError, match=f"newer release 9.1.0.*{sklearn_mtl.__version__}.*upgrade"
    ):
        pickle.loads(pickled)


def test_a_pickle_of_an_unknown_class_is_refused():
    with pytest.raises(ValueError, match=r"holds a XYZClassifier .* upgrade"):
        pickle.loads(pickle.dumps(STLClassifier()).replace(b"STL", b"XYZ"))


def test_names_of_nodes_are_stored(round_trip):
    hierarchy = Hierarchy.from_edges([(1, "a")], names={1: "One", "a": "First"})
    assert round_trip(hierarchy).names == {1: "One", "a": "First"}


# The check


@pytest.mark.parametrize("name", RECIPES)
def test_a_model_that_loads_can_predict(name):
    """Whichever attribute is lost. If this fails, `STORED` lacks the one in the error."""
    model, X_test = copy.deepcopy(fitted(name)[0]), RECIPES[name].X_test
    n_refused = 0
    for part in {type(part): part for part in parts_of(model)}.values():
        for attribute, value in vars(part).copy().items():
            del vars(part)[attribute]
            try:
                loaded = copy.deepcopy(model)
            except ValueError as error:
                n_refused += 1
                assert f"{type(part).__name__} lacks {attribute}." in str(error)  # noqa: PT017
            else:
                outputs(loaded, X_test)
            vars(part)[attribute] = value
    assert n_refused


def test_a_renamed_attribute_is_named_when_it_loads(round_trip):
    model = STLClassifier().fit(X, Y)
    model.weights_ = vars(model).pop("coef_")
    with pytest.raises(ValueError, match="The stored STLClassifier lacks coef_"):
        round_trip(model)


def test_attributes_of_the_user_are_kept(round_trip):
    model = STLClassifier()
    model.trained_on_ = "Monday"
    assert vars(round_trip(model)) == vars(model)


def test_a_callback_may_copy_a_model_that_is_being_fitted():
    copies = []

    class Copier(FitCallback):
        def on_fit_task_begin(self, estimator, context):
            copies.append(copy.copy(estimator))

        on_fit_task_end = on_fit_task_begin

    RECIPES["TaxonomyClassifier"].fit(TaxonomyClassifier().set_callbacks(Copier()))
    assert {hasattr(model, "classes_") for model in copies} == {False, True}


# Migrations


def test_each_kind_of_line(add_lines, tmp_path):
    add_lines(
        Renamed("STLClassifier", "n_iter_", "rounds_"),
        Added("TopDownClassifier STLClassifier", "twice_", lambda state: 2 * state["rounds_"]),
        Added("STLClassifier", "notes_", []),
        AddedParameter("STLClassifier", "colour", "red"),
        Converted("STLClassifier", "alpha", lambda state: 1 / state["alpha"]),
        Converted("STLClassifier", "intercept_", lambda state: 0 * state["intercept_"]),
        Removed("STLClassifier", "dual_gap_"),
        Added("IndicatorFormat", "order", "C"),
    )
    for models in opened(released("multi-label"), tmp_path):
        model, unfitted = models["fitted"], models["unfitted"]
        assert model.twice_ == 2 * model.rounds_ > 0
        assert not vars(model).keys() & {"n_iter_", "dual_gap_"}
        assert (model.notes_, model._indicator_format.order) == ([], "C")
        model.notes_.append("Not for the next model")
        assert not model.intercept_.any()
        assert (model.colour, model.alpha) == (unfitted.colour, unfitted.alpha) == ("red", 100)
        assert not [name for name in vars(unfitted) if name.endswith("_")]
        assert copy.deepcopy(model).alpha == 100  # Once only.


def test_a_class_that_is_gone_leaves_its_attributes_to_its_owner(add_lines, tmp_path):
    add_lines(
        RenamedClass("IndicatorFormat", "Remains"),
        Added("STLClassifier", "dtype_", lambda state: state["_indicator_format"].dtype),
    )
    for models in opened(released("multi-label"), tmp_path):
        assert type(models["fitted"]._indicator_format) is Remains
        assert models["fitted"].dtype_ == INDICATOR.dtype


def test_old_paths_that_now_mean_something_else():
    """`_version` is a module that holds no class and cannot hold modules."""
    paths = dict.fromkeys(["_version", "_version._graph", "_gone._too._graph"], "Hierarchy")
    _pickling.answer_at(paths)
    for path in paths:
        assert pickle.loads(f"csklearn_mtl.{path}\nHierarchy\n.".encode()) is Hierarchy
    del sys.modules["sklearn_mtl._version"].Hierarchy


OPEN_OLD_FILES = """
import io, pickle, sys, joblib
case = pickle.load(sys.stdin.buffer)
models = [pickle.loads(case["pickle"]), joblib.load(io.BytesIO(case["joblib"]))]
import sklearn_mtl
assert sklearn_mtl.__file__.startswith(sys.argv[1])
open("model.mtl", "wb").write(case["save"])
models = [each["fitted"] for each in (*models, sklearn_mtl.load("model.mtl"))]
found = [(type(m._y_form).__module__, type(m._y_form).__name__) for m in models]
pickle.dump((found, [model.predict(case["X"]) for model in models]), sys.stdout.buffer)
"""


def test_a_renamed_attribute_class_and_module(tmp_path):
    """Edit a copy of the package. A new process opens old pickles before it imports that."""
    package = shutil.copytree(Path(sklearn_mtl.__file__).parent, tmp_path / "sklearn_mtl")
    *folders, module = defined("IndicatorFormat").__module__.split(".")
    tmp_path.joinpath(*folders, f"{module}.py").rename(tmp_path.joinpath(*folders, "_moved.py"))
    for path in package.rglob("*.py"):
        text = before = path.read_text("utf-8")
        text = re.sub(rf"(from [\w.]*\.){module}( import)", r"\1_moved\2", text)
        text = text.replace("_indicator_format", "_y_form")
        if path.name == "_schema.py":
            text = text.replace('"IndicatorFormat":', '"Form":') + (
                "from ._changes import Renamed, RenamedClass\n"
                "MIGRATIONS[VERSION := VERSION + 1] = [\n"
                "    RenamedClass('IndicatorFormat', 'Form'),\n"
                "    Renamed('STLClassifier', '_indicator_format', '_y_form'),\n"
                "]\n"
            )
        else:
            text = text.replace("IndicatorFormat", "Form")
        if text != before:
            path.write_text(text, "utf-8")

    case, options = released("multi-label"), {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    command = sys.executable, "-c", OPEN_OLD_FILES, tmp_path
    output = subprocess.check_output(command, input=pickle.dumps(case), cwd=tmp_path, **options)
    found, predictions = pickle.loads(output)
    assert found == 3 * [(".".join([*folders, "_moved"]), "Form")]
    for predicted in predictions:
        assert predicted.toarray().tolist() == case["outputs"]["predict"][0].tolist()


def test_the_old_paths_are_all_that_old_pickles_import():
    imported = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            if re.match(r"sklearn_mtl.*\._", module):
                imported.add((module.removeprefix("sklearn_mtl."), name))
            return super().find_class(module, name)

    for case in CASES.values():
        Spy(io.BytesIO(case["pickle"])).load()
    assert imported == {(path, name) for path, names in OLD_PATHS.items() for name in names.split()}


# Constants


def test_no_constant_of_a_module_moves_a_stored_model(monkeypatch):
    modules = [module for name, module in sys.modules.items() if name.startswith("sklearn_mtl.")]
    models = {name: pickle.loads(case["pickle"])["fitted"] for name, case in CASES.items()}
    # A kernel would be cached with the changed value.
    kernels = filter(is_jitted, (value for module in modules for value in vars(module).values()))
    compiled = {
        word for kernel in kernels for word in re.findall(r"\w+", inspect.getsource(kernel))
    }
    for module in modules:
        for name, value in vars(module).copy().items():
            if name.isupper() and type(value) in (int, float) and name not in compiled:
                monkeypatch.setattr(module, name, value * 2)
    for name, case in CASES.items():
        assert_outputs(models[name], case["X"], case["outputs"], tolerance=1e-5)


# Users' subclasses


class Remembers(BaseEstimator):
    def __setstate__(self, state):
        super().__setstate__(state | {"was_restored": True})


class Narrow(STLClassifier, Remembers):
    """It has other parameters than its base, and state of its own making."""

    verbose = 0

    def __init__(self, strength=1.0):
        super().__init__(alpha=strength, random_state=0)
        self.strength = strength
        del self.verbose

    def __getstate__(self):
        return vars(self) | {"strength": str(self.strength)}

    def __setstate__(self, state):
        super().__setstate__(state | {"strength": float(state["strength"])})


class Named(Hierarchy):
    pass


def test_subclasses_pickle_copy_and_clone(add_lines, tmp_path):
    add_lines(Converted("STLClassifier", "alpha", lambda state: 1 / state["alpha"]))
    model = Narrow(2.0).fit(X, Y)
    joblib.dump(model, tmp_path / "model")
    for same in (
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model"),
        copy.copy(model),
    ):
        assert (type(same), same.strength, same.alpha, same.was_restored) == (Narrow, 2, 2, True)
        assert vars(same).keys() == vars(model).keys() | {"was_restored"}
        assert_outputs(clone(same).fit(X, Y), X_TEST, outputs(same, X_TEST))
    assert type(pickle.loads(pickle.dumps(Named([(1, 2)])))) is Named


def test_an_old_pickle_of_a_subclass_is_migrated(add_lines):
    add_lines(Converted("STLClassifier", "alpha", lambda state: 1 / state["alpha"]))
    model = Narrow.__new__(Narrow)  # As pickle did it.
    model.__setstate__(Narrow(2.0).__getstate__())
    assert (type(model), model.alpha) == (Narrow, 0.5)

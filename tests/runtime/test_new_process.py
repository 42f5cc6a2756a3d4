"""What only a new process shows: imports, numba's cache and pickles. One process serves all."""

import json
import pickle
import subprocess
import sys

import pytest
from sklearn.base import clone

from sklearn_mtl import MTLNeighborhoodClassifier, TopDownClassifier

from ..oracles import small_corpora

X, y, EXTERNAL = small_corpora()
FITS = [
    (MTLNeighborhoodClassifier(random_state=0), {"external": EXTERNAL}),
    (TopDownClassifier(branching=2, max_leaves=2, random_state=0), {}),
]
SCRIPT = """
import json, pickle, sys
sys.path.insert(0, sys.argv[1])
import sklearn_mtl, sklearn_mtl.plot
from numba.core import event

imported = sorted({"cupy", "matplotlib"} & sys.modules.keys())
with event.install_recorder("numba:compile") as compilations:
    X, y, cases = pickle.load(sys.stdin.buffer)
    pairs = [(new.fit(X, y, **data), old) for new, old, data in cases]
    predicted = [[model.predict(X).tolist() for model in pair] for pair in pairs]
print(json.dumps({"imported": imported, "compiled": len(compilations.buffer), "y": predicted}))
"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    cases = [(new, clone(new).fit(X, y, **data), data) for new, data in FITS]
    expected = [2 * [old.predict(X).tolist()] for _, old, _ in cases]
    # An empty CuPy, so that an attempt to import it would succeed.
    (folder := tmp_path_factory.mktemp("modules")).joinpath("cupy.py").touch()
    command = sys.executable, "-c", SCRIPT, folder
    output = subprocess.check_output(command, input=pickle.dumps((X, y, cases)))
    return json.loads(output) | {"expected": expected}


def test_imports_leave_cupy_and_matplotlib_alone(report):
    assert report["imported"] == []


def test_nothing_is_compiled_again(report):
    assert report["compiled"] == 0


def test_fitted_and_unfitted_pickles_load(report):
    assert report["y"] == report["expected"]

"""Fits that are killed and resumed, and files that must not be trusted."""

import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.base import ClassifierMixin, clone
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import sklearn_mtl as mtl
from sklearn_mtl._engine import _batch
from sklearn_mtl._flat._single_task import STLClassifier
from sklearn_mtl._hierarchical._guided import _alternation
from sklearn_mtl._saving import _checkpoints
from sklearn_mtl._saving._checkpoints import checkpoints

from ..fitted_models import RECIPES, assert_outputs, outputs
from ..oracles import dense, small_corpora

X, y, EXTERNAL = small_corpora(n_classes=100, n_samples=300, n_features=500)

KILLED_FIT = """
import os, signal, sys
from sklearn.callback import FitCallback
from sklearn_mtl import TLNeighborhoodClassifier, checkpoints
from tests.oracles import small_corpora

class Killer(FitCallback):
    def on_fit_task_end(self, estimator, context):
        if context.parent.task_name == "target classes" and context.task_id == 1:
            os.kill(os.getpid(), signal.SIGKILL)

X, y, external = small_corpora(n_classes=100, n_samples=300, n_features=500)
with checkpoints(sys.argv[1]):
    TLNeighborhoodClassifier(n_jobs=2).set_callbacks(Killer()).fit(X, y, external=external)
"""


@pytest.fixture
def solved(monkeypatch):
    """Has an item for each block that is really solved."""
    calls, solve_block = [], _batch.solve_block
    monkeypatch.setattr(_batch, "solve_block", lambda *a: calls.append(1) or solve_block(*a))
    step = _alternation.solve_classes
    monkeypatch.setattr(_alternation, "solve_classes", lambda *a: calls.append(1) or step(*a))
    return calls


def assert_same(model, expected):
    np.testing.assert_array_equal(dense(model.coef_), dense(expected.coef_), strict=True)
    np.testing.assert_array_equal(model.intercept_, expected.intercept_)
    assert (model.n_iter_, model.dual_gap_) == (expected.n_iter_, expected.dual_gap_)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_killed_fit_resumes(tmp_path, solved):
    command = [sys.executable, "-c", KILLED_FIT, tmp_path]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    with checkpoints(tmp_path):
        resumed = mtl.TLNeighborhoodClassifier().fit(X, y, external=EXTERNAL)
    assert len(solved) == 2  # Of the second stage's four blocks.
    assert_same(resumed, mtl.TLNeighborhoodClassifier(random_state=0).fit(X, y, external=EXTERNAL))


@pytest.mark.parametrize(
    "name", [name for name, each in RECIPES.items() if isinstance(each.estimator, ClassifierMixin)]
)
def test_every_classifier_resumes_without_a_seed(name, tmp_path, solved):
    recipe = RECIPES[name]
    expected = outputs(recipe.fit(), recipe.X_test)
    n_blocks = len(solved)
    with checkpoints(tmp_path):
        recipe.fit(clone(recipe.estimator).set_params(random_state=None))
        assert bool(n_blocks) == any(tmp_path.iterdir())
        solved.clear()
        model = recipe.fit(clone(recipe.estimator).set_params(random_state=None))
    assert not solved
    assert_outputs(model, recipe.X_test, expected)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content, other: b"",
        lambda content, other: content[:-100],
        lambda content, other: content[:900] + bytes([content[900] ^ 1]) + content[901:],
        lambda content, other: other,
    ],
    ids=["empty", "truncated", "one bit", "another block"],
)
def test_a_damaged_file_is_replaced(damage, tmp_path, solved):
    with checkpoints(tmp_path):
        expected = STLClassifier().fit(X, y)
        one, other, *_ = tmp_path.iterdir()
        one.write_bytes(damage(one.read_bytes(), other.read_bytes()))
        for _ in range(2):
            assert_same(STLClassifier().fit(X, y), expected)
    assert len(solved) == 4 + 1


def test_files_of_another_fit_are_neither_used_nor_removed(tmp_path, solved, monkeypatch):
    changed = X.copy()
    changed.data[-1] *= 1.001
    (tmp_path / "notes.txt").write_text("mine")
    parameters = [
        *({}, {"alpha": 1}, {"prune": 0.1}, {"tol": 0.01}, {"loss": "hinge"}, {"max_iter": 999}),
        *({"random_state": 1}, {"intercept_scaling": 2}),
    ]
    with checkpoints(tmp_path):
        for own in parameters:
            STLClassifier(**own).fit(X, y)
        for data in [(changed, y), (X, np.roll(y, 1)), (X, y, np.linspace(1, 2, len(y)))]:
            STLClassifier().fit(*data)
        monkeypatch.setattr(_checkpoints, "_version", lambda: b"later")
        STLClassifier().fit(X, y)
    assert len(solved) == 4 * (len(parameters) + 4) == len(list(tmp_path.glob("*.block")))
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_pipeline_in_a_search_on_threads(tmp_path, solved):
    pipeline = make_pipeline(TfidfTransformer(), STLClassifier())
    search = GridSearchCV(pipeline, {"stlclassifier__alpha": [0.1, 1]}, cv=KFold(2), n_jobs=2)
    with checkpoints(tmp_path):
        with parallel_config(backend="threading"):
            first = clone(search).fit(X, y)
        solved.clear()
        search.set_params(n_jobs=1).fit(X, y)
    assert not solved
    assert search.best_score_ == first.best_score_


def fits_in(folder):
    return len({path.name.partition("-")[0] for path in folder.iterdir()})


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_the_folder_reaches_the_workers_for_the_block_only(backend, tmp_path):
    few, model = y % 6, make_pipeline(TfidfTransformer(), STLClassifier())
    # More jobs than joblib hands out at first: it takes the rest in a thread of its own.
    options = {"cv": KFold(6), "n_jobs": 2, "return_estimator": True}
    with parallel_config(backend):
        cross_validate(model, X, few, **options)  # The workers are older than the block.
        with checkpoints(tmp_path / "folds"):
            returned = cross_validate(model, X, few, **options)["estimator"][0]
            assert b"folds" not in pickle.dumps([model, returned, clone(model)])
        with checkpoints(tmp_path / "classes"):  # This one clones in its workers.
            OneVsRestClassifier(STLClassifier(), n_jobs=2).fit(X, few)
        for later in model, returned:
            cross_validate(later, X, y % 5, **options)
    assert (fits_in(tmp_path / "folds"), fits_in(tmp_path / "classes")) == (6, 6)


def test_other_threads_are_left_alone(tmp_path):
    def fit_in(folder):
        with checkpoints(folder):
            STLClassifier().fit(X, y)

    with checkpoints(tmp_path / "main"), ThreadPoolExecutor(1) as pool:
        pool.submit(STLClassifier().fit, X, y).result()
        pool.submit(fit_in, tmp_path / "own").result()
    assert (fits_in(tmp_path / "main"), fits_in(tmp_path / "own")) == (0, 1)


def test_scikit_learns_settings_play_no_part(tmp_path):
    with checkpoints(tmp_path), config_context(pairwise_dist_chunk_size=128):
        STLClassifier().fit(X, y)
    assert fits_in(tmp_path) == 1


def test_a_checkpoint_is_a_saved_file(tmp_path):
    with checkpoints(tmp_path):
        model = STLClassifier().fit(X, y % 6)
    (path,) = tmp_path.iterdir()
    weights, *_ = mtl.load(path)[path.name]
    assert sorted(dense(weights)[:, :-1].tolist()) == sorted(dense(model.coef_).tolist())


def test_the_gpu_resumes_from_its_own_files(emulator, tmp_path):
    model = STLClassifier(device="cuda", tol=0.1)
    with checkpoints(tmp_path):
        expected = clone(model).fit(X[:60], np.arange(60) % 34)
        min(tmp_path.iterdir()).unlink()
        for _ in range(2):
            assert_same(model.fit(X[:60], np.arange(60) % 34), expected)
        model.set_params(device="cpu").fit(X[:60], np.arange(60) % 34)
    assert len(list(tmp_path.iterdir())) == 4


def test_nothing_is_left_on_afterwards(tmp_path):
    before = get_config()
    with checkpoints(tmp_path / "new" / "folder"):
        assert get_config() == before
    first, second = STLClassifier().fit(X, y), STLClassifier().fit(X, y)
    assert not any((tmp_path / "new" / "folder").iterdir())
    assert (first.intercept_ != second.intercept_).any()


def test_a_bad_folder_is_refused_at_once_and_a_lost_one_only_warns(tmp_path):
    folder = tmp_path / "folder"
    with checkpoints(folder):
        folder.rmdir()
        folder.write_text("in the way")
        with pytest.warns(UserWarning, match="could not be saved"):
            assert_same(STLClassifier().fit(X, y), STLClassifier(random_state=0).fit(X, y))
    with pytest.raises(FileExistsError), checkpoints(folder):
        pass

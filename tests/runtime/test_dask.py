"""Fits on a real cluster of processes, and on joblib's multiprocessing backend."""

import gc
import os
import signal
import time
from collections import Counter

import numpy as np
import pytest
from joblib import delayed, parallel_config
from sklearn.base import clone
from sklearn.callback import FitCallback
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold

import sklearn_mtl as mtl
from sklearn_mtl._engine._design import Design
from sklearn_mtl._runtime import _dask, _memory
from sklearn_mtl._runtime._parallel import run_jobs
from sklearn_mtl._similarity._neighbors import _search

from ..fitted_models import RECIPES, assert_outputs, outputs
from ..oracles import dense, small_corpora

distributed = pytest.importorskip("distributed")

X, y, EXTERNAL = small_corpora(n_classes=330, n_samples=2000, n_features=3000)
FEW_ROUNDS = pytest.mark.filterwarnings("ignore:After .* rounds")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=scheduler, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    client.wait_for_workers(2)
    return lambda: parallel_config(backend="dask")


@pytest.fixture
def traffic(client, monkeypatch):
    """What is handed to dask: (worker, object) for each scatter, and the size of each job."""
    sent, sizes, scatter, submit = [], [], client.scatter, client.submit

    def scattering(item, **options):
        if isinstance(item, _dask._Parcel):
            sent.append((*options["workers"], item.content))
        return scatter(item, **options)

    def submitting(function, *args, **options):
        sizes.extend(len(order.pickled) for order in args if function is _dask.run_job)
        return submit(function, *args, **options)

    monkeypatch.setattr(client, "scatter", scattering)
    monkeypatch.setattr(client, "submit", submitting)
    return sent, sizes


class AfterBlock(FitCallback):
    """A callback that acts once, when a block has arrived."""

    def __init__(self, number, action):
        self.left, self.action = number, action

    def on_fit_task_end(self, estimator, context):
        self.left -= context.task_name == "block"
        if not self.left:
            self.left = -1
            self.action()


def fit(model):
    model = clone(model).set_params(random_state=0) if model.random_state is None else model
    return model.fit(X, y, **{"external": EXTERNAL} if hasattr(model, "k") else {})


def assert_same(model, expected):
    np.testing.assert_array_equal(dense(model.coef_), dense(expected.coef_), strict=True)
    np.testing.assert_array_equal(model.intercept_, expected.intercept_)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("name", RECIPES)
def test_every_estimator_gives_the_local_result(name, on_cluster):
    recipe = RECIPES[name]
    grids = {"alphas", "alpha_stars"} & recipe.estimator.get_params().keys()
    if grids:
        small = clone(recipe.estimator).set_params(cv=2, **dict.fromkeys(grids, (0.1,)))
        recipe = recipe._replace(estimator=small)
    expected = outputs(recipe.fit(), recipe.X_test)
    with on_cluster():
        assert_outputs(recipe.fit(), recipe.X_test, expected)


@pytest.mark.parametrize(
    ("model", "n_designs"),
    [
        (mtl.STLClassifier(), 1),
        (mtl.TLNeighborhoodClassifier(), 2),
        (mtl.MTLNeighborhoodClassifier(), 1),
        (mtl.HierCostClassifier(), 1),
        (mtl.RecursiveRegularizationClassifier(max_iter=3), 1),
        (mtl.STLClassifierCV(alphas=[0.1, 1], cv=2), 5),  # Each fold has held-out rows too.
    ],
    ids=repr,
)
@FEW_ROUNDS
def test_each_design_travels_once_to_each_worker(model, n_designs, on_cluster, traffic):
    sent, sizes = traffic
    with on_cluster():
        spread = fit(model)
    assert_same(spread, fit(model))
    designs = Counter((worker, id(item)) for worker, item in sent if isinstance(item, Design))
    assert list(designs.values()) == 2 * n_designs * [1]
    if isinstance(model, mtl.STLClassifier | mtl.HierCostClassifier):
        assert np.median(sizes) < 4 * len(y)  # No array with an entry for each row.


@FEW_ROUNDS
def test_copies_outlast_dasks_tidying_but_not_the_fit(client, on_cluster, traffic):
    sent, _ = traffic
    model = mtl.RecursiveRegularizationClassifier(max_iter=2, random_state=0)
    with on_cluster():
        fit(model.set_callbacks(AfterBlock(11, client.amm.run_once)))  # Between two rounds.
    assert model.n_iter_ > 1
    assert sum(isinstance(item, Design) for _, item in sent) == 2
    sent.clear()
    gc.collect()
    wait_until(lambda: not any(client.has_what().values()))


def test_an_array_that_changes_between_calls_is_sent_again(on_cluster):
    values = np.zeros(3)
    with on_cluster():
        for expected in (3, 6):
            values += 1
            assert list(run_jobs(4 * [delayed(np.sum)(values)], None, [values])) == 4 * [expected]


def test_neighbours_are_searched_on_the_cluster(on_cluster, traffic, monkeypatch):
    monkeypatch.setattr(_search, "_MIN_SHARED_WORK", 0)
    search = mtl.TanimotoNeighbors().fit(X)
    with on_cluster():
        found = search.kneighbors(X[:300])
    assert traffic[1]
    np.testing.assert_array_equal(found, search.kneighbors(X[:300]))


def test_a_search_spreads_its_fits(on_cluster):
    def search():
        model = mtl.TLNeighborhoodClassifier(random_state=0)
        grid = GridSearchCV(model, {"alpha": [0.1, 1]}, cv=KFold(2), error_score="raise")
        return grid.fit(X, y, external=EXTERNAL)

    expected = search()
    with on_cluster():
        spread = search()
    scores = "mean_test_score"
    assert spread.cv_results_[scores].tolist() == expected.cv_results_[scores].tolist()
    assert_same(spread.best_estimator_, expected.best_estimator_)


def test_checkpoints_of_a_cluster_serve_one_machine(on_cluster, tmp_path):
    search = GridSearchCV(mtl.STLClassifier(), {"alpha": [1]}, cv=KFold(2))
    with mtl.checkpoints(tmp_path):
        with on_cluster():
            spread = clone(search).fit(X, y)
        files = {path: path.stat().st_ino for path in tmp_path.iterdir()}
        assert len({path.name.partition("-")[0] for path in files}) == 3  # Two folds and the refit.
        assert_same(search.fit(X, y).best_estimator_, spread.best_estimator_)
    assert files == {path: path.stat().st_ino for path in tmp_path.iterdir()}


def test_one_job_stays_here(on_cluster, traffic):
    with on_cluster():
        fit(mtl.STLClassifier(n_jobs=1))
    assert traffic == ([], [])


def test_errors_and_warnings_reach_the_caller(on_cluster):
    with on_cluster():
        with pytest.raises(ValueError, match="Lower base"):
            fit(mtl.HierCostClassifier(cost="etrd", base=1e9))
        with pytest.warns(ConvergenceWarning):
            fit(mtl.STLClassifier(max_iter=1, tol=1e-5))


def test_workers_too_small_for_the_data_are_refused(client, on_cluster, monkeypatch):
    info = client.scheduler_info(n_workers=-1)
    for worker in info["workers"].values():
        worker["memory_limit"] = 100_000
    monkeypatch.setattr(client, "scheduler_info", lambda n_workers: info)
    monkeypatch.setattr(_memory, "NEGLIGIBLE", 0)
    with on_cluster(), pytest.raises(MemoryError, match=r"each worker, and 0\.1 MB is available"):
        fit(mtl.STLClassifier())


def test_workers_that_all_die_on_receiving_the_data_end_the_fit(client, on_cluster):
    inputs = _dask._Inputs(client, [])
    gone = [_dask._Missing(f"gone-{number}", {}) for number in range(7)]
    for missing in gone[:-1]:
        inputs.supply(missing)
    with pytest.raises(RuntimeError, match="keep dying"):
        inputs.supply(gone[-1])


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
@pytest.mark.parametrize("n_killed", [1, 2])
def test_workers_killed_during_the_fit(n_killed, client, on_cluster, traffic, monkeypatch):
    """If both die, no copy of the data is left, and the rest is done by workers that join late."""
    (sent, _), pids, pack, packed = traffic, client.run(os.getpid), _dask._Inputs.pack, []

    def packing(inputs, job):
        packed.append(job)
        if len(packed) == 8:  # Of 11 blocks, at least four are done, and four are not yet sent.
            for worker in pids if n_killed == 2 else [sent[0][0]]:
                os.kill(pids[worker], signal.SIGKILL)
        return pack(inputs, job)

    monkeypatch.setattr(_dask._Inputs, "pack", packing)
    with on_cluster():
        model = fit(mtl.STLClassifier())
    assert_same(model, fit(mtl.STLClassifier()))
    assert len(packed) == 11
    if n_killed == 2:
        assert sent[-1][0] not in pids
    wait_until(lambda: len(client.nthreads().keys() - pids.keys()) == n_killed)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_backend_that_cannot_stream_results():
    with parallel_config(backend="multiprocessing", n_jobs=2):
        model = fit(mtl.STLClassifier())
    assert_same(model, fit(mtl.STLClassifier()))

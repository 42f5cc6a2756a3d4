"""Callbacks, verbose output and interruption."""

import os
import signal
import sys
import threading
from functools import partial

import numpy as np
import pytest
from sklearn import config_context
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_mtl import STLClassifier, TLNeighborhoodClassifier
from sklearn_mtl._engine import _block

from ..oracles import small_corpora

X, y, EXTERNAL = small_corpora(n_classes=70, n_samples=200, n_features=500)


class Recorder(FitCallback):
    def __init__(self):
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"<{context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.events.append(f"{context.task_name}>")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_callbacks_hear_of_every_block(n_jobs):
    recorder = Recorder()
    STLClassifier(n_jobs=n_jobs).set_callbacks(recorder).fit(X, y)
    stage = ["<target classes", *3 * ["<block", "block>"], "target classes>"]
    assert recorder.events == ["setup", "<fit", *stage, "fit>", "teardown"]


def test_stock_callbacks(capsys):
    monitor = ScoringMonitor(scoring_train="accuracy")
    model = TLNeighborhoodClassifier().set_callbacks(ProgressBar(), monitor)
    model.fit(X, y, external=EXTERNAL)
    assert "neighbour tasks" in capsys.readouterr().out
    assert model.score(X, y) in [row.get("accuracy") for row in monitor.get_logs().train_scores]


@pytest.mark.parametrize("routing", [False, True])
def test_a_monitor_scores_with_the_weights(routing):
    weights, scorer = np.arange(len(y)) % 3, get_scorer("accuracy")
    with config_context(enable_metadata_routing=routing):
        if routing:
            scorer.set_score_request(sample_weight=True)
        monitor = ScoringMonitor(scoring_train={"hits": scorer})
        model = STLClassifier(alpha=100).set_callbacks(monitor).fit(X, y, sample_weight=weights)
    (row,) = monitor.get_logs().train_scores
    assert row["hits"] == model.score(X, y, weights) != model.score(X, y)


def test_callbacks_propagate_from_a_search(capsys):
    search = GridSearchCV(STLClassifier(), {"alpha": [1, 2]}, cv=KFold(2))
    search.set_callbacks(ProgressBar(max_propagation_depth=1)).fit(X, y)
    assert "STLClassifier" in capsys.readouterr().out


def test_verbose(capsys):
    STLClassifier().fit(X, y)
    assert capsys.readouterr().out == ""
    STLClassifier(verbose=1).fit(X, y)
    assert "block 3 of 3" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_fit_and_its_threads(n_jobs, monkeypatch, request):
    workers, first = set(), threading.Lock()

    def never_converge(*_):
        workers.add(threading.current_thread())
        if first.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)
        return True

    monkeypatch.setattr(_block.Progress, "goes_on", never_converge)
    # A job that a shell started in the background ignores the signal.
    request.addfinalizer(partial(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    model = STLClassifier(n_jobs=n_jobs)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    for worker in workers - {threading.current_thread()}:
        worker.join(timeout=60)
        assert not worker.is_alive()
    assert not hasattr(model, "n_features_in_")

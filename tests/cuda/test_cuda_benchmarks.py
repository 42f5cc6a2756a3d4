"""The GPU benchmarks and their report, at a tiny size in the emulator."""

import inspect
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

pytest.importorskip("asv_runner")

from benchmarks import gpu, gpu_report


@pytest.fixture
def tiny(emulator, monkeypatch):
    """Shrink the data, time one run of each, and lend NumPy and SciPy to CuPy's routes."""
    sizes = {
        "SHAPES": {"dmoz": (70, 33, 300, 20), "centroids": (60, 20, 300, 20)},
        "N_QUERIES": 6,
        "CPU_THREADS": 1,
        "COPIED": 100,
    }
    for name, value in sizes.items():
        monkeypatch.setattr(gpu, name, value)
    monkeypatch.setattr(gpu.SmallProblems, "params", (gpu.SmallProblems.params[0], [(12, 3)]))
    monkeypatch.setattr(gpu, "best_time", lambda f, repeats=1, timed=gpu.best_time: timed(f, 1))

    vars(emulator).update(arange=np.arange, stack=np.stack, concatenate=np.concatenate)
    emulator.asnumpy, emulator.copyto = np.asarray, lambda to, source: to.set(source.get())
    emulator.cuda.runtime.deviceSynchronize = lambda: None
    emulator.cuda.runtime.getDeviceProperties = lambda _: {"name": b"Emulator"}
    sparse = SimpleNamespace(csr_matrix=sp.csr_array)
    for name, module in {"cupyx.scipy.sparse": sparse, "torch": None, "cuml": None}.items():
        monkeypatch.setitem(sys.modules, name, module)


def test_the_table_has_a_figure_from_every_benchmark(tiny, capsys):
    status = gpu_report.main(["--table-only"])
    _, _, *lines = capsys.readouterr().out.splitlines()
    assert status == 0, lines
    assert len(lines) == len(list(gpu_report.rows()))
    for line in lines:
        title, figure = line[:54], line[54:64]
        if "torch" in title or "cuml" in title:  # They have no stand-in.
            assert "skipped" in line
        elif "difference" in title or "excess" in title:
            assert line.endswith("met")
        else:
            assert float(figure) > 0


def test_the_report_lists_every_tracked_benchmark():
    suites = [suite for _, suite in inspect.getmembers(gpu, inspect.isclass)]
    tracked = {f for suite in suites for name, f in vars(suite).items() if name.startswith("track")}
    assert {row[1].__func__ for row in gpu_report.rows()} == tracked


def test_the_timed_benchmarks_use_the_card(tiny, emulator):
    suite = gpu.Neighbors()
    suite.setup()
    timed = [f for name, f in inspect.getmembers(suite) if name.startswith("time_")]
    assert timed
    for benchmark in timed:
        emulator.launches.clear()
        benchmark()
        assert emulator.launches


def test_a_row_that_fails_or_misses_is_shown_and_the_others_run(tiny, monkeypatch, capsys):
    class Suite(gpu.OnCard):
        def track(self, divisor):
            return 6 / divisor

    rows = [("Row", Suite().track, (divisor,), ">=", 3) for divisor in (0, 3, 2)]
    monkeypatch.setattr(gpu_report, "rows", lambda: rows)
    assert gpu_report.main(["--table-only"]) == 1
    failed, missed, met = capsys.readouterr().out.splitlines()[2:]
    assert "FAILED: ZeroDivisionError" in failed
    assert (missed.split()[-1], met.split()[-1]) == ("missed", "met")


def test_without_a_card_the_report_says_so(emulator):
    emulator.cuda.is_available = lambda: False
    assert "CuPy finds none" in gpu_report.main([])


def test_the_report_stops_at_a_failed_check_and_at_its_deadline(capfd):
    table = "-c", "print('table')"
    assert gpu_report.run_in_time([("-c", "exit(3)"), table], 60) == 3
    assert "Stopped" in gpu_report.run_in_time([("-c", "import time; time.sleep(60)"), table], 0.1)
    assert not capfd.readouterr().out
    assert gpu_report.run_in_time([table, table], 60) == 0
    assert capfd.readouterr().out.split() == ["table", "table"]

"""What every benchmark needs: the real data sets, and a stopwatch for ratios."""

import os
import time
from pathlib import Path

from asv_runner.benchmarks.mark import SkipNotImplemented


def data_folder(name):
    """Return the folder of a real data set under SKLEARN_MTL_DATA, or skip the benchmark."""
    if "SKLEARN_MTL_DATA" not in os.environ:
        raise SkipNotImplemented("SKLEARN_MTL_DATA is not set")
    return Path(os.environ["SKLEARN_MTL_DATA"]) / name


def best_time(function, repeats=3):
    """Return the shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)

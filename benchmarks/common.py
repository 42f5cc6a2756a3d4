"""What every benchmark needs: the real data sets, a stopwatch for ratios, and scores."""

import itertools
import os
import re
import sys
import time
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.metrics import f1_score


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


def mean_time(function, seconds=0.05):
    """Return the time of one call, repeating quick ones for about this many seconds."""
    if (first := best_time(function, 1)) > 10 * seconds:
        return first
    number = int(seconds / 2 / first) + 1
    return min(timeit.repeat(function, number=number, repeat=2)) / number


def traced_peak(function):
    """Return the most bytes that Python, NumPy and numba held at once for the call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def f1_scores(truth, predicted):
    """Micro-F1, which for one label a row is the accuracy, and macro-F1."""
    return {
        average: 100 * f1_score(truth, predicted, average=average, zero_division=0)
        for average in ("micro", "macro")
    }


def accuracy_and_macro_f1(truth, predicted):
    """Macro-F1 is over the true classes, leaving out those that are only predicted."""
    macro = f1_score(truth, predicted, labels=np.unique(truth), average="macro")
    return {"accuracy": 100 * np.mean(truth == predicted), "macro": 100 * macro}


def print_figures(benchmarks):
    """Print the `figures` of the class named on the command line, for the cases that match."""
    benchmark = benchmarks[sys.argv[1]]()
    for case in itertools.product(*benchmark.params):
        if re.search("".join(sys.argv[2:]), " ".join(case)):
            start, figures = time.process_time(), benchmark.figures(*case)
            shown = ", ".join(f"{key} {value:.1f}" for key, value in figures.items())
            print(*case, f": {shown} ({time.process_time() - start:.0f} s)", flush=True)

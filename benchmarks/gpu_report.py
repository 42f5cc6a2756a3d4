"""Check the kernels against the CPU on your card, then print the GPU benchmarks' table.

    pip install -e '.[test,cuda12]'   # or cuda13
    python -m benchmarks.gpu_report

It ends within ten minutes: rows are printed as they come, and what has not run by then is left
out. The exit status is 0 if the checks pass and every row ran, whether or not it met its target.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path

from asv_runner.benchmarks.mark import SkipNotImplemented

from sklearn_mtl._cuda import _runtime, check_device

from . import gpu

#: Leaves time to start and to stop within ten minutes.
SECONDS = 580
CHECKS = "-m", "pytest", "-q", "tests/cuda", "-k", "gpu and not emulator"
TABLE = "-m", __spec__.name, "--table-only"
LINE = "{:<54} {:>9}  {:<9} {}"


def rows():
    """Yield ``(title, benchmark, its parameters, "<=" or ">=", target)``, the slowest last."""
    neighbors, training = gpu.Neighbors(), gpu.Training()
    yield "Search: difference from the CPU", neighbors.track_largest_difference, (), "<=", 1e-6
    yield "Search: speed-up over the CPU", neighbors.track_speedup_over_cpu, (), ">=", 10
    yield "Training: excess objective", training.track_excess_objective, (), "<=", 1e-3
    yield "Training: seconds", training.track_fit_seconds, (), "<=", 10
    yield "Training: share of a copy's bandwidth", training.track_share_of_bandwidth, (), "", ""
    for job, shape in product(*gpu.SmallProblems.params):
        title = "Slowdown of {}: {:,} rows, {} classes".format(job, *shape)
        yield title, gpu.SmallProblems().track_slowdown, (job, shape), "<=", 2
    for peer in gpu.PEERS:
        yield f"Search: speed-up over {peer}", gpu.Peers().track_speedup, (peer,), ">=", 2
    yield "Training: speed-up over the CPU", training.track_speedup_over_cpu, (), ">=", 3


def print_table():
    """Return whether every benchmark ran or was skipped."""
    show, all_ran = partial(print, flush=True), True
    show(LINE.format("Benchmark", "Measured", "Target", ""))
    for title, benchmark, parameters, relation, target in rows():
        measured = verdict = ""
        try:
            benchmark.__self__.setup(*parameters)
            value = benchmark(*parameters)
        except SkipNotImplemented as reason:
            verdict = f"skipped: {reason}"
        except Exception as error:  # A card too small for one row still measures the others.
            verdict, all_ran = f"FAILED: {type(error).__name__}: {error}", False
        else:
            measured = f"{value:.3g}"
            if relation:
                is_met = value <= target if relation == "<=" else value >= target
                verdict = "met" if is_met else "missed"
        show(LINE.format(title, measured, f"{relation} {target}", verdict))
    return all_ran


def run_in_time(stages, seconds):
    """Run Python with each stage's arguments until one fails. Return the exit status or a message.

    They are processes because nothing else can stop a kernel that hangs.
    """
    deadline, root = time.monotonic() + seconds, Path(__file__).parents[1]
    for arguments in stages:
        try:
            left = deadline - time.monotonic()
            stage = subprocess.run([sys.executable, *arguments], cwd=root, timeout=left)
        except subprocess.TimeoutExpired:
            return f"Stopped after {seconds} s. With --table-only there is no time limit."
        if stage.returncode:
            return stage.returncode
    return 0


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table-only", action="store_true", help="no checks, and no time limit")
    options = parser.parse_args(arguments)
    try:
        check_device("cuda")
    except (ImportError, RuntimeError) as error:
        return str(error)
    if not options.table_only:
        return run_in_time([CHECKS, TABLE], SECONDS)
    card = _runtime.cupy().cuda.runtime.getDeviceProperties(_runtime.current_card())["name"]
    print(f"{card.decode()}, beside {gpu.CPU_THREADS} threads on {os.cpu_count()} logical CPUs")
    return 0 if print_table() else 1


if __name__ == "__main__":
    sys.exit(main())

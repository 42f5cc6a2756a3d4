"""
The thesis's experiment
=======================

Compare the 11 models of Naik's thesis on classes of low, medium and high size, with no hashing and
with each hasher. Each run draws classes, splits their documents 3:1:1, tunes every model on the
validation part and scores it on the test part.

The folder holds the target corpus as ``train.*`` and the external corpus as ``external.*``: both in
JSON Lines (``.jsonl``), or both in LSHTC's format, compressed or not. Results are saved as they
come, so the same command resumes an interrupted experiment. The plots need matplotlib. The
steps are in the folder ``examples/thesis``.
"""

import argparse
from functools import partial
from pathlib import Path

from thesis.data import draw_split, group_classes, read_counts
from thesis.protocol import ALPHAS, GROUPS, PULLS, list_trials
from thesis.report import HASHER_SIZES, collect, report
from thesis.trials import Results, run_trials


def make_parser():
    parser = argparse.ArgumentParser(
        description=__doc__.split("\n\n", 1)[1],
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("--out", type=Path, default=Path("thesis_results"), help="where results are saved")
    add("--runs", type=int, default=5, help="at least 2")
    add("--timed-runs", type=int, default=5, help="runs whose tuned models are refitted and timed")
    add("--bounds", type=int, nargs=3, default=[5, 10, 30], help="each group's smallest class size")
    add("--max-classes", type=int, default=32, help="classes drawn from a group; 0 for all")
    add(
        "--per-neighbor",
        type=int,
        default=20,
        help="external documents drawn for each neighbour class; 0 for the whole external corpus",
    )
    add("--hashers", nargs="*", choices=HASHER_SIZES, default=[*HASHER_SIZES], help="any or none")
    add("--hashed-groups", nargs="+", choices=GROUPS, default=["low", "high"], help="where to hash")
    add("--document-id", action="store_true", help="feature 0 is an id, as in LSHTC1's files")
    return parser


def main():
    parser = make_parser()
    options = parser.parse_args()
    if options.runs < 2 or options.max_classes == 1:
        parser.error("An experiment needs at least two runs and two classes.")
    if min(options.timed_runs, options.max_classes, options.per_neighbor) < 0:
        parser.error("--timed-runs, --max-classes and --per-neighbor cannot be negative.")
    if not 0 < options.bounds[0] < options.bounds[1] < options.bounds[2]:
        parser.error("--bounds must be positive and increasing.")
    try:
        X, y, external = read_counts(options.folder, options.document_id)
        groups = group_classes(y, options.bounds)
        settings = {
            "data": [[*matrix.shape, matrix.nnz] for matrix in (X, external.X)],
            "sampling": [options.bounds, options.max_classes, options.per_neighbor],
            "grids": [ALPHAS, PULLS],
        }
        scores = Results(options.out / "scores.jsonl", settings)
        times = Results(options.out / "times.jsonl", settings)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print("Classes:", ", ".join(f"{len(classes)} {group}" for group, classes in groups.items()))

    trials = list_trials(options.runs, options.hashers, options.hashed_groups)
    timed_trials = [trial for trial in trials if trial.run < options.timed_runs]
    draw = partial(draw_split, X, y, external, groups, options.max_classes, options.per_neighbor)
    run_trials(trials, timed_trials, draw, scores, times)
    report(collect(trials, scores, times), options.hashers, options.hashed_groups, options.out)


if __name__ == "__main__":
    main()

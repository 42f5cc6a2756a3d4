"""
The thesis's experiment
=======================

Compare the 11 models of Naik's thesis on classes of low, medium and high size, with no hashing and
with each hasher. Each run draws classes, splits their documents 3:1:1, tunes every model on the
validation part and scores it on the test part.

The folder holds the target corpus as ``train.*`` and the external corpus as ``external.*``: both in
JSON Lines (``.jsonl``), or both in LSHTC's format, compressed or not. Results are saved as they
come, so the same command resumes an interrupted experiment. The plots need matplotlib.
"""

import argparse
import json
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.utils.validation import has_fit_parameter

from sklearn_mtl import (
    BBitMinwiseHasher,
    Corpus,
    LocalitySensitiveHasher,
    MTLNeighborhoodClassifier,
    OnePermutationHasher,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)
from sklearn_mtl.datasets import load_lshtc_files, load_text_corpus
from sklearn_mtl.metrics import thesis_report
from sklearn_mtl.model_selection import train_validation_test_split

# The protocol
# ------------

GROUPS = ("low", "medium", "high")
KS = (2, 5)
MODELS = {
    "STL": STLClassifier(),
    **{f"SSL k={k}": SSLNeighborhoodClassifier(k) for k in KS},
    **{
        f"{name}-{pooling.upper()} k={k}": classifier(k, pooling=pooling)
        for name, classifier in [
            ("TL", TLNeighborhoodClassifier),
            ("MTL", MTLNeighborhoodClassifier),
        ]
        for pooling, k in product(["npa", "ina"], KS)
    },
}
# Ties go to the first value of each grid, which is the estimators' default.
ALPHAS = (0.01, 0.001, 0.1)
PULLS = (0.5, 0.1, 2.5)  # alpha_star / alpha


class Hashing(NamedTuple):
    name: str
    size: int = 0
    b: int = 0

    def hasher(self, seed):
        if self.name == "LSH":
            return LocalitySensitiveHasher(self.size, random_state=seed)
        hasher = {"bMH": BBitMinwiseHasher, "OPH": OnePermutationHasher}[self.name]
        return hasher(self.b, self.size, random_state=seed)


# The tables have every model at the thesis's sizes. The plots have two models at many sizes.
UNHASHED = Hashing("none")
TABULATED = [UNHASHED, Hashing("LSH", 4000), Hashing("bMH", 500, 4), Hashing("OPH", 500, 4)]
PLOTTED = [
    *(Hashing("LSH", size) for size in (2000, 4000, 8000, 16000)),
    *map(Hashing._make, product(["bMH", "OPH"], [125, 250, 500], [4, 8])),
]
PLOTTED_MODELS = ("STL", "MTL-NPA k=2")


class Trial(NamedTuple):
    group: str
    run: int
    hashing: Hashing
    model: str


def list_trials(n_runs, hashers, hashed_groups):
    hashings = dict.fromkeys(TABULATED + PLOTTED)
    return [
        Trial(group, run, hashing, model)
        for run, group, hashing in product(range(n_runs), GROUPS, hashings)
        if hashing == UNHASHED or (hashing.name in hashers and group in hashed_groups)
        for model in (MODELS if hashing in TABULATED else PLOTTED_MODELS)
    ]


# The data
# --------


def read_counts(folder, document_id):
    """Return the target's word counts and labels, and the external corpus in the same columns."""
    paths = [find_file(folder, "train"), find_file(folder, "external")]
    if ".jsonl" in paths[0].name.lower():
        (texts, labels), (external_texts, external_labels) = map(load_text_corpus, paths)
        counts = CountVectorizer(dtype=np.float32).fit_transform(texts + external_texts)
        X, X_external = counts[: len(texts)], counts[len(texts) :]
    else:
        X, labels, X_external, external_labels = load_lshtc_files(
            paths, multilabel=True, document_id=document_id, dtype=np.float32
        )
    if any(len(own) != 1 for own in labels):
        raise ValueError(f"The experiment needs exactly one label for each document of {paths[0]}.")
    return X, np.ravel(labels), Corpus(X_external, external_labels)


def find_file(folder, stem):
    paths = [path for path in folder.iterdir() if path.name.lower().startswith(f"{stem}.")]
    if len(paths) != 1:
        raise ValueError(f"{folder} must hold one file named {stem}.*; it has {len(paths)}.")
    return paths[0]


def group_classes(y, bounds):
    """Return the classes of each group, given the smallest class size of each."""
    classes, sizes = np.unique(y, return_counts=True)
    positions = np.digitize(sizes, bounds) - 1
    groups = {group: classes[positions == index] for index, group in enumerate(GROUPS)}
    for group, members in groups.items():
        if len(members) < 2:
            raise ValueError(
                f"The {group} group has {len(members)} classes and needs two. Choose other "
                f"--bounds: the classes have {sizes.min()} to {sizes.max()} documents."
            )
    return groups


@dataclass(frozen=True)
class Split:
    """The training, validation and test parts of one run, and its external corpus."""

    X: dict[str, Any]
    y: dict[str, Any]

    @property
    def external(self):
        return Corpus(self.X["external"], self.y["external"])

    def transform(self, transformer):
        transformer.fit(sp.vstack([self.X["train"], self.X["external"]]))
        return Split({part: transformer.transform(X) for part, X in self.X.items()}, self.y)

    def tfidf(self):
        """Weight the words that the training part or the external corpus has, and drop the rest."""
        words = np.union1d(self.X["train"].indices, self.X["external"].indices)
        known = Split({part: X[:, words] for part, X in self.X.items()}, self.y)
        return known.transform(TfidfTransformer(sublinear_tf=True))

    def fit(self, model):
        borrowed = {"external": self.external} if has_fit_parameter(model, "external") else {}
        return model.fit(self.X["train"], self.y["train"], **borrowed)

    def score(self, model, part):
        return thesis_report(self.y[part], model.predict(self.X[part]), labels=model.classes_)


def draw_split(X, y, external, groups, max_classes, per_neighbor, group, seed):
    rng = np.random.default_rng(seed)
    rows = np.isin(y, rng.permutation(groups[group])[: max_classes or None])
    parts = train_validation_test_split(X[rows], y[rows], random_state=seed)
    names = ["train", "validation", "test", "external"]
    split = Split(
        dict(zip(names, [*parts[:3], external.X], strict=True)),
        dict(zip(names, [*parts[3:], external.y], strict=True)),
    )
    return (keep_neighbors(split, per_neighbor, rng) if per_neighbor else split).tfidf()


def keep_neighbors(split, per_neighbor, rng):
    """Cut the external corpus down to a sample of each class that the training part is near."""
    matched = split.tfidf().fit(SSLNeighborhoodClassifier(max(KS), random_state=0))
    neighbors = set(np.concatenate(matched.neighbors_).tolist())
    labels = [[label for label in own if label in neighbors] for own in split.y["external"]]
    rows, counts = [], Counter()
    for row in rng.permutation(len(labels)):
        if any(counts[label] < per_neighbor for label in labels[row]):
            rows.append(row)
            counts.update(labels[row])
    return Split(
        split.X | {"external": split.X["external"][rows]},
        split.y | {"external": [set(labels[row]) for row in rows]},
    )


# The trials
# ----------


class Results(dict):
    """The figures of each trial, kept in a JSON Lines file whose first line is the settings."""

    def __init__(self, path, settings):
        self.path = path
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings) + "\n")
        saved, *lines = path.read_text().splitlines()
        if saved != json.dumps(settings):
            raise ValueError(f"{path} was made with other settings, {saved}. Choose another --out.")
        for (group, run, hashing, model), figures in map(json.loads, lines):
            self[Trial(group, run, Hashing(*hashing), model)] = figures

    def add(self, trial, figures):
        self[trial] = figures
        with self.path.open("a") as file:
            file.write(json.dumps([trial, figures]) + "\n")


def with_splits(trials, draw):
    """Yield each trial with its split, which is drawn and hashed once for all its models."""
    for (group, run), of_run in groupby(trials, lambda trial: (trial.group, trial.run)):
        split = draw(group, run)
        sizes = ", ".join(f"{X.shape[0]} {part}" for part, X in split.X.items())
        print(f"Run {run + 1}, {group}: {sizes} documents; {split.X['train'].shape[1]} words")
        for hashing, alike in groupby(of_run, lambda trial: trial.hashing):
            hashed = split if hashing == UNHASHED else split.transform(hashing.hasher(run))
            for trial in alike:
                yield trial, hashed


def make_model(trial, parameters):
    return clone(MODELS[trial.model]).set_params(**parameters, n_jobs=1, random_state=trial.run)


def tune_and_score(trial, split, scores):
    if hasattr(MODELS[trial.model], "alpha_star"):
        # The costly models start from the alpha that STL chose on the same data.
        alpha = scores[trial._replace(model="STL")]["parameters"]["alpha"]
        grid = [{"alpha": alpha, "alpha_star": pull * alpha} for pull in PULLS]
    else:
        grid = [{"alpha": alpha} for alpha in ALPHAS]
    fits = ((parameters, split.fit(make_model(trial, parameters))) for parameters in grid)
    parameters, model = max(fits, key=lambda fit: split.score(fit[1], "validation")["macro_f1"])
    return split.score(model, "test") | {"parameters": parameters}


def time_fit(trial, split, scores):
    model = make_model(trial, scores[trial]["parameters"])
    began = time.process_time()
    split.fit(model)
    return {"seconds": time.process_time() - began}


def run_trials(trials, timed_trials, draw, scores, times):
    for trial, split in with_splits([trial for trial in trials if trial not in scores], draw):
        scores.add(trial, tune_and_score(trial, split, scores))
    untimed = [trial for trial in timed_trials if trial not in times]
    for index, (trial, split) in enumerate(with_splits(untimed, draw)):
        if index == 0:  # Load the compiled code before any clock runs.
            split.fit(MTLNeighborhoodClassifier())
        times.add(trial, time_fit(trial, split, scores))


# Tables and plots
# ----------------

METRICS = {
    "micro_f1": "Micro-F1",
    "macro_precision": "Macro-P",
    "macro_recall": "Macro-R",
    "macro_f1": "Macro-F1",
    "macro_mcc": "MCC",
}
PLOTS = {"micro_f1": "Micro-F1, %", "macro_f1": "Macro-F1, %", "seconds": "CPU seconds for one fit"}
HASHER_SIZES = {"LSH": "Sampled columns", "bMH": "Permutations", "OPH": "Bins"}
LINE_STYLES = {0: "^-", 4: "o-", 8: "s--"}  # By b


def collect(trials, scores, times):
    """Map (figure, group, hashing, model) to the figure's value in each run."""
    runs = defaultdict(list)
    for trial in trials:
        figures = {metric: 100 * scores[trial][metric] for metric in METRICS}
        baseline = scores[trial._replace(model="STL")]
        figures["gain"] = figures["macro_f1"] - 100 * baseline["macro_f1"]
        for name, value in (figures | times.get(trial, {})).items():
            runs[name, trial.group, trial.hashing, trial.model].append(value)
    return dict(runs)


def format_tables(runs):
    """Yield a table for each group and hashing: the mean over runs and, in brackets, the sd."""
    columns = METRICS | {"gain": "Macro-F1 over STL"}
    for hashing, group in product(TABULATED, GROUPS):
        if ("gain", group, hashing, "STL") not in runs:
            continue
        rows = [["Model", *columns.values(), "CPU seconds"]]
        for model in MODELS:
            cells = [mean_and_sd(runs[name, group, hashing, model]) for name in columns]
            seconds = runs.get(("seconds", group, hashing, model))
            rows.append([model, *cells, f"{np.mean(seconds):.3f}" if seconds else "not timed"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rule = ["=" * width for width in widths]
        lines = [rule, rows[0], rule, *rows[1:], rule]
        table = "\n".join(" ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        yield f"Class size: {group}. Hashing: {hashing.name}.\n\n{table}\n"


def mean_and_sd(values):
    return f"{np.mean(values):.1f} ({np.std(values, ddof=1):.1f})"


def plot(runs, name, hashers, groups):
    """Plot the mean of a figure against each hasher's size, with a row for each group."""
    figure = Figure((2 + 2.4 * len(hashers), 1.5 + 2 * len(groups)), layout="constrained")
    grid = figure.subplots(len(groups), len(hashers), sharex="col", sharey="row", squeeze=False)
    for axes, (group, hasher) in zip(grid.flat, product(groups, hashers), strict=True):
        sizes = sorted({hashing.size for hashing in PLOTTED if hashing.name == hasher})
        bits = sorted({hashing.b for hashing in PLOTTED if hashing.name == hasher})
        for model, color in zip(PLOTTED_MODELS, ["C0", "C1"], strict=True):
            unhashed = np.mean(runs[name, group, UNHASHED, model])
            axes.axhline(unhashed, color=color, linestyle=":", label=f"{model}, no hashing")
            for b in bits:
                means = [np.mean(runs[name, group, Hashing(hasher, n, b), model]) for n in sizes]
                label = f"{model}, b={b}" if b else f"{model}, LSH"
                axes.plot(sizes, means, LINE_STYLES[b], color=color, markersize=4, label=label)
        axes.set(xscale="log", yscale="log" if name == "seconds" else "linear")
        axes.set_xticks(sizes, map(str, sizes))
        axes.set_xticks([], minor=True)
        axes.set(xlabel=f"{HASHER_SIZES[hasher]} ({hasher})", ylabel=f"{group.title()} class size")
        axes.label_outer()
    lines = {line.get_label(): line for axes in grid[0] for line in axes.lines}
    figure.legend(
        handles=[lines[key] for key in sorted(lines)], loc="outside lower center", ncols=2
    )
    figure.suptitle(PLOTS[name])
    return figure


def report(runs, hashers, hashed_groups, out):
    tables = "\n".join(format_tables(runs))
    print(f"\n{tables}\nThe results are in {out}.")
    (out / "tables.rst").write_text(tables)
    for name in PLOTS:
        if hashers and (name, hashed_groups[0], UNHASHED, "STL") in runs:
            plot(runs, name, hashers, hashed_groups).savefig(out / f"{name}.png", dpi=90)


# The command
# -----------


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

"""Tables and plots of the results."""

from collections import defaultdict
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from .protocol import GROUPS, MODELS, PLOTTED, PLOTTED_MODELS, TABULATED, UNHASHED, Hashing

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
        table = "\n".join(
            " ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
        )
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

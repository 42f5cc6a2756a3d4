"""Tuning, scoring and timing each trial, with the results saved as they come."""

import json
import time
from itertools import groupby

from sklearn.base import clone

from sklearn_mtl import MTLNeighborhoodClassifier

from .protocol import ALPHAS, MODELS, PULLS, UNHASHED, Hashing, Trial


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

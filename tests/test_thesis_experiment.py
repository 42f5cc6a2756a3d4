import importlib
import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from sklearn_mtl.datasets import make_transfer_corpora

SMALL = ["--runs", 2, "--bounds", 5, 8, 14, "--max-classes", 3, "--per-neighbor", 4]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The same generated corpora in both formats."""
    data = make_transfer_corpora(
        200,
        n_classes=20,
        n_external_samples=200,
        n_external_classes=20,
        n_features=1000,
        random_state=0,
    )
    folders = {name: tmp_path_factory.mktemp(name) for name in ("lshtc", "jsonl")}
    corpora = {
        "train": (data.X_train, data.y_train),
        "external": (data.X_external, data.y_external),
    }
    for name, (X, y) in corpora.items():
        y = np.unique(y, return_inverse=True)[1]
        dump_svmlight_file(X, y, str(folders["lshtc"] / f"{name}.txt"), zero_based=False)
        with (folders["jsonl"] / f"{name}.jsonl").open("w") as file:
            for counts, label in zip(X.toarray().astype(int), y.tolist(), strict=True):
                text = " ".join(f"w{word:04}" for word in np.arange(len(counts)).repeat(counts))
                print(json.dumps({"text": text, "labels": [label]}), file=file)
    return folders


@pytest.fixture
def example(monkeypatch):
    """The example's modules, with grids of one value to save time."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    main = importlib.import_module("thesis_experiment").main
    example = SimpleNamespace(main=main, **vars(sys.modules["thesis"]))
    monkeypatch.setattr(example.trials, "ALPHAS", [0.1])
    monkeypatch.setattr(example.trials, "PULLS", [0.5])
    return example


@pytest.fixture
def run(example, monkeypatch):
    def run(folder, out, *options):
        arguments = ["thesis_experiment.py", folder, "--out", out, *SMALL, *options]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        example.main()
        return (out / "scores.jsonl").read_text().splitlines()

    return run


def test_tables_and_plots(example, run, folders, tmp_path, monkeypatch):
    protocol = example.protocol
    models = {name: protocol.MODELS[name] for name in protocol.PLOTTED_MODELS}
    plotted = [hashing for hashing in protocol.PLOTTED if hashing.size in (125, 2000)]
    for module in (protocol, example.report):
        monkeypatch.setattr(module, "MODELS", models)
        monkeypatch.setattr(module, "PLOTTED", plotted)
    lines = run(folders["lshtc"], tmp_path, "--hashed-groups", "low", "--timed-runs", 1)
    tables = (tmp_path / "tables.rst").read_text()
    assert tables.count("MTL-NPA k=2") == 3 + 3
    assert "not timed" not in tables

    accuracies = [
        100 * figures["micro_f1"]
        for (group, _, hashing, model), figures in map(json.loads, lines[1:])
        if (group, hashing[0], model) == ("high", "none", "STL")
    ]
    assert np.mean(accuracies) > 70
    row = tables.split("high. Hashing: none.")[1].split("\nSTL")[1].split()
    assert row[:2] == [f"{np.mean(accuracies):.1f}", f"({np.std(accuracies, ddof=1):.1f})"]
    for name in ("micro_f1", "macro_f1", "seconds"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_formats_agree_and_an_interrupted_experiment_resumes(run, folders, tmp_path, capsys):
    options = ["--timed-runs", 0, "--hashers"]
    lines = run(folders["jsonl"], tmp_path / "a", *options)
    assert len(lines) == 1 + 2 * 3 * 11
    assert run(folders["lshtc"], tmp_path / "b", *options)[1:] == lines[1:]

    (tmp_path / "a" / "scores.jsonl").write_text("\n".join(lines[:-4]) + "\n")
    capsys.readouterr()
    assert run(folders["jsonl"], tmp_path / "a", *options) == lines
    assert capsys.readouterr().out.count("Run ") == 1

    with pytest.raises(SystemExit):
        run(folders["jsonl"], tmp_path / "a", "--per-neighbor", 5)
    assert "made with other settings" in capsys.readouterr().err


def test_tuning_sees_only_the_validation_part(example, monkeypatch):
    # A strong penalty predicts the larger class, which is right for the validation row alone.
    monkeypatch.setattr(example.trials, "ALPHAS", [0.01, 1000])
    X = {"train": [[1, 0]] * 5 + [[0, 1]], "validation": [[0, 1]], "test": [[0, 1]]}
    split = example.data.Split(X, {"train": list("aaaaab"), "validation": ["a"], "test": ["b"]})
    trial = example.protocol.Trial("low", 0, example.protocol.UNHASHED, "STL")
    figures = example.trials.tune_and_score(trial, split, {})
    assert (figures["parameters"], figures["micro_f1"]) == ({"alpha": 1000}, 0)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, ["--bounds", 5, 8, 500], "The high group has 0 classes"),
        ({}, ["--bounds", 8, 5, 14], "increasing"),
        ({}, ["--runs", 1], "two runs"),
        ({"train.svm": "1 1:1"}, [], "one file named train.*; it has 2"),
        ({"train.txt": "1,2 1:1"}, [], "exactly one label"),
    ],
)
def test_bad_input(run, folders, tmp_path, capsys, files, options, message):
    folder = shutil.copytree(folders["lshtc"], tmp_path / "data")
    for name, content in files.items():
        (folder / name).write_text(content)
    with pytest.raises(SystemExit):
        run(folder, tmp_path / "out", *options)
    assert message in capsys.readouterr().err

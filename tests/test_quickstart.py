import gzip
import json
import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "quickstart.py")


@pytest.fixture
def macro_f1(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [EXAMPLE, *map(str, arguments)])
        runpy.run_path(EXAMPLE, run_name="__main__")
        rows = re.findall(r"^(STL|MTL) +[\d.]+% +([\d.]+)%", capsys.readouterr().out, re.MULTILINE)
        return {name: float(score) for name, score in rows}

    return run


def test_generated_corpora(macro_f1):
    scores = macro_f1()
    assert scores["MTL"] > scores["STL"] + 3


def test_a_folder(macro_f1, tmp_path):
    files = {
        "train": {"cat": "cat", "dog": "dog"},
        "test": {"purr": "cat", "bark": "dog"},
        "external": {"cat purr": "feline", "purr": "feline", "dog bark": "wolf", "bark": "wolf"},
    }
    for name, documents in files.items():
        lines = [json.dumps({"text": text, "labels": [label]}) for text, label in documents.items()]
        (tmp_path / f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert macro_f1(tmp_path) == {"STL": 33.3, "MTL": 100.0}


@pytest.mark.parametrize(
    ("pair", "options"),
    [
        ("naics_uksic", []),
        ("naics_uksic", ["--train", "train_3shot"]),
        ("noc_onet", ["--train", "train_3shot"]),
        ("hwu64_clinc150", ["--train", "train_5shot"]),
        ("banking77_clinc150", ["--train", "train_5shot"]),
    ],
)
def test_real_pairs(macro_f1, data_folder, pair, options):
    scores = macro_f1(data_folder / pair, *options)
    assert scores.keys() == {"STL", "MTL"}
    assert min(scores.values()) > 30  # Chance is below 2.

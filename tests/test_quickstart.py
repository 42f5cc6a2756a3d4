import gzip
import json
import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = str(Path(__file__).parents[1] / "examples" / "quickstart.py")


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [EXAMPLE, *map(str, arguments)])
        runpy.run_path(EXAMPLE, run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


def macro_f1(output):
    rows = re.findall(r"^(Words|TextClassifier).*% +([\d.]+)%$", output, re.MULTILINE)
    return {name: float(score) for name, score in rows}


def best_labels(output):
    return dict(re.findall(r"^(\S.*?) +\d+%  (\S+)", output, re.MULTILINE))


def test_the_sample_files(run):
    assert best_labels(run()) == {
        "childrens dentist": "111",
        "nursing assistant": "112",
        "drives a taxicab": "212",
        "bakery worker": "311",
        "head chef": "312",  # It has a name and no example.
    }


def test_a_spreadsheet_keeps_its_zeros_and_quoted_cells(run, write):
    table = 'Job;Code\r\n"crêpe; pastry";01\r\nbus driver;02 \r\n;\r\n"crêpe\nmaker";\r\n'
    options = "--text", "Job", "--label", "Code", "--encoding", "cp1252"
    assert best_labels(run(write("jobs.csv", table, "cp1252"), *options)) == {"crêpe maker": "01"}


@pytest.mark.parametrize("top", ["", "sep={0}\n", 'Our "pets"{0}\n{0}\n'])
@pytest.mark.parametrize("mark", [",", ";", "\t", "|", ", "])
def test_any_delimiter_and_titles(run, write, top, mark):
    table = top + 'Text{0}Label\n"purr, mew"{0}cat\nbark{0}"dog"\n"bark; growl"{0}\n'
    assert best_labels(run(write("pets.csv", table.format(mark)))) == {"bark; growl": "dog"}


def test_na_is_a_label_or_a_blank_as_told(run, write):
    path = write("regions.csv", "text,label\nparis,EU\ntokyo,AS\nparis texas,NA\ntokyo bay,\n")
    assert best_labels(run(path, "--blank", "NA")) == {"paris texas": "EU", "tokyo bay": "AS"}
    assert best_labels(run(path, "--blank", "")) == {"tokyo bay": "AS"}


def test_a_fully_labelled_file_is_scored(run, write):
    rows = [f"{word} {i},{word.upper()}" for word in ("purr", "bark", "oink") for i in range(5)]
    output = run(write("pets.csv", "\n".join(["text,label", *rows])))
    assert "On 3 held-out texts" in output
    assert macro_f1(output) == {"Words": 100, "TextClassifier": 100}


def test_prefixes_are_ancestors_only_if_asked(run, write, capsys):
    texts = write("texts.csv", "text,label\nfood,\n")
    codes = write("codes.csv", "code,name\n1,food\n11,food baker\n2,driver\n")
    assert best_labels(run(texts, "--codes", codes, "--prefixes")) == {"food": "11"}
    assert best_labels(run(texts, "--codes", codes, "--no-prefixes")) == {"food": "1"}
    with pytest.raises(SystemExit):
        run(texts, "--codes", codes)
    assert "Is 1 the parent of 11?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("code,name,parent\n1,food,n/a\n", "the parent 'n/a' is not among the codes"),
        ("code,name,Parent ID\n1,food,\n2,bread,1\n", "rename 'parent id' to 'parent'"),
    ],
)
def test_bad_code_lists_are_refused(run, write, capsys, content, message):
    with pytest.raises(SystemExit):
        run("--codes", write("codes.csv", content))
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "needs a header"),
        ("job;code\npurr;cat\n", "--text"),
        ("Pets\ntext,label\npurr, purr,cat\n", "line 3: more cells"),
        ("text,label\npurr,cat\nbark,NA\n", '--blank "NA"'),
        ("text,label\npurr,cat\nmew,Cat\n", "'Cat' and 'cat' look alike"),
        ("text,label\npurr,cat\nmew,cat.\n", "look alike"),
        ("text,label\npurr, purr,cat\n", "line 2: more cells"),
        ('text,label\n"purr,cat\nbark,dog\n', "unexpected end of data"),
        ("text,label\ncrêpe,food\n", "--encoding"),
        ("text,label\npurr,cat\nbark,dog\n", "none can be held out"),
    ],
)
def test_bad_files_are_refused(run, write, capsys, content, message):
    with pytest.raises(SystemExit):
        run(write("texts.csv", content, "cp1252"))
    assert message in capsys.readouterr().err


def test_a_folder(run, tmp_path):
    files = {
        "train": {"cat": "cat", "dog": "dog"},
        "test": {"purr": "cat", "bark": "dog"},
        "external": {"cat purr": "feline", "purr": "feline", "dog bark": "wolf", "bark": "wolf"},
    }
    for name, documents in files.items():
        lines = [json.dumps({"text": text, "labels": [label]}) for text, label in documents.items()]
        (tmp_path / f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    assert macro_f1(run(tmp_path)) == {"Words": 33.3, "TextClassifier": 100.0}


@pytest.mark.parametrize(
    ("pair", "options"),
    [
        ("naics_uksic", []),
        ("noc_onet", ["--train", "train_3shot"]),
        ("hwu64_clinc150", ["--train", "train_5shot"]),
        ("banking77_clinc150", ["--train", "train_5shot"]),
    ],
)
def test_real_pairs(run, data_folder, pair, options):
    scores = macro_f1(run(data_folder / pair, *options))
    assert scores["TextClassifier"] > scores["Words"] > 30  # Chance is below 2.

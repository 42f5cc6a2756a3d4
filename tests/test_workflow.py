import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_review_widens_what_is_coded(capsys):
    runpy.run_path(str(EXAMPLES / "workflow.py"))
    output = capsys.readouterr().out
    before, after = re.findall(r"Full codes (\d+)%.*right (\d+)%", output)
    assert int(after[0]) > int(before[0]) + 10
    assert min(int(before[1]), int(after[1])) >= 95
    assert "Parts of the score" in output
    assert "Accepted: ['11']" in output


def test_mapie_and_cleanlab(capsys):
    pytest.importorskip("mapie")
    pytest.importorskip("cleanlab")
    found = runpy.run_path(str(EXAMPLES / "sets_and_label_errors.py"))
    assert 87 <= int(re.search(r"true label: (\d+)%", capsys.readouterr().out)[1]) <= 96
    assert found["sets"].sum(axis=1).mean() < 1.5
    assert found["is_suspect"][:5].sum() >= 4
    assert found["is_suspect"][5:].sum() <= 3

"""A kernel's cache follows the compiled code that it uses, and nothing else."""

import sys
from importlib import import_module

import pytest

from sklearn_mtl._runtime import _jit

HEAD = "from sklearn_mtl._runtime import inlined, kernel\n"
FILES = {
    "__init__.py": "",
    "low/__init__.py": "from .outer import outer\nfrom .plain import OFFSET, describe",
    "low/inner.py": HEAD + "@inlined\ndef inner(x): return x * 2",
    "low/outer.py": HEAD + "from . import inner\n@inlined\ndef outer(x): return inner.inner(x)",
    "low/plain.py": "OFFSET = 1\ndef describe(): return 'old'",
    "high/__init__.py": "",
    "high/other.py": HEAD + "@kernel\ndef other(): return 'old'",
    "high/user.py": HEAD
    + "from ..low import OFFSET, describe, outer\n@kernel\ndef run(x): return outer(x) + OFFSET",
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that imports the package afresh, and gives a result and its cache hits."""
    for name, text in FILES.items():
        (path := tmp_path / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run():
        kernel = import_module("toy.high.user").run
        result = kernel(10), sum(kernel.stats.cache_hits.values())
        _jit._digest.cache_clear()
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        return result

    return run


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("low/inner.py", "* 2", "* 3", (31, 0)),
        ("low/plain.py", "= 1", "= 5", (25, 0)),
        ("low/plain.py", "old", "new", (21, 1)),
        ("high/other.py", "old", "new", (21, 1)),
    ],
)
def test_what_an_edit_recompiles(name, old, new, expected, run, tmp_path):
    assert run() == (21, 0)
    (tmp_path / "toy" / name).write_text(FILES[name].replace(old, new))
    assert run() == expected

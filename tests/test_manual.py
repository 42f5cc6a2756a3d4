"""pytest runs the manual's doctests, so Python in any other form would go untested."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
#: These show parts of the source, and code that needs a card.
UNTESTED = {"architecture.rst", "gpu.rst"}


def test_all_python_in_the_manual_is_in_doctests():
    pages = [ROOT / "README.rst", *(ROOT / "docs").glob("*.rst")]
    assert len(pages) > 1
    assert {page.name for page in pages if "code-block:: python" in page.read_text()} <= UNTESTED

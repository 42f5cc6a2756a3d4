"""Sphinx configuration. The build needs no network and runs no example."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

from sphinx import addnodes

import sklearn_mtl

project = "sklearn_mtl"
release = sklearn_mtl.__version__
copyright = "the sklearn_mtl developers"

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
default_role = "py:obj"
html_theme = "furo"
html_title = project

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "plot_gallery": "False",
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "min_reported_time": 1,
    "within_subsection_order": "FileNameSortKey",
}


def write_api_index(app, config):
    """List ``__all__`` of the package and of each of its public modules."""
    found = pkgutil.iter_modules(sklearn_mtl.__path__, "sklearn_mtl.")
    page = "API reference\n=============\n"
    for name in ["sklearn_mtl", *(module.name for module in found if "._" not in module.name)]:
        page += f"\n{name}\n{'-' * len(name)}\n\n.. automodule:: {name}\n\n"
        page += ".. autosummary::\n   :toctree:\n   :nosignatures:\n\n"
        page += "".join(f"   {member}\n" for member in import_module(name).__all__)
    path = Path(app.srcdir, "api", "index.rst")
    path.parent.mkdir(exist_ok=True)
    path.write_text(page)


def escape_types(app, what, name, member, options, lines):
    """In a type such as "array of shape (n_features_in_,)", a final underscore is not a link."""
    for number, line in enumerate(lines):
        if field := re.fullmatch(r"(\w[\w, ]* : )([^`]*)", line):
            lines[number] = field[1] + re.sub(r"_\b", r"\\_", field[2])


def unlink_inherited(app, env, node, text):
    """Inherited docstrings link into scikit-learn's manual. Keep the words of such links."""
    return (
        text if node.get("refdoc", "").startswith("api/") and node["refdomain"] == "std" else None
    )


def skip_routing(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn adds for metadata routing."""
    return True if name.endswith(("_request", "_routing")) else None


def list_pages_once(app, doctree):
    """Keep only the first mention of a page, so that ``*`` in a toctree means "the other pages"."""
    listed = set()
    for toctree in doctree.findall(addnodes.toctree):
        toctree["entries"] = [entry for entry in toctree["entries"] if entry[1] not in listed]
        toctree["includefiles"] = [page for page in toctree["includefiles"] if page not in listed]
        listed.update(toctree["includefiles"])


def setup(app):
    app.connect("config-inited", write_api_index)
    app.connect("autodoc-process-docstring", escape_types, priority=400)  # Before numpydoc.
    app.connect("doctree-read", list_pages_once, priority=400)
    app.connect("missing-reference", unlink_inherited)
    app.connect("autodoc-skip-member", skip_routing)

"""
Suggest labels for your texts
=============================

Train a `~sklearn_mtl.TextClassifier`, and print its best three labels for each new text.

Name a CSV file with the columns ``text`` and ``label``. Rows with a blank label get suggestions. If
there are none, a fifth of the rows are held out and scored. A code list is a CSV file with the
columns ``code``, ``name`` and perhaps ``parent``. With no argument, the files in ``data`` are used.

Or name a folder with ``train.jsonl.gz`` and ``test.jsonl.gz``, and any of ``external.jsonl.gz``,
``hierarchy.tsv`` and ``label_names.tsv``.
"""

import argparse
import csv
import re
import unicodedata
from itertools import product
from pathlib import Path

from sklearn.pipeline import make_pipeline

from sklearn_mtl import Corpus, Hierarchy, NgramVectorizer, STLClassifier, TextClassifier
from sklearn_mtl.datasets import load_hierarchy, load_text_corpus
from sklearn_mtl.metrics import thesis_report
from sklearn_mtl.model_selection import RareClassKFold

DATA = Path(__file__).parent / "data"
N_SCORED_SHOWN = 10
MAX_TITLE_LINES = 50
#: What R, databases and spreadsheets write for a missing value.
MISSING = re.compile(r"(?i)n/?a|nan|null|\\N|#(N/A|[A-Z/0]+[!?])")


def find_header(path, lines, columns):
    """Return the place of the first line that has the columns, and its delimiter."""
    for (place, line), mark in product(enumerate(lines[:MAX_TITLE_LINES]), ",;\t|"):
        start = line[: csv.field_size_limit()]
        (cells,) = csv.reader([start], delimiter=mark, skipinitialspace=True)
        header = [cell.strip().casefold() for cell in cells]
        if all(header.count(name) == 1 for name in columns):
            return place, mark
    raise ValueError(
        f"{path} needs a header that has each of {columns} once, and starts {lines[:1]!r:.80}. "
        "See --text, --label and --encoding."
    )


def read_table(path, columns, options):
    """Return a dict for each row below the header that is not blank."""
    with open(path, newline="", encoding=options.encoding) as file:
        try:
            lines = file.readlines()
        except UnicodeError as error:
            raise ValueError(f"{path}: {error}. Pass --encoding, such as cp1252.") from error
    place, mark = find_header(path, lines, columns)
    lines[:place] = ["\n"] * place
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"{path}, line {reader.line_num}: {error}.") from error
    (_, header), *rows = [(line, row) for line, row in rows if any(row)]
    header = [name.casefold() for name in header]
    for line, row in rows:
        if any(row[len(header) :]):
            raise ValueError(f"{path}, line {line}: more cells than headers. Quote the text.")
    return [dict(zip(header, row + [""] * len(header), strict=False)) for _, row in rows]


def read_codes(options):
    """Return a code list as arguments of TextClassifier."""
    rows = [row for row in read_table(options.codes, ["code", "name"], options) if row["code"]]
    names = {row["code"]: row["name"] for row in rows}
    if any("parent" in row for row in rows):
        edges = [(row["parent"], row["code"]) for row in rows if row["parent"]]
        if unlisted := [parent for parent, _ in edges if parent not in names]:
            raise ValueError(f"{options.codes}: the parent {unlisted[0]!r} is not among the codes.")
        hierarchy = Hierarchy.from_edges(edges, list(names))
    elif alike := [name for row in rows[:1] for name in row if "parent" in name]:
        raise ValueError(f"{options.codes}: rename {alike[0]!r} to 'parent', or remove it.")
    else:
        hierarchy = Hierarchy.from_codes(names)
        if len(hierarchy.edges) and options.prefixes is None:
            parent, child = hierarchy.to_edges()[0]
            raise ValueError(
                f"Is {parent} the parent of {child}? Pass --prefixes or --no-prefixes."
            )
        if not options.prefixes:
            hierarchy = Hierarchy.from_edges([], list(names))
    return {"hierarchy": hierarchy, "label_names": names}


def check_labels(labels, options):
    """Refuse labels that may stand for none, or for each other."""
    spellings = {}
    for label in sorted(labels):
        if MISSING.fullmatch(label) and "" not in options.blank:
            raise ValueError(f'Pass --blank "{label}" if that means no label, or else --blank "".')
        plain = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        if (other := spellings.setdefault(plain, label)) != label:
            raise ValueError(
                f"The labels {other!a} and {label!a} look alike. Spell them the same, or list both "
                "in --codes."
            )


def read_csv(options):
    """Return the training rows, the new rows with any true labels, and further sources."""
    text, label = options.text.casefold(), options.label.casefold()
    rows = read_table(options.path, [text, label], options)
    blanks = ["", *options.blank]
    known = [row for row in rows if row[label] not in blanks]
    new = [row[text] for row in rows if row[label] in blanks]
    texts, labels = [row[text] for row in known], [row[label] for row in known]
    sources = read_codes(options) if options.codes else {}
    check_labels(set(labels).difference(sources.get("label_names", ())), options)
    if new:
        return (texts, labels), (new, None), sources
    if len(set(labels)) == len(labels):
        raise ValueError("No label has two rows, so none can be held out. Add rows with no label.")
    folds = RareClassKFold(min(5, len(texts) - len(set(labels)) + 1), shuffle=True, random_state=0)
    parts = next(folds.split(texts, labels))
    return *(([texts[i] for i in part], [labels[i] for i in part]) for part in parts), sources


def read_folder(options):
    """Return the same as ``read_csv``."""
    folder, sources = options.path, {}
    if (path := folder / "external.jsonl.gz").exists():
        sources["external"] = Corpus(*load_text_corpus(path))
    if (path := folder / "hierarchy.tsv").exists():
        sources["hierarchy"] = load_hierarchy(path, dtype=str)
    if (path := folder / "label_names.tsv").exists():
        with open(path, newline="", encoding=options.encoding) as file:
            sources["label_names"] = dict(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    parts = [load_text_corpus(folder / f"{name}.jsonl.gz") for name in (options.train, "test")]
    return *((texts, list(map(tuple, labels))) for texts, labels in parts), sources


def print_scores(models, texts, labels):
    print(f"\nOn {len(texts):,} held-out texts:\n\n{'model':14}  micro-F1  macro-F1")
    for name, model in models.items():
        scores = thesis_report(labels, model.predict(texts))
        print(f"{name:14}  {scores['micro_f1']:8.1%}  {scores['macro_f1']:8.1%}")


def print_suggestions(model, texts):
    names = model.label_names or {}
    print(f"\n{'text':40}  chance  suggestion")
    suggestions = model.predict_top_k(texts, 3, probabilities=True)
    for text, labels, chances in zip(texts, *suggestions, strict=True):
        for place, (label, chance) in enumerate(zip(labels, chances, strict=True)):
            line = f"{'' if place else text:40.40}  {chance:6.0%}  {label} {names.get(label, '')}"
            print("".join(c if c.isprintable() else " " for c in line).rstrip())


def main(options):
    if options.path is None:
        options.path, options.codes = DATA / "jobs.csv", options.codes or DATA / "codes.csv"
    train, (texts, truth), sources = (read_folder if options.path.is_dir() else read_csv)(options)
    print(f"Training on {len(train[0]):,} texts. The first run also compiles the solver.")
    model = TextClassifier(**sources, encoder=options.encoder, n_jobs=-1, random_state=0)
    model.fit(*train)
    if truth is not None:
        baseline = make_pipeline(NgramVectorizer(), STLClassifier(random_state=0)).fit(*train)
        print_scores({"Words alone": baseline, "TextClassifier": model}, texts, truth)
        texts = texts[:N_SCORED_SHOWN]
    print_suggestions(model, texts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n", 2)[2])
    parser.add_argument("path", nargs="?", type=Path, help="a CSV file, or a folder")
    parser.add_argument("--codes", type=Path, help="a code list for the CSV file")
    parser.add_argument(
        "--prefixes",
        action=argparse.BooleanOptionalAction,
        help="in a code list without parents, a code's prefixes are its ancestors",
    )
    parser.add_argument("--text", default="text", help="the header of the texts")
    parser.add_argument("--label", default="label", help="the header of the labels")
    parser.add_argument("--blank", action="append", default=[], help="a label that means none")
    parser.add_argument("--encoding", default="utf-8-sig")
    parser.add_argument("--encoder", help="such as sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--train", default="train", help="a folder's training file, less .jsonl.gz")
    try:
        main(parser.parse_args())
    except (ImportError, LookupError, OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")

"""Labelled texts in JSON Lines files."""

import gzip
import json
import os
import zlib
from pathlib import Path
from typing import Any


def load_text_corpus(path: str | os.PathLike[str]) -> tuple[list[str], list[list[str | int]]]:
    """Read labelled documents from a JSON Lines file.

    Each line is an object such as ``{"text": "Peat extraction", "labels": ["08.92"]}``. Other
    fields and blank lines are ignored, and a label outside a list counts as a list of one.

    Parameters
    ----------
    path : path-like
        A UTF-8 file, compressed with gzip if its name ends in ``.gz``.

    Returns
    -------
    texts : list of str
        The documents.
    labels : list of list of {str, int}
        The labels of each document.

    Examples
    --------
    >>> from sklearn_mtl.datasets import load_text_corpus
    >>> texts, labels = load_text_corpus("naics_uksic/train.jsonl.gz")  # doctest: +SKIP
    >>> y = [first for first, *others in labels]  # doctest: +SKIP
    """
    texts, labels = [], []
    opener: Any = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        try:
            for number, line in enumerate(file, start=1):
                if not line.isspace():
                    text, its_labels = _parse(line, f"{path}, line {number}")
                    texts.append(text)
                    labels.append(its_labels)
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text: {error}.") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is not a whole gzip file: {error}.") from None
    if not texts:
        raise ValueError(f"{path} holds no documents.")
    return texts, labels


def _parse(line: str, place: str) -> tuple[str, list[str | int]]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{place}: expected one JSON object on each line ({error.msg}, column {error.pos + 1})."
        ) from None
    if not isinstance(record, dict):
        raise ValueError(f"{place}: expected one JSON object on each line; got {record!r:.60}.")
    fields = {key.lower(): value for key, value in record.items()}
    if "text" not in fields or "labels" not in fields:
        raise ValueError(f"{place}: expected the fields 'text' and 'labels'; got {list(record)}.")
    text, labels = fields["text"], fields["labels"]
    if not isinstance(text, str):
        raise ValueError(f"{place}: 'text' must be a string; got {text!r:.60}.")
    if not isinstance(labels, list):
        labels = [labels]
    for label in labels:
        if type(label) not in (str, int):
            raise ValueError(f"{place}: labels must be strings or integers; got {label!r:.60}.")
    return text, labels

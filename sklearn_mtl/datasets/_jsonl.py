"""Labelled texts in JSON Lines files."""

import json
from typing import Any

from ._text import BadLine, Source, open_text

_DECODER = json.JSONDecoder()


def load_text_corpus(
    path: Source, *, text: str = "text", labels: str = "labels", encoding: str = "utf-8-sig"
) -> tuple[list[str], list[list[str | int]]]:
    """Read labelled documents from a JSON Lines file.

    Each line is an object such as ``{"text": "Peat extraction", "labels": ["08.92"]}``. Other
    fields and blank lines are ignored, and a label outside a list counts as a list of one.

    Parameters
    ----------
    path : path-like or binary file
        A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is decompressed.
    text, labels : str, default="text" and "labels"
        The names of the two fields. Case counts only where it tells fields apart.
    encoding : str, default="utf-8-sig"
        The encoding of the text.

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
    if not (isinstance(text, str) and isinstance(labels, str)):
        raise ValueError(f"text and labels must each name a field; got {text!r} and {labels!r}.")
    texts, label_lists = [], []
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, start=1):
            if not line.isspace():
                its_text, its_labels = _parse(line, number, text, labels)
                texts.append(its_text)
                label_lists.append(its_labels)
    if not texts:
        raise ValueError(f"{path} holds no documents.")
    return texts, label_lists


def _parse(
    line: str, number: int, text_field: str, label_field: str
) -> tuple[str, list[str | int]]:
    try:
        record = _decode(line)
    except json.JSONDecodeError as error:
        raise BadLine(
            number, f"expected one JSON object on each line ({error.msg}, column {error.pos + 1})."
        ) from None
    if not isinstance(record, dict):
        raise BadLine(number, f"expected one JSON object on each line; got {record!r:.60}.")
    try:
        text, labels = record[text_field], record[label_field]
    except KeyError:
        text, labels = _ignoring_case(record, number, text_field, label_field)
    if not isinstance(text, str):
        raise BadLine(number, f"{text_field!r} must be a string; got {text!r:.60}.")
    if not isinstance(labels, list):
        labels = [labels]
    for label in labels:
        if type(label) not in (str, int):
            raise BadLine(number, f"labels must be strings or integers; got {label!r:.60}.")
    return text, labels


def _decode(line: str) -> Any:
    """Do as `json.loads`, which spends half of a short line's time looking for spaces around it."""
    if line[0] == "{":
        record, end = _DECODER.raw_decode(line)
        if line[end:] == "\n":
            return record
    return json.loads(line)


def _ignoring_case(record: dict, number: int, text_field: str, label_field: str) -> list[Any]:
    keys = {key.lower(): key for key in record}
    found = [
        name if name in record else keys.get(name.lower()) for name in (text_field, label_field)
    ]
    if None in found:
        raise BadLine(
            number,
            f"expected the fields {text_field!r} and {label_field!r}; got {list(record)}. Name "
            "two of these as text= and labels=.",
        )
    return [record[name] for name in found]

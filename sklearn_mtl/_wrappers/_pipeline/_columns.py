"""Carrying a corpus that has only some of the target's columns through transformers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from ..._data import Corpus, frame_like, holds_texts, n_rows
from ..._runtime import Array, MatrixLike, safe_indexing
from ._steps import first_step, keeps_columns


class PartialCorpus(Corpus):
    """A corpus with filler in it, from which no step may learn.

    ``absent`` marks the columns of filler. It marks none once a step has mixed them with others.
    """

    def __init__(self, X: MatrixLike, y: MatrixLike, absent: Array) -> None:
        super().__init__(X, y)
        self.absent = absent


def absent_columns(corpus: Corpus) -> Array:
    """Return the mask of the columns that hold filler."""
    return corpus.absent if isinstance(corpus, PartialCorpus) else np.zeros(_width(corpus.X), bool)


def align(step: Any, X: MatrixLike, corpus: Corpus) -> Corpus:
    """Return the corpus in the form of ``X``, where one of them is a frame."""
    reader = first_step(step)
    if not hasattr(X, "columns"):
        is_text_frame = hasattr(corpus.X, "columns") and _width(corpus.X) == 1
        if is_text_frame and not isinstance(X, Iterator) and holds_texts(X):
            return Corpus(corpus.X[corpus.X.columns[0]], corpus.y)
        return corpus
    if holds_texts(corpus.X):
        corpus = Corpus(type(X)({_text_column(reader, X, corpus.X): list(corpus.X)}), corpus.y)
    # An imputer would fill blank columns, and later steps would take that for data.
    if isinstance(reader, ColumnTransformer | SimpleImputer) and hasattr(corpus.X, "columns"):
        return _with_all_columns(X, corpus)
    return corpus


def selections(step: ColumnTransformer, X: MatrixLike) -> Iterator[tuple[str, Any, Any]]:
    """Yield the name and transformer of each part that has any columns, and their position(s)."""
    remaining = set(range(X.shape[1]))
    for name, part, columns in step.transformers:
        columns = columns(X) if callable(columns) else columns
        if positions := _positions(X, columns):
            remaining -= set(positions)
            yield name, part, positions[0] if np.isscalar(columns) else positions
    if remaining:
        yield "remainder", step.remainder, sorted(remaining)


def transform_corpus(step: Any, corpus: Corpus) -> Corpus:
    """Transform a corpus by a fitted step. What comes of filler is zero, so it weighs nothing."""
    if keeps_columns(step):
        return corpus
    if not isinstance(corpus, PartialCorpus):
        return Corpus(step.transform(corpus.X), corpus.y)
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            corpus = transform_corpus(inner, corpus)
        return corpus

    X = step.transform(corpus.X)
    if isinstance(step, ColumnTransformer) and corpus.absent.any():
        absent: Array | None = _absent_blocks(step, corpus, _width(X))
    else:
        absent = _follow(step, corpus.absent)
    if absent is None:
        return PartialCorpus(X, corpus.y, np.zeros(_width(X), bool))
    if not absent.any():
        return Corpus(X, corpus.y)
    if absent.all():
        raise ValueError(
            f"The external corpus has none of the columns that {type(step).__name__} keeps."
        )
    return PartialCorpus(_zero(X, absent), corpus.y, absent)


def _width(X: MatrixLike) -> int:
    shape: Any = getattr(X, "shape", ())
    return shape[1] if len(shape) == 2 else 0


def _positions(X: MatrixLike, columns: Any) -> list[int]:
    """Resolve any way that a ``ColumnTransformer`` has to select columns."""
    if not hasattr(X, "columns"):
        return np.atleast_1d(np.arange(X.shape[1])[columns]).tolist()
    selected = safe_indexing(X, columns, axis=1)
    places = {name: place for place, name in enumerate(X.columns)}
    return [
        places[name] for name in ([selected.name] if np.isscalar(columns) else selected.columns)
    ]


def _text_column(reader: Any, X: MatrixLike, texts: MatrixLike) -> Any:
    """Return the one column of ``X`` that bare texts can stand for."""
    names = list(X.columns)
    if getattr(texts, "name", None) in names:
        return texts.name
    if isinstance(reader, ColumnTransformer) and len(names) > 1:
        # Vectorisers are given a column by itself, and other transformers a list.
        read = {
            names[positions]
            for _, part, positions in selections(reader, X)
            if isinstance(positions, int) and part != "drop"
        }
        names = list(read) or names
    if len(names) > 1:
        raise ValueError(
            "The external corpus has a text in each row, and X has several columns that it could "
            "be. Give the corpus as a data frame, in which that column has its name in X."
        )
    return names[0]


def _with_all_columns(X: MatrixLike, corpus: Corpus) -> Corpus:
    """Complete a frame with the first row of ``X``, which every transformer can read."""
    given = {
        name
        for name, is_filler in zip(corpus.X.columns, absent_columns(corpus), strict=True)
        if not is_filler and not _is_blank(corpus.X[name])
    }
    absent = np.array([name not in given for name in X.columns])
    if not absent.any() and isinstance(corpus, PartialCorpus):
        return corpus
    shared = [name for name in X.columns if name in given]
    if not shared:
        raise ValueError(f"The external corpus has none of the columns of X: {list(X.columns)}.")
    theirs = frame_like(X[shared], corpus.X)
    if not absent.any():
        return Corpus(theirs[shared], corpus.y)
    filler = safe_indexing(X, np.zeros(n_rows(theirs), int))
    return PartialCorpus(_assign(filler, {name: theirs[name] for name in shared}), corpus.y, absent)


def _is_blank(column: MatrixLike) -> bool:
    if hasattr(column, "isna"):
        return column.isna().all()
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null().all()


def _assign(frame: MatrixLike, columns: dict[Any, MatrixLike]) -> MatrixLike:
    merged = {name: columns.get(name, frame[name]) for name in frame.columns}
    # Without their indexes, pandas' columns are joined by position.
    return type(frame)({name: getattr(own, "array", own) for name, own in merged.items()})


def _absent_blocks(step: ColumnTransformer, corpus: PartialCorpus, width: int) -> Array:
    absent = np.zeros(width, bool)
    for name, part, columns in step.transformers_:
        block = step.output_indices_[name]
        if block.stop > block.start:
            read = corpus.absent[_positions(corpus.X, columns)]
            made = _follow(part, read)
            absent[block] = read.any() if made is None else made
    return absent


def _follow(step: Any, absent: Array) -> Array | None:
    """Return where the marked columns are after a step, if it keeps its columns apart."""
    if not absent.any():
        return None
    names = getattr(step, "feature_names_in_", [f"x{i}" for i in range(len(absent))])
    try:
        made = step.get_feature_names_out(names)
    except AttributeError:  # It, or a step inside it, does not name its output.
        return None
    marks = dict(zip(names, absent, strict=True))
    return np.array([marks[name] for name in made], bool) if marks.keys() >= set(made) else None


def _zero(X: MatrixLike, absent: Array) -> MatrixLike:
    if hasattr(X, "columns"):
        names = [name for name, is_filler in zip(X.columns, absent, strict=True) if is_filler]
        return _assign(X, dict.fromkeys(names, np.zeros(len(X))))
    if not sp.issparse(X):
        return np.where(absent, 0, X)
    X = X.tocsr(copy=True)
    X.data[absent[X.indices]] = 0
    X.eliminate_zeros()
    return X

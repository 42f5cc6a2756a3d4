"""One interface for whatever a user gives as ``encoder``."""

import copy
import os
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import murmurhash3_32
from sklearn.utils.validation import check_is_fitted

from ..._blended import directions
from ..._runtime import MatrixLike
from .._texts import check_texts
from ._estimator import SentenceEncoder
from ._rows import encode_distinct

#: Wider sparse rows are folded to this width, which moves cosines by about its inverse root.
_MAX_SPARSE_WIDTH = 2048


def as_encoder(encoder: Any, n_jobs: int | None = None) -> SentenceEncoder | EncoderAdapter:
    """Return a new transformer from texts to finite float32 rows of unit length.

    Blank and missing texts get zeros. After ``fit``, ``n_features_out_`` is the width. ``n_jobs``
    is for a model that is given by its name or folder.
    """
    if isinstance(encoder, str | os.PathLike):
        return SentenceEncoder(encoder, n_jobs=n_jobs)
    if type(encoder) is SentenceEncoder:
        return clone(encoder)
    if isinstance(encoder, type) or not (_has(encoder, "transform") or _has(encoder, "encode")):
        raise TypeError(
            "encoder must be a model's name or folder, or an object with a transform or encode "
            f"method; got {encoder!r}."
        )
    return EncoderAdapter(encoder)


class EncoderAdapter(TransformerMixin, BaseEstimator):
    """Checks and normalises the output of an object with ``transform`` or ``encode``."""

    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder

    def fit(self, X: MatrixLike, y: Any = None) -> Self:
        """Fit a copy of the encoder to the texts, if it is a transformer that is not fitted."""
        texts = [text for text in check_texts(X) if text.strip()]
        sample = texts[:1] or ["text"]
        self.encoder_ = encoder = self.encoder
        # The fit of an object with only encode, such as a SentenceTransformer, means fine-tuning.
        if _has(encoder, "transform") and _has(encoder, "fit"):
            self.encoder_ = encoder = copy.deepcopy(encoder)
            if not _is_fitted(encoder, sample):
                encoder.fit(texts)
        self.n_features_out_ = self._vectors(sample).shape[1]
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        check_is_fitted(self)
        return encode_distinct(check_texts(X), self._vectors_as_in_fit, self.n_features_out_)

    def _vectors_as_in_fit(self, texts: list[str]) -> np.ndarray:
        rows = self._vectors(texts)
        if rows.shape[1] != self.n_features_out_:
            raise ValueError(
                f"The encoder gave vectors of length {rows.shape[1]}, but of length "
                f"{self.n_features_out_} during fit."
            )
        return rows

    def _vectors(self, texts: list[str]) -> np.ndarray:
        method = "transform" if _has(self.encoder_, "transform") else "encode"
        source = f"{type(self.encoder_).__name__}.{method}"
        output = getattr(self.encoder_, method)(list(texts))
        try:
            rows = _dense(output) if sp.issparse(output) else np.asarray(output)
            if rows.dtype.kind not in "biufO":
                raise TypeError(f"Its entries are of type {rows.dtype}.")
            rows = rows if rows.dtype == np.float32 else rows.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{source} must return a matrix of real numbers. {error}") from error
        if rows.ndim != 2 or len(rows) != len(texts) or not rows.size:
            raise ValueError(
                f"{source} must return one vector for each text, but gave shape {rows.shape} for "
                f"{len(texts)} text(s)."
            )
        if not (finite := np.isfinite(rows).all(axis=1)).all():
            raise ValueError(f"{source} gave NaN or infinity for {texts[finite.argmin()][:60]!r}.")
        return directions(rows)


def _has(encoder: Any, method: str) -> bool:
    return callable(getattr(encoder, method, None))


def _is_fitted(transformer: Any, sample: list[str]) -> bool:
    """Tell whether it has learned something, and needs no more.

    `check_is_fitted` takes only scikit-learn's estimators, and asks only a pipeline's last step.
    """
    parts = transformer.get_params().values() if _has(transformer, "get_params") else ()
    names = [name for part in (transformer, *parts) for name in getattr(part, "__dict__", ())]
    if not any(name.endswith("_") and not name.startswith("__") for name in names):
        return False
    try:
        transformer.transform(sample)
    except NotFittedError:
        return False
    return True


def _dense(rows: Any) -> np.ndarray:
    """Return sparse rows as an array. Wide ones are summed into hashed columns with signs."""
    if rows.shape[1] <= _MAX_SPARSE_WIDTH:
        return rows.toarray()
    entries = sp.coo_array(rows)
    hashes = murmurhash3_32(entries.col.astype(np.int32))
    values = entries.data * np.where(hashes < 0, np.float32(-1), np.float32(1))
    places = entries.row, hashes % _MAX_SPARSE_WIDTH
    return sp.coo_array((values, places), (rows.shape[0], _MAX_SPARSE_WIDTH)).toarray()

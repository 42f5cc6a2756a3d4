"""The public transformer."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from ..._runtime import MatrixLike, check_choice, check_flag, check_integer, check_n_jobs
from .._texts import check_texts
from ._cache import CACHE
from ._pooling import POOLINGS
from ._rows import encode_distinct

if TYPE_CHECKING:
    from ._model import SentenceModel

_EXTRA = {"huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers"}


class SentenceEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn texts into vectors of unit length with a pretrained sentence model.

    The model runs on ONNX Runtime, and no code from its repository does. A text's vector does not
    depend on the other texts. Vectors are cached in the process, so a clone or a refit does not
    compute them again. It needs the ``encoder`` extra. Read more in :doc:`/encoder`.

    Parameters
    ----------
    model : str or path-like
        A folder, or the name of a model on huggingface.co, such as
        ``"sentence-transformers/all-MiniLM-L6-v2"``, which is downloaded on first use.
    prefix : str, default=None
        Put before each text. By default, the model's default prompt if it has one.
    pooling : {"mean", "cls", "max", "lasttoken", "weightedmean"}, default=None
        How the tokens' vectors become one. By default, the model's own way.
    max_length : int, default=None
        How many tokens of a text are read. By default, the model's own limit.
    quantize : bool, default=True
        Whether to multiply in 8-bit integers, which is faster. A model whose vectors that would
        turn too far stays in floating point.
    n_jobs : int, default=None
        The number of threads. By default, as many as NumPy's matrix products use. The vectors do
        not depend on it.

    Attributes
    ----------
    digest_ : str
        The SHA-256 digest of the weights, the tokenizer and the settings. Once fitted, the encoder
        refuses a model with another.
    revision_ : str or None
        The commit that a named model came from. Once fitted, the encoder keeps to it.
    n_features_out_ : int
        The length of the vectors.

    Examples
    --------
    >>> from sklearn_mtl import SentenceEncoder
    >>> encoder = SentenceEncoder("sentence-transformers/all-MiniLM-L6-v2")
    >>> encoder.fit_transform(["Wheat farming", "Growing cereals"]).shape  # doctest: +SKIP
    (2, 384)
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        prefix: str | None = None,
        pooling: str | None = None,
        max_length: int | None = None,
        quantize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.prefix = prefix
        self.pooling = pooling
        self.max_length = max_length
        self.quantize = quantize
        self.n_jobs = n_jobs

    def fit(self, X: MatrixLike = None, y: Any = None) -> Self:
        """Load the model, and record which it is.

        Parameters
        ----------
        X : array-like of str, default=None
            Ignored.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted encoder.
        """
        model, self.revision_ = self._open(None)
        self.digest_, self.n_features_out_ = model.digest, model.width
        return self

    def transform(self, X: MatrixLike) -> np.ndarray:
        """Encode texts. It works without `fit`, but then takes whichever weights it finds.

        Parameters
        ----------
        X : array-like of str
            A list, a series or a table with one column.

        Returns
        -------
        vectors : ndarray of shape (n_samples, n_features_out_), dtype float32
            Rows of unit length, and zeros for blank or missing texts.
        """
        texts = check_texts(X)
        model, _ = self._open(getattr(self, "revision_", None))
        if model.digest != getattr(self, "digest_", model.digest):
            raise ValueError(
                f"This encoder was fitted with other weights, tokenizer or settings than those of "
                f"{os.fspath(self.model)!r} now (digest {self.digest_[:12]}, not "
                f"{model.digest[:12]}). Set model to a folder with the original files, or refit."
            )
        encode = partial(model.encode, n_jobs=self.n_jobs)
        cached = partial(CACHE.fetch, f"{model.digest} {model.is_quantized}", encode=encode)
        return encode_distinct(texts, cached, model.width)

    def _open(self, revision: str | None) -> tuple[SentenceModel, str | None]:
        self._check_parameters()
        try:
            from ._files import locate
            from ._model import open_model
        except ModuleNotFoundError as error:
            if error.name not in _EXTRA:
                raise
            raise ImportError(
                f"SentenceEncoder needs {error.name}: pip install 'sklearn-mtl[encoder]'. "
                "If pip finds no onnxruntime for this Python, use Python 3.14."
            ) from error
        source = locate(self.model, revision)
        model = open_model(source, self.prefix, self.pooling, self.max_length, self.quantize)
        return model, source.revision

    def _check_parameters(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or self.model == "":
            raise ValueError(f"model must be a model's name or folder; got {self.model!r}.")
        if not isinstance(self.prefix, str | None):
            raise ValueError(f"prefix must be a string or None; got {self.prefix!r}.")
        check_choice("pooling", self.pooling, [*POOLINGS, None])
        if self.max_length is not None:
            check_integer("max_length", self.max_length)
        check_flag("quantize", self.quantize)
        check_n_jobs(self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_ if hasattr(self, "digest_") else self._open(None)[0].width

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags

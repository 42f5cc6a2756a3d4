"""The memory of a fit on texts: that of their terms, and of the classifier of those."""

from dataclasses import replace

import numpy as np

from .._blended import Embedded
from .._data import Corpus, check_corpus
from .._engine import ENTRY_BYTES
from .._flat import MemoryEstimate, estimate
from .._runtime import MatrixLike
from ._classifier import TextClassifier
from ._features import TextFeatures
from ._texts import check_texts

#: For a term's text, its place in the index, and its weight.
_TERM_BYTES = 40


@estimate.register(TextClassifier)
def _text(
    model: TextClassifier, X: MatrixLike, y: MatrixLike, sample_weight: MatrixLike = None
) -> MemoryEstimate:
    check_corpus(model.external)
    texts = check_texts(X)
    external = [] if model.external is None else check_texts(model.external.X, "external.X")
    features = TextFeatures(model.encoder, n_jobs=model.n_jobs).fit_encoder(texts)
    terms = features.fit_terms(texts + external)
    corpus = None if model.external is None else Corpus(terms[len(texts) :], model.external.y)
    rows, held = terms[: len(texts)], 2 * ENTRY_BYTES * terms.nnz + _TERM_BYTES * terms.shape[1]
    if features.encoder_ is not None:  # One text shows how wide the vectors are.
        vectors = np.repeat(features.encoder_.transform(texts[:1]), len(texts), axis=0)
        rows, held = Embedded(rows, vectors), held + vectors.nbytes
    inner = estimate(model._unfitted(), rows, y, sample_weight, external=corpus)
    return replace(inner, peak=inner.peak + held)

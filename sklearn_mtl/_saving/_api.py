"""Saving and loading a model."""

import os
from typing import Any

from .._runtime import replacing
from ._container import read_container, write_container
from ._decoding import Decoder
from ._encoding import Encoder


def save(model: Any, path: str | os.PathLike[str], *, keep_corpus: bool = True) -> None:
    """Write a model to one file, with no pickle inside.

    A file that is already there is replaced only once the new one is whole. Models that were
    loaded from it keep working.

    Parameters
    ----------
    model : estimator
        An estimator of this package, alone or with scikit-learn's usual vectorisers, scalers,
        pipelines and searches. A list or dict of them also works.
    path : str or path-like
        Where to write.
    keep_corpus : bool, default=True
        With False, leave out every `Corpus`. A `TransferPipeline` then predicts as before, but
        refuses to fit until it is given its corpus again.

    Raises
    ------
    TypeError
        If the model holds something that is not data, such as a function or class of your own.
        Nothing has been written then.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_mtl import STLClassifier, load, save
    >>> model = STLClassifier().fit([[1, 0], [0, 1]], ["cat", "dog"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/pets.mtl")
    ...     load(f"{folder}/pets.mtl", mmap=False).predict([[0, 2]]).tolist()
    ['dog']
    """
    encoder = Encoder(keep_corpus)
    description = encoder.describe(model)
    with replacing(path) as file:
        write_container(file, description, encoder.arrays)


def load(path: str | os.PathLike[str], *, mmap: bool = True) -> Any:
    """Check a file that `save` wrote, and return its model.

    Loading runs no code from the file, but using a model that was crafted to do harm is still
    unsafe: see :doc:`/saving`.

    Parameters
    ----------
    path : str or path-like
        The file.
    mmap : bool, default=True
        Map the arrays, so that all processes that load the file share one copy. Changes to them
        stay in this process. With False, read them into memory and let go of the file.

    Returns
    -------
    model : estimator
        What was saved.

    Raises
    ------
    ValueError
        If the file is truncated, altered, from a newer release, or not written by `save`, or if a
        model in it lacks something that it needs to predict.

    Examples
    --------
    >>> from sklearn_mtl import load
    >>> load("pets.mtl").predict([[0, 2]])  # doctest: +SKIP
    array(['dog'], dtype='<U3')
    """
    path = os.fspath(path)
    try:
        with open(path, "rb") as file:
            description, arrays, version = read_container(file, mmap)
        return Decoder(arrays, version).build(description)
    except ValueError as error:
        raise ValueError(f"Cannot load {path!r}: {error}") from error

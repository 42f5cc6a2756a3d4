"""omikuji, PECOS, napkinXC and fastText. A script, since PECOS needs an older NumPy.

``python tree_peers.py PEER FOLDER N_THREADS`` reads ``y.npy``, ``X.npz`` and ``X_test.npz`` from
the folder, and writes its times and predictions to ``result.json`` there. fastText reads lines of
words, from ``X.txt`` and ``X_test.txt``. Converting the data to a peer's format, and preparing its
model for fast prediction, are not timed.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

N_SINGLE_ROWS = 1000


def timed(function):
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def omikuji(X, y, folder, n_threads):
    """Return the seconds to fit, and for each fast mode ``(convert, predict, read labels)``."""
    from omikuji import Model, ffi, lib
    from sklearn.datasets import dump_svmlight_file

    path = folder / "train.txt"
    with path.open("wb") as file:
        file.write(f"{X.shape[0]} {X.shape[1]} {y.max() + 1}\n".encode())
        dump_svmlight_file(X, y, file)
    parameters = Model.default_hyper_param()
    parameters.n_trees = 1
    # Model.train_on_data would count the time to parse the file.
    pool = lib.init_omikuji_thread_pool(n_threads)
    data = lib.load_omikuji_data_set(ffi.new("char[]", bytes(path)), pool)
    seconds, pointer = timed(lambda: lib.train_omikuji_model(data, parameters, pool))
    model = Model(pointer)
    # Denser is faster, and its threads share out trees, of which there is one.
    model.densify_weights(0.01, n_threads)
    model.init_prediction_thread_pool(1)

    def convert(X):
        return [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X]

    def predict(rows):
        return [model.predict(row, top_k=1) for row in rows]

    return seconds, [(convert, predict, lambda ranked: [row[0][0] for row in ranked])]


def pecos(X, y, folder, n_threads):
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    Y = sp.csr_matrix((np.ones(len(y), np.float32), y, np.arange(len(y) + 1)))

    def fit():
        embeddings = LabelEmbeddingFactory.create(Y, X, method="pifa", threads=n_threads)
        tree = Indexer.gen(embeddings, threads=n_threads)
        return XLinearModel.train(X, Y, C=tree, threads=n_threads)

    seconds, model = timed(fit)
    model.save(str(folder / "pecos"))

    def mode(layout):
        fast = XLinearModel.load(
            str(folder / "pecos"), is_predict_only=True, weight_matrix_type=layout
        )
        return (
            lambda X: X,
            lambda X: fast.predict(X, only_topk=1, threads=n_threads),
            lambda ranked: ranked.indices.tolist(),
        )

    return seconds, map(mode, ("BINARY_SEARCH_CHUNKED", "HASH_CHUNKED"))


def napkinxc(X, y, folder, n_threads):
    from napkinxc.models import PLT

    labels = [[label] for label in y.tolist()]
    model = PLT(str(folder / "napkinxc"), threads=n_threads, seed=0)
    seconds, _ = timed(lambda: model.fit(X, labels))

    def mode(layout):
        fast = PLT(str(folder / "napkinxc"), threads=n_threads, load_as=layout)
        fast.load()
        return (
            lambda X: X,
            lambda X: fast.predict(X, top_k=1),
            lambda ranked: np.ravel(ranked).tolist(),
        )

    # Its third layout, "dense", takes 4 bytes for every feature and node.
    return seconds, [mode("map")]


def fasttext(X, y, folder, n_threads, **options):
    """Use the hierarchical softmax, which is by far its fastest loss."""
    from fasttext import train_supervised

    path = folder / "train.txt"
    order = np.random.default_rng(0).permutation(len(y))  # It reads the file in order.
    path.write_text("".join(f"__label__{y[i]} {X[i]}\n" for i in order), "utf-8")
    options |= {"loss": "hs", "thread": n_threads, "verbose": 0}
    seconds, model = timed(lambda: train_supervised(str(path), **options))

    def read(ranked):
        return [int(row[0].removeprefix("__label__")) for row in ranked[0]]

    return seconds, [(list, model.predict, read)]


PEERS = {
    "omikuji": omikuji,
    "pecos": pecos,
    "napkinxc": napkinxc,
    "fasttext": fasttext,
    # As its tutorial advises where the defaults learn too little.
    "fasttext_longer": partial(fasttext, lr=1.0, epoch=25),
}


def load(path):
    if (text := path.with_suffix(".txt")).exists():
        return text.read_text("utf-8").split("\n")
    return sp.csr_matrix(sp.load_npz(path.with_suffix(".npz")), dtype=np.float32).sorted_indices()


def time_prediction(X, convert, predict, read):
    """Return the seconds for all rows, the seconds for a call with one row, and the labels."""
    batch, rows = convert(X), [convert(X[i : i + 1]) for i in range(N_SINGLE_ROWS)]
    runs = [timed(lambda: predict(batch))]
    if runs[0][0] < 3:
        runs.append(timed(lambda: predict(batch)))
    single = min(timed(lambda: [predict(row) for row in rows])[0] for _ in range(2))
    return min(seconds for seconds, _ in runs), single / len(rows), read(runs[0][1])


if __name__ == "__main__":
    peer, folder = PEERS[sys.argv[1]], Path(sys.argv[2])
    X, X_test = load(folder / "X"), load(folder / "X_test")
    fit, modes = peer(X, np.load(folder / "y.npy"), folder, int(sys.argv[3]))
    batch, single, labels = zip(*(time_prediction(X_test, *mode) for mode in modes), strict=True)
    result = {"fit": fit, "batch": min(batch), "single": min(single), "labels": labels[0]}
    (folder / "result.json").write_text(json.dumps(result))

"""A loaded sentence model: its tokenizer, network, pooling and last layers."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file
from threadpoolctl import ThreadpoolController

from ..._blended import directions
from ..._runtime import local_workers, on_threads
from ._bert import bert_graph
from ._files import Source, find_weights
from ._network import Network, external_files
from ._pooling import POOLINGS
from ._quantize import quantize
from ._settings import Settings, read_json, read_settings
from ._tokens import Tokenizer

#: Tokens in one run: enough to hide the cost of reading the weights, few enough to stay in cache.
_BATCH_TOKENS = 256
#: Texts whose tokens are held at a time.
_CHUNK = 8192

#: Integer products are kept if the vectors of these texts have this mean cosine to the exact ones.
_LEAST_COSINE = 0.992
_PROBES = [
    "wheat farming",
    "Why was my card declined at the shop yesterday?",
    "Repair of ships and boats, except in dry docks (class 33.15)",
    "Eine Einführung in die Geschichte der Mathematik",
    "We measure how the protein binds to the membrane, and find that heat slows its transport.",
]

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "torch.nn.modules.linear.Identity": np.asarray,
    "torch.nn.modules.activation.ReLU": partial(np.maximum, 0),
    "torch.nn.modules.activation.Tanh": np.tanh,
}


class SentenceModel:
    def __init__(self, folder: Path, settings: Settings, try_integers: bool) -> None:
        file = find_weights(folder)
        self._tokenizer = Tokenizer(folder / "tokenizer.json", settings)
        self._settings = settings
        self._layers = [
            _dense(at) if kind == "Dense" else directions for kind, at in settings.layers
        ]
        probes = [np.array([self._tokenizer(text)]) for text in _PROBES]
        try:
            is_onnx = file.suffix == ".onnx"
            graph = onnx.load(file, load_external_data=False) if is_onnx else bert_graph(file)
            self._network = Network(graph, file)
            exact = np.vstack([self._run(self._network, ids) for ids in probes])
        except Exception as error:  # protobuf's and ONNX Runtime's have no other base in common.
            raise ValueError(f"The model in {file} cannot be run. {error}") from error
        parts = [file.parent / name for name in external_files(graph)]
        self.width, self.is_quantized = exact.shape[1], False
        layout = parts if is_onnx else [folder / "config.json"]
        self.digest = _digest([file, *layout, folder / "tokenizer.json"], settings)
        if try_integers and not parts and quantize(graph):
            network = Network(graph, file)
            rounded = np.vstack([self._run(network, ids) for ids in probes])
            if (exact * rounded).sum(axis=1).mean() >= _LEAST_COSINE:
                self._network, self.is_quantized = network, True

    def encode(self, texts: list[str], n_jobs: int | None) -> np.ndarray:
        """Return a row of unit length for each text, or zeros if it has no tokens to pool."""
        vectors = np.zeros((len(texts), self.width), np.float32)

        def fill(batch: dict[int, list[int]]) -> None:
            vectors[list(batch)] = self._run(self._network, np.array(list(batch.values())))

        for start in range(0, len(texts), _CHUNK):
            batches = self._batches(texts[start : start + _CHUNK], start)
            on_threads(fill, batches, n_threads=_n_threads(n_jobs) if len(batches) > 1 else 1)
        return vectors

    def _batches(self, texts: list[str], start: int) -> list[dict[int, list[int]]]:
        """Group rows and their tokens by length, so that nothing is padded."""
        by_length = defaultdict(list)
        for row, ids in enumerate(map(self._tokenizer, texts), start):
            if len(ids) > self._tokenizer.n_skipped:
                by_length[len(ids)].append((row, ids))
        batches = []
        for length, rows in sorted(by_length.items(), reverse=True):
            size = max(1, _BATCH_TOKENS // length) if self._network.takes_batches else 1
            batches += [dict(rows[first : first + size]) for first in range(0, len(rows), size)]
        return batches

    def _run(self, network: Network, ids: np.ndarray) -> np.ndarray:
        tokens, start = network(ids), self._tokenizer.n_skipped
        vectors = np.hstack([POOLINGS[name](tokens, start) for name in self._settings.poolings])
        if not np.isfinite(vectors).all():
            raise ValueError("The model gave NaN or infinity.")
        for layer in self._layers:
            vectors = layer(vectors)
        return directions(vectors[:, : self._settings.max_width])


_opening = threading.Lock()
_thread_pools = cache(ThreadpoolController)


def open_model(
    source: Source, prefix: str | None, pooling: str | None, max_length: int | None, integers: bool
) -> SentenceModel:
    """Return the model, which is loaded once however many threads and clones ask for it."""
    with _opening:
        return _open(source, prefix, pooling, max_length, integers)


@lru_cache(maxsize=4)
def _open(
    source: Source, prefix: str | None, pooling: str | None, max_length: int | None, integers: bool
) -> SentenceModel:
    settings = read_settings(source, prefix, pooling, max_length)
    return SentenceModel(source.folder, settings, integers)


def _dense(folder: Path) -> Callable[[np.ndarray], np.ndarray]:
    config = read_json(folder / "config.json")
    name = config.get("activation_function", "torch.nn.modules.activation.Tanh")
    if name not in _ACTIVATIONS or config.get("use_residual"):
        raise ValueError(f"SentenceEncoder cannot run the dense layer in {folder}: {config}.")
    if not (folder / "model.safetensors").is_file():
        raise ValueError(
            f"The dense layer in {folder} lacks model.safetensors, and pickled weights are not "
            "read. Save the model again with sentence-transformers."
        )
    tensors = load_file(folder / "model.safetensors")
    weights, bias = tensors["linear.weight"], tensors.get("linear.bias", 0)
    # Unlike BLAS, einsum sums a row in the same order whatever the number of rows.
    return lambda rows: _ACTIVATIONS[name](np.einsum("ik,jk->ij", rows, weights) + bias)


def _digest(files: list[Path], settings: Settings) -> str:
    """Stored encoders hold this, so it must stay the same for the same model."""
    dense = [at for kind, at in settings.layers if kind == "Dense"]
    files = files + [at / name for at in dense for name in ("config.json", "model.safetensors")]
    # The vectors are normalised anyway, so it makes no difference whether the model ends so.
    layers = " ".join(kind for kind, _ in settings.layers).removesuffix("Normalize").strip()
    digest = hashlib.sha256(ascii([*settings[:5], layers, settings.max_width]).encode())
    for file in files:
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()


def _n_threads(n_jobs: int | None) -> int:
    if n_jobs is not None:
        return local_workers(n_jobs)
    # These heed OMP_NUM_THREADS, threadpoolctl, and the limits of joblib's workers.
    return max((pool["num_threads"] for pool in _thread_pools().info()), default=1)

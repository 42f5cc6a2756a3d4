"""`SentenceEncoder` beside sentence-transformers' ``encode``, on real texts and equal threads.

``python -m benchmarks.encoding [MODEL [PEER_MODEL]]`` prints the table. It needs SKLEARN_MTL_DATA,
the ``encoder`` extra and sentence-transformers.
"""

import gzip
import json
import os
import sys

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented

from sklearn_mtl import SentenceEncoder
from sklearn_mtl._text._encoder._cache import CACHE

from .common import best_time, data_folder

MODELS = "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-MiniLM-L6-v2"
#: Each kind of text, its data set, and how many are encoded.
TEXTS = {
    "phrases": ("naics_uksic", 2000),
    "questions": ("banking77_clinc150", 2000),
    "abstracts": ("tib_ddc", 200),
}
THREADS = sorted({1, os.cpu_count() or 1})


def read_texts(kind):
    """They are distinct, so that the cache gives no advantage."""
    name, n_texts = TEXTS[kind]
    with gzip.open(data_folder(name) / "train.jsonl.gz") as lines:
        texts = list(dict.fromkeys(json.loads(line)["text"] for line in lines))
    return [texts[row] for row in np.random.default_rng(0).permutation(len(texts))[:n_texts]]


class Race:
    def __init__(self, kind, n_threads, models=MODELS):
        try:
            import torch
            from sentence_transformers import SentenceTransformer
        except ImportError as error:
            raise SkipNotImplemented(str(error)) from error
        torch.set_num_threads(n_threads)
        self.texts = read_texts(kind)
        self.encoder = SentenceEncoder(models[0], n_jobs=n_threads).fit()
        self.model = SentenceTransformer(models[-1], device="cpu")

    def ours(self):
        CACHE.clear()
        return self.encoder.transform(self.texts)

    def peer(self):
        return self.model.encode(self.texts, normalize_embeddings=True)

    def cosines(self):
        return (self.ours() * self.peer()).sum(axis=1)


class Encoding:
    params = (list(TEXTS), THREADS)
    param_names = ("texts", "threads")
    timeout = 600

    def setup(self, *case):
        self.race = Race(*case)

    def time_transform(self, *_):
        self.race.ours()

    def track_speedup(self, *_):
        return best_time(self.race.peer, 2) / best_time(self.race.ours, 2)

    def track_mean_cosine(self, *_):
        return float(self.race.cosines().mean())

    track_speedup.unit = "times faster"


def main(models):
    print("texts      threads  ours/s  peer/s  speed-up  mean cosine  least")
    for kind in TEXTS:
        for n_threads in THREADS:
            race = Race(kind, n_threads, models)
            cosines = race.cosines()  # This also warms both up.
            ours, peer = (len(race.texts) / best_time(side, 2) for side in (race.ours, race.peer))
            print(
                f"{kind:10} {n_threads:7} {ours:7.0f} {peer:7.0f} {ours / peer:9.1f} "
                f"{cosines.mean():12.4f} {cosines.min():6.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)

"""The hashers beside rensa's fastest call, and beside each other.

rensa's threads are fixed when it is first used, so each number of threads needs its own process,
which asv provides.
"""

import os

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from sklearn_mtl import BBitMinwiseHasher, LocalitySensitiveHasher, OnePermutationHasher
from sklearn_mtl.datasets import load_text_corpus

from .common import best_time, data_folder


class Hashing:
    """Speed-ups at 500 permutations or bins, on the 65,014 texts of ``tib_ddc``."""

    params = (["abstracts", "12 words", "200 abstracts"], [1, 2])
    param_names = ("texts", "n_jobs")
    unit = "x"

    def setup_cache(self):
        texts, _ = load_text_corpus(data_folder("tib_ddc") / "train.jsonl.gz")
        X = TfidfVectorizer().fit_transform(texts)
        short = TfidfVectorizer().fit_transform(" ".join(text.split()[:12]) for text in texts)
        return {"abstracts": X, "12 words": short, "200 abstracts": X[:200]}

    def setup(self, matrices, texts, n_jobs):
        os.environ["RAYON_NUM_THREADS"] = str(n_jobs)
        from rensa import RMinHash

        self.X = X = matrices[texts]
        flat = X.indices.astype(np.uint64), X.indptr.astype(np.uint64)
        self.rensa = lambda X: RMinHash.digest_matrix_from_flat_token_hashes(*flat, 500, 0)
        options = {"random_state": 0, "n_jobs": n_jobs}
        self.minwise = BBitMinwiseHasher(**options).fit(X)
        self.bins = OnePermutationHasher(**options).fit(X)
        self.densified = OnePermutationHasher(densify=True, **options).fit(X)
        self.sampler = LocalitySensitiveHasher(**options).fit(X)

    def _speedup(self, ours, theirs):
        # The best run is never the first, which may compile.
        return best_time(lambda: theirs(self.X)) / best_time(lambda: ours(self.X))

    def time_minwise_transform(self, *params):
        self.minwise.transform(self.X)

    def track_signatures_over_rensa(self, *params):
        return self._speedup(self.minwise.signatures, self.rensa)

    def track_transform_over_rensa(self, *params):
        return self._speedup(self.minwise.transform, self.rensa)

    def track_bin_signatures_over_minwise(self, *params):
        return self._speedup(self.bins.signatures, self.minwise.signatures)

    def track_bin_transform_over_minwise(self, *params):
        return self._speedup(self.bins.transform, self.minwise.transform)

    def track_densified_transform_over_minwise(self, *params):
        return self._speedup(self.densified.transform, self.minwise.transform)

    def track_sampling_over_scipy(self, *params):
        return self._speedup(
            self.sampler.transform, lambda X: normalize(X[:, self.sampler.columns_])
        )

"""TanimotoNeighbors beside the fastest exact routes through other libraries, on one thread."""

from functools import cache

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MultiLabelBinarizer, normalize
from sklearn.utils import gen_batches
from sparse_dot_topn import sp_matmul_topn
from threadpoolctl import threadpool_limits

from sklearn_mtl import TanimotoNeighbors
from sklearn_mtl.datasets import load_text_corpus

from .common import best_time, data_folder

K = 5


def centroids():
    folder = data_folder("tib_ddc_bk")
    corpora = [load_text_corpus(folder / f"{name}.jsonl.gz") for name in ("train", "external")]
    tfidf = TfidfVectorizer(sublinear_tf=True).fit(corpora[0][0] + corpora[1][0])
    indicator = MultiLabelBinarizer(sparse_output=True).fit_transform
    return [indicator(labels).T @ tfidf.transform(texts) for texts, labels in corpora]


def documents(n_words=None):
    texts = load_text_corpus(data_folder("tib_ddc") / "train.jsonl.gz")[0][:20_000]
    texts = [" ".join(text.split()[:n_words]) for text in texts]
    return [TfidfVectorizer(sublinear_tf=True).fit_transform(texts)] * 2


PROBLEMS = {
    "centroids": centroids,
    "documents": documents,
    "short_texts": lambda: documents(n_words=12),
    "dense": lambda: [np.random.default_rng(0).normal(size=(8000, 384))] * 2,
}


@cache
def problem(name):
    """Rows have unit length, which favours the peers: dot products then rank as Tanimoto does."""
    matrices = PROBLEMS[name]()
    return [normalize(X.tocsr().sorted_indices() if sp.issparse(X) else X) for X in matrices]


def ours(queries, references):
    return TanimotoNeighbors(K).fit(references).kneighbors(queries)[0]


def distances(dots):
    return np.sort(1 - dots / (2 - dots))


def by_sparse_dot_topn(queries, references):
    top = sp_matmul_topn(queries, references.T.tocsr(), K)
    dots = np.zeros((top.shape[0], K))
    dots[np.arange(K) < np.diff(top.indptr)[:, None]] = top.data
    return distances(dots)


def by_scipy(queries, references):
    dots = []
    for batch in gen_batches(queries.shape[0], 1000):
        # This way round, SciPy transposes the smaller matrix.
        product = (references @ queries[batch].T).toarray().T
        dots.append(np.partition(product, -K)[:, -K:])
    return distances(np.vstack(dots))


def by_scikit_learn(queries, references):
    euclidean, _ = NearestNeighbors(n_neighbors=K).fit(references).kneighbors(queries)
    return distances(1 - euclidean**2 / 2)


class Neighbors:
    params = (list(PROBLEMS),)
    param_names = ("problem",)
    timeout = 300

    def setup(self, name):
        self.problem = problem(name)
        self.expected = ours(*self.problem)

    def time_search(self, name):
        ours(*self.problem)

    def track_speedup(self, name):
        """The fastest peer's time over ours, fitting included, for the same distances."""

        def seconds(search, repeats):
            found = []
            best = best_time(lambda: found.append(search(*self.problem)), repeats)
            np.testing.assert_allclose(found[0], self.expected, atol=1e-9)
            print(f"{name}: {search.__name__} {best:.3f} s")
            return best

        peers = [by_scikit_learn] if name == "dense" else [by_sparse_dot_topn, by_scipy]
        repeats = {"documents": 1, "centroids": 7}.get(name, 2)
        with threadpool_limits(1):
            return min(seconds(peer, repeats) for peer in peers) / seconds(ours, repeats)

    track_speedup.unit = "x"

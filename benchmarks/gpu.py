"""``device="cuda"`` beside the CPU and the GPU libraries. Everything skips without a GPU.

Every time is of a whole call, from matrices on the host to results on the host.
``python -m benchmarks.gpu_report`` prints them all as one table.
"""

from functools import cache, partial
from importlib import import_module
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

from sklearn_mtl import BBitMinwiseHasher, STLClassifier, TanimotoNeighbors
from sklearn_mtl._cuda._devices import check_device
from sklearn_mtl._engine._wave import Wave
from sklearn_mtl.datasets import make_hierarchical_corpus

from .common import best_time

K, CPU_THREADS = 5, 16
N_QUERIES = 12_000
#: Numbers in the copy that measures the card's bandwidth.
COPIED = 2**28
#: Documents, classes and features. Documents have about 200 distinct words.
SHAPES = {"dmoz": (383_408, 11_947, 348_548), "centroids": (480_000, 48_000, 350_000)}


class OnCard:
    timeout = 3600

    def setup(self, *_):
        try:
            check_device("cuda")
        except (ImportError, RuntimeError) as error:
            raise SkipNotImplemented(str(error)) from error


@cache
def documents(n_samples, n_classes, n_features, length=250):
    corpus = make_hierarchical_corpus(
        n_samples,
        n_classes=n_classes,
        depth=5,
        n_features=n_features,
        document_length=length,
        random_state=0,
    )
    return TfidfTransformer(sublinear_tf=True).fit_transform(corpus.X_train), corpus.y_train


@cache
def centroids(shape, n_queries):
    """Rows have unit length, which favours the peers: dot products then rank as Tanimoto does."""
    X, y = documents(*shape)
    rows = normalize(sp.csr_matrix((np.ones(len(y)), (y, np.arange(len(y))))) @ X)
    rows = rows[np.random.default_rng(0).permutation(rows.shape[0])].sorted_indices()
    return rows[:n_queries].astype(np.float32), rows[n_queries:].astype(np.float32)


def ours(queries, references, device="cuda", binary=False):
    search = TanimotoNeighbors(K, binary=binary, n_jobs=CPU_THREADS, device=device)
    return search.fit(references).kneighbors(queries)


def by_cupy(queries, references, densify):
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    queries, references, best = csr_matrix(queries), csr_matrix(references), []
    for rows in gen_batches(queries.shape[0], 1024 if densify else 64):
        batch = queries[rows].T
        dots = references @ batch.toarray() if densify else (references @ batch.tocsr()).toarray()
        # CuPy's partition sorts. For so small a k, repeated maxima read less.
        columns, top = cupy.arange(dots.shape[1]), []
        for _ in range(K):
            winners = dots.argmax(axis=0)
            top.append(dots[winners, columns])
            dots[winners, columns] = -1
        best.append(cupy.stack(top, axis=1))
    return cupy.asnumpy(cupy.concatenate(best))


def by_pytorch(queries, references):
    import torch

    def on_card(X):
        arrays = map(torch.from_numpy, (X.indptr, X.indices, X.data))
        return torch.sparse_csr_tensor(*arrays, size=X.shape).cuda()

    references, best = on_card(references), []
    for rows in gen_batches(queries.shape[0], 1024):
        dots = references @ on_card(queries[rows]).to_dense().T.contiguous()
        best.append(dots.topk(K, dim=0).values.T)
    return torch.cat(best).cpu().numpy()


def by_cuml(queries, references):
    from cuml.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=K, metric="cosine", output_type="numpy")
    return 1 - search.fit(references).kneighbors(queries)[0]


#: The routes through each library, by the name of its module.
PEERS = {
    "cupy": [partial(by_cupy, densify=True), partial(by_cupy, densify=False)],
    "torch": [by_pytorch],
    "cuml": [by_cuml],
}


class Searching(OnCard):
    def setup(self, *_):
        super().setup()
        self.rows = centroids(SHAPES["centroids"], N_QUERIES)
        self.search = partial(ours, *self.rows)
        self.distances, _ = self.search()


class Peers(Searching):
    params = (list(PEERS),)
    param_names = ("library",)

    def setup(self, library):
        try:
            import_module(library)
        except ImportError as error:
            raise SkipNotImplemented(f"{library} is not installed") from error
        super().setup()

    def track_speedup(self, library):
        """The time of the library's fastest route over ours, for the same distances. Target: 2."""
        times = []
        for route in PEERS[library]:
            dots = route(*self.rows)
            np.testing.assert_allclose(1 - dots / (2 - dots), self.distances, atol=1e-4)
            times.append(best_time(partial(route, *self.rows)))
        return min(times) / best_time(self.search)

    track_speedup.unit = "x"


class Neighbors(Searching):
    def setup(self):
        super().setup()
        self.fitted = TanimotoNeighbors(K, device="cuda").fit(self.rows[1])
        self.time_search_again()

    def time_search(self):
        self.search()

    def time_search_again(self):
        """With the fitted rows on the card already."""
        self.fitted.kneighbors(self.rows[0])

    def track_speedup_over_cpu(self):
        """The time on 16 threads over that on the card. The target is 10."""
        return best_time(partial(self.search, "cpu")) / best_time(self.search)

    def track_largest_difference(self):
        """From the CPU's distances. The target is 1e-6, and the set form must be the same."""
        np.testing.assert_array_equal(self.search("cuda", True), self.search("cpu", True))
        return float(np.abs(self.search("cpu")[0] - self.distances).max())

    track_speedup_over_cpu.unit = "x"


def objectives(model, X, is_positive):
    coef, intercept = sp.csr_array(model.coef_).toarray(), model.intercept_
    margins = np.where(is_positive, 1, -1) * (X @ coef.T + intercept)
    penalty = (coef.astype(float) ** 2).sum(axis=1) + intercept**2
    return np.logaddexp(0, -margins).sum(axis=0) + model.alpha_ / 2 * penalty


def copy_bandwidth():
    """Return the bytes read and written each second by a large copy on the card."""
    import cupy

    source, target = cupy.zeros(COPIED, np.float64), cupy.empty(COPIED, np.float64)

    def copy():
        cupy.copyto(target, source)
        cupy.cuda.runtime.deviceSynchronize()

    return 2 * 8 * COPIED / best_time(copy, repeats=10)


class Training(OnCard):
    def setup(self):
        super().setup()
        self.X, self.y = documents(*SHAPES["dmoz"])
        self.make = partial(STLClassifier, alpha=0.01, n_jobs=CPU_THREADS, random_state=0)
        self.model = self.make(device="cuda")
        for device in ("cpu", "cuda"):  # Compiles the kernels.
            self.make(device=device).fit(*documents(40, 4, 300, 20))

    def track_fit_seconds(self):
        """The target is 10."""
        seconds = best_time(partial(self.model.fit, self.X, self.y), repeats=1)
        assert self.model.dual_gap_ <= 1e-3
        return seconds

    def track_speedup_over_cpu(self):
        """The time on 16 threads over that on the card. The target is 3."""
        on_cpu = best_time(partial(self.make().fit, self.X, self.y), repeats=1)
        return on_cpu / self.track_fit_seconds()

    def track_excess_objective(self):
        """Of 32 classes over the CPU's optimum, relatively, at worst. The target is 1e-3.

        They are fitted apart from the others, whose unpruned weights would not fit on the host.
        """
        classes = np.random.default_rng(0).choice(self.y.max() + 1, 32, replace=False)
        Y = self.y[:, None] == classes
        found, best = (
            objectives(self.make(prune=0, **options).fit(self.X, Y), self.X, Y)
            for options in ({"device": "cuda"}, {"tol": 1e-5})
        )
        return float((found / best).max() - 1)

    def track_share_of_bandwidth(self):
        """The bytes that the solver asks for each second of the fit, over those of a plain copy.

        An entry of a row takes 8 bytes, and its weights 128 to read and as many to write. Caches
        serve some of that, so the share can pass 1.
        """
        traffic = []

        def counted(method, entry_bytes):
            def run(wave, active):
                before = wave.passes.sum()
                result = method(wave, active)
                traffic.append((wave.passes.sum() - before) * wave._design.matrix.nnz * entry_bytes)
                return result

            return run

        counters = {"_sweep": counted(Wave._sweep, 264), "_measure": counted(Wave._measure, 136)}
        with patch.multiple(Wave, **counters):
            seconds = self.track_fit_seconds()
        return sum(traffic) / seconds / copy_bandwidth()

    track_fit_seconds.unit, track_speedup_over_cpu.unit = "seconds", "x"


class SmallProblems(OnCard):
    params = (["fit", "predict", "neighbors", "minwise"], [(200, 5), (1000, 150), (10_000, 500)])
    param_names = ("job", "documents and classes")

    def track_slowdown(self, job, shape):
        """The time on the card over that on one CPU thread. The target is at most 2."""
        X, y = documents(*shape, n_features=20_000, length=40)

        def seconds(device):
            model = STLClassifier(device=device, random_state=0).fit(X, y)
            run = {
                "fit": lambda: model.fit(X, y),
                "predict": lambda: model.predict(X),
                "neighbors": lambda: TanimotoNeighbors(device=device).fit(X).kneighbors(X),
                "minwise": lambda: BBitMinwiseHasher(device=device).fit_transform(X),
            }[job]
            return best_time(run, repeats=5)

        return seconds("cuda") / seconds("cpu")

    track_slowdown.unit = "x"

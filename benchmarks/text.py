"""`TextClassifier` beside a frozen encoder, SetFit and fastText, and with sources spoiled.

``python -m benchmarks.text CLASS [PATTERN]`` prints one class's figures. Macro-F1 is over the test
file's classes. The peers need ``setfit`` and ``fasttext``.
"""

import tempfile
import zlib
from pathlib import Path

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils import Bunch

from sklearn_mtl import Corpus, SentenceEncoder, TextClassifier
from sklearn_mtl.datasets import load_text_corpus

from .common import accuracy_and_macro_f1, data_folder, f1_scores, print_figures
from .corpora import FEW_SHOT, PAIRS, taxonomy

MINI_LM = "Xenova/all-MiniLM-L6-v2"
ENCODERS = {
    "none": None,
    "MiniLM": MINI_LM,
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def load(name, file=None):
    """Return the texts and labels, and as ``sources`` the arguments of `TextClassifier`."""
    folder = data_folder(name)
    files = file or PAIRS.get(name, "train"), "test"
    (X, y), (X_test, y_test) = (load_text_corpus(folder / f"{own}.jsonl.gz") for own in files)
    if all(len(labels) == 1 for labels in y):
        y, y_test = np.ravel(y), np.ravel(y_test)
    sources = {"hierarchy": taxonomy(name) if (folder / "hierarchy.tsv").exists() else None}
    if (path := folder / "label_names.tsv").exists():
        sources["label_names"] = dict(line.split("\t") for line in path.read_text().splitlines())
    elif name in FEW_SHOT:
        sources["label_names"] = {label: label.replace("_", " ") for label in y.tolist()}
    if name in PAIRS:
        sources["external"] = Corpus(*load_text_corpus(folder / "external.jsonl.gz"))
    return Bunch(X=X, y=y, X_test=X_test, y_test=y_test, sources=sources)


def ours(data, encoder=None, **changes):
    return TextClassifier(**data.sources | changes, encoder=encoder, random_state=0)


def figures(model, data):
    predicted = model.fit(data.X, data.y).predict(data.X_test)
    if not isinstance(data.y, list):
        return accuracy_and_macro_f1(data.y_test, predicted)
    binarizer = MultiLabelBinarizer(sparse_output=True).fit([*data.y, *data.y_test, *predicted])
    kept = np.isin(binarizer.classes_, [label for own in data.y + data.y_test for label in own])
    return f1_scores(*(binarizer.transform(y)[:, kept] for y in (data.y_test, predicted)))


class FastText:
    """The best of a few settings on a tenth of the training rows, or its fifth for few rows."""

    def fit(self, X, y):
        self.classes, codes = np.unique(y, return_inverse=True)
        X, order = np.array(X, object), np.random.default_rng(0).permutation(len(X))
        held_out, rest = np.split(order, [len(X) // (10 if len(X) > 5000 else 5)])

        def accuracy(options):
            self._train(X[rest], codes[rest], options)
            return np.mean(self.predict(X[held_out]) == y[held_out])

        grid = [{"wordNgrams": 1}, {"wordNgrams": 2}, {"minn": 3, "maxn": 5}]
        self._train(X[order], codes[order], max(grid, key=accuracy))
        return self

    def predict(self, X):
        labels, _ = self.model.predict([self._clean(text) for text in X])
        return self.classes[[int(own[0].removeprefix("__label__")) for own in labels]]

    def _train(self, X, codes, options):
        fasttext = _peer("fasttext")
        with tempfile.TemporaryDirectory() as folder:
            lines = (
                f"__label__{c} {self._clean(text)}\n" for c, text in zip(codes, X, strict=True)
            )
            (path := Path(folder) / "train").write_text("".join(lines))
            schedule = {"epoch": max(25, 400_000 // len(X)), "lr": 1.0, "bucket": 200_000}
            self.model = fasttext.train_supervised(
                str(path), thread=1, verbose=0, **schedule, **options
            )

    def _clean(self, text):
        return " ".join("".join(c if c.isalnum() else " " for c in text.lower()).split())


class SetFit:
    """20 iterations. Its own head is weaker than this one."""

    def fit(self, X, y):
        setfit, datasets = _peer("setfit"), _peer("datasets")
        self.model = setfit.SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
        rows = {"text": X, "label": np.unique(y, return_inverse=True)[1].tolist()}
        with tempfile.TemporaryDirectory() as folder:
            options = setfit.TrainingArguments(folder, num_iterations=20, save_strategy="no")
            setfit.Trainer(self.model, options, datasets.Dataset.from_dict(rows)).train()
        self.head = LogisticRegression(alpha=0.01, max_iter=500).fit(self.model.encode(X), y)
        return self

    def predict(self, X):
        return self.head.predict(self.model.encode(X))


def _peer(name):
    try:
        return __import__(name)
    except ImportError:
        raise SkipNotImplemented(f"{name} is not installed") from None


PEERS = {
    "frozen": lambda: make_pipeline(
        SentenceEncoder(MINI_LM), LogisticRegression(alpha=0.01, max_iter=500)
    ),
    "fastText": FastText,
    "SetFit": SetFit,
}


class FewShot:
    params, param_names, timeout = (FEW_SHOT, [*ENCODERS, *PEERS]), ["data", "model"], 7200
    file = None

    def figures(self, name, model):
        data = load(name, self.file)
        return figures(PEERS[model]() if model in PEERS else ours(data, ENCODERS[model]), data)

    def track_macro_f1(self, *case):
        return self.figures(*case)["macro"]


class FullFiles(FewShot):
    params, file = (FEW_SHOT, ["none", "MiniLM", "frozen", "fastText"]), "train"


class Libraries(FewShot):
    params = ["tib_ddc_bk", "tib_ddc", "tib_bk", "go_terms"], ["none", "MiniLM", "multilingual"]


class RandomEncoder:
    def encode(self, texts):
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return np.array([np.random.default_rng(seed).normal(size=384) for seed in seeds])


class UselessSources(FewShot):
    """What a spoiled source costs, against leaving it out."""

    params = FEW_SHOT, ["label_names", "external", "encoder"]

    def figures(self, name, source):
        data, rng = load(name), np.random.default_rng(0)
        names, corpus = data.sources["label_names"], data.sources["external"]
        spoiled = {
            "label_names": dict(zip(names, rng.permutation([*names.values()]), strict=True)),
            "external": Corpus(corpus.X, rng.permutation(np.ravel(corpus.y))),
            "encoder": RandomEncoder(),
        }
        values = spoiled[source], {} if source == "label_names" else None
        with_it, without = (figures(ours(data, **{source: value}), data) for value in values)
        return {key: with_it[key] - without[key] for key in without}


class OnlyNames(FewShot):
    """On naics, without the examples of a fifth of the classes, or of all."""

    params = ["a fifth", "a fifth, names as rows", "all"], ["none", "MiniLM"]

    def figures(self, hidden, encoder):
        data = load("naics_uksic")
        classes = np.random.default_rng(0).permutation(np.unique(data.y))
        unseen = classes if hidden == "all" else classes[: len(classes) // 5]
        kept = np.flatnonzero(~np.isin(data.y, unseen))
        X, y, model = [data.X[row] for row in kept], data.y[kept], ours(data, ENCODERS[encoder])
        if hidden.endswith("rows"):
            X, y = X + [model.label_names[label] for label in classes], np.r_[y, classes]
            model.label_names = {}
        predicted = model.fit(X, y).predict(data.X_test)
        share = np.isin(predicted, unseen).mean() / np.isin(data.y_test, unseen).mean()
        return accuracy_and_macro_f1(data.y_test, predicted) | {"percent of fair": 100 * share}


class Typos(FewShot):
    """One letter of each test text is dropped, doubled, replaced, or swapped with the next."""

    params = ["noc_onet"], ["none", "MiniLM"]

    def figures(self, name, encoder):
        data, rng = load(name), np.random.default_rng(0)

        def misspell(text):
            i = rng.choice([i for i, letter in enumerate(text) if letter.isalpha()] or [0])
            own, following, other = text[i], text[i + 1 : i + 2], chr(rng.integers(97, 123))
            typo = [following, 2 * own + following, other + following, following + own]
            return text[:i] + typo[rng.integers(4)] + text[i + 2 :]

        data.X_test = [misspell(text) for text in data.X_test]
        return figures(ours(data, ENCODERS[encoder]), data)


if __name__ == "__main__":
    print_figures(globals())

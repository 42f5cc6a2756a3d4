"""
Borrowing from an external corpus
=================================

Compare single-task learning (STL) with multi-task learning (MTL) on classes with few examples.

With no argument, the corpora are generated. Otherwise name a folder that holds ``train.jsonl.gz``,
``test.jsonl.gz`` and ``external.jsonl.gz``, with ``{"text": ..., "labels": [...]}`` on each line.
"""

import argparse
import time
from pathlib import Path

from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score

from sklearn_mtl import Corpus, MTLNeighborhoodClassifier, STLClassifier, TransferPipeline
from sklearn_mtl.datasets import load_text_corpus, make_transfer_corpora


def generate():
    data = make_transfer_corpora(random_state=0)
    external = Corpus(data.X_external, data.y_external)
    return (data.X_train, data.y_train), (data.X_test, data.y_test), external


def read(folder, train_name):
    def single_label(name):
        texts, labels = load_text_corpus(folder / f"{name}.jsonl.gz")
        if any(len(own) != 1 for own in labels):
            raise ValueError(f"This example needs exactly one label for each document of {name}.")
        return texts, [own[0] for own in labels]

    external = Corpus(*load_text_corpus(folder / "external.jsonl.gz"))
    return single_label(train_name), single_label("test"), external


def compare(train, test, external, tfidf):
    (X, y), (X_test, y_test) = train, test
    print(f"{len(y)} training documents in {len(set(y))} classes; external: {external}")
    print("The first run compiles the solver, which takes a few seconds.\n")
    print("model  accuracy  macro-F1  seconds")
    for name, classifier in [("STL", STLClassifier), ("MTL", MTLNeighborhoodClassifier)]:
        steps = [
            ("tfidf", tfidf(sublinear_tf=True)),
            ("clf", classifier(n_jobs=-1, random_state=0)),
        ]
        began = time.perf_counter()
        model = TransferPipeline(steps, external=external).fit(X, y)
        seconds = time.perf_counter() - began
        predicted = model.predict(X_test)
        accuracy = accuracy_score(y_test, predicted)
        macro_f1 = f1_score(y_test, predicted, average="macro")
        print(f"{name:5}  {accuracy:8.1%}  {macro_f1:8.1%}  {seconds:7.1f}")

    print("\nWhat MTL borrowed from, and how similar it is:")
    mtl = model["clf"]
    for t, label in enumerate(mtl.classes_[:5]):
        sources = zip(mtl.neighbors_[t], mtl.neighbor_similarities_[t], strict=True)
        print(f"  {label}:", ", ".join(f"{source} ({score:.2f})" for source, score in sources))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n", 1)[1])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--train", default="train", help="the training file, without .jsonl.gz")
    arguments = parser.parse_args()
    if arguments.folder is None:
        compare(*generate(), TfidfTransformer)
    else:
        try:
            corpora = read(arguments.folder, arguments.train)
        except (OSError, ValueError) as error:
            parser.error(str(error))
        compare(*corpora, TfidfVectorizer)

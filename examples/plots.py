"""
Pictures of models and their results
====================================

Draw each display of `sklearn_mtl.plot` on generated corpora, and save the pictures in a folder.
"""

import argparse
from pathlib import Path

from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_mtl import (
    Corpus,
    MTLNeighborhoodClassifier,
    STLClassifier,
    TaxonomyFlattener,
    TLNeighborhoodClassifier,
    TopDownClassifier,
    TransferPipeline,
    plot,
)
from sklearn_mtl.datasets import make_hierarchical_corpus, make_transfer_corpora
from sklearn_mtl.model_selection import RareClassKFold


def transfer_displays():
    data = make_transfer_corpora(500, n_classes=100, n_external_samples=2000, random_state=0)
    train, test = (data.X_train, data.y_train), (data.X_test, data.y_test)
    external = Corpus(data.X_external, data.y_external)

    def pipeline(classifier):
        steps = [("tfidf", TfidfTransformer()), ("clf", classifier(random_state=0))]
        return TransferPipeline(steps, external=external)

    grid = {"clf__alpha": [0.001, 0.01, 0.1], "clf__alpha_star": [0, 0.001, 0.01, 0.1]}
    folds = RareClassKFold(2, shuffle=True, random_state=0)
    models = {
        "STL": pipeline(STLClassifier).fit(*train),
        "TL": GridSearchCV(pipeline(TLNeighborhoodClassifier), grid, cv=folds).fit(*train),
        "MTL": pipeline(MTLNeighborhoodClassifier).fit(*train),
    }
    yield "class_size", plot.ClassSizeDisplay.from_estimators(models, *test, data.y_train)
    yield "roc", plot.RocComparisonDisplay.from_estimators(models, *test)
    yield "coverage", plot.PrecisionCoverageDisplay.from_estimators(models, *test, target=0.9)
    yield "alpha_grid", plot.AlphaGridDisplay.from_estimator(models["TL"])
    yield "borrowing", plot.BorrowingDisplay.from_estimator(models["MTL"])


def taxonomy_displays():
    data = make_hierarchical_corpus(n_classes=40, topicality=0.15, random_state=0)
    model = make_pipeline(TfidfTransformer(), TopDownClassifier(data.hierarchy, random_state=0))
    model.fit(data.X_train, data.y_train)
    yield "errors", plot.TaxonomyDisplay.from_estimator(model, data.X_test, data.y_test)

    flattener = TaxonomyFlattener(hierarchy=data.hierarchy, random_state=0)
    model = make_pipeline(TfidfTransformer(), flattener).fit(data.X_train, data.y_train)
    yield "repairs", plot.TaxonomyDisplay.from_repair(model)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.split("\n\n", 1)[1])
    parser.add_argument("folder", nargs="?", type=Path, default="plots")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, display in [*transfer_displays(), *taxonomy_displays()]:
        display.figure_.savefig(folder / f"{name}.png")
        print("Saved", folder / f"{name}.png")

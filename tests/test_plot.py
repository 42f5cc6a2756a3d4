import io
import runpy
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.metrics import f1_score, roc_auc_score, roc_curve
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline

from sklearn_mtl import (
    AdaptiveTransferClassifier,
    Corpus,
    Hierarchy,
    STLClassifier,
    TaxonomyFlattener,
    TLNeighborhoodClassifier,
    TLNeighborhoodClassifierCV,
    TopDownClassifier,
)
from sklearn_mtl.datasets import make_hierarchical_corpus
from sklearn_mtl.plot import (
    AlphaGridDisplay,
    BorrowingDisplay,
    ClassSizeDisplay,
    RocComparisonDisplay,
    TaxonomyDisplay,
)

X, Y = np.eye(6), 3 * ["cat"] + 3 * ["dog"]
EXTERNAL = Corpus([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]], ["lion", "wolf"])
PETS = Hierarchy.from_paths(["life/pet/cat", "life/pet/dog", "life/oak"])


def axes():
    return Figure().subplots()


def texts(display):
    return [text.get_text() for text in display.figure_.findobj(Text)]


def test_class_size_scores_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    y_train = np.repeat(range(7), [1, 1, 4, 4, 5, 30, 12])
    y_true = rng.integers(6, size=200)
    predictions = {"a": rng.integers(7, size=200), "b": np.minimum(y_true, 3)}
    display = ClassSizeDisplay.from_predictions(y_true, predictions, y_train)
    for line, y_pred in zip(display.lines_, predictions.values(), strict=True):
        groups = [0, 1], [2, 3, 4], [5]
        expected = [f1_score(y_true, y_pred, labels=group, average="macro") for group in groups]
        np.testing.assert_allclose(line.get_ydata(), expected)
    assert {"1\n(2)", "3-5\n(3)", "21-50\n(1)"} <= set(texts(display))


@given(st.integers(0, 10**6), st.sampled_from([2, 5, 10**6]))
def test_roc_is_the_mean_of_scikit_learns_curves(seed, n_levels):
    rng = np.random.default_rng(seed)
    y, scores = np.append(range(4), rng.integers(4, size=37)), rng.integers(n_levels, size=(41, 4))
    display = RocComparisonDisplay.from_predictions(y, {"a": scores}, labels=[0, 2, 3], ax=axes())
    tasks = [(y == label, scores[:, label]) for label in (0, 2, 3)]
    assert display.roc_auc["a"] == pytest.approx(np.mean([roc_auc_score(*task) for task in tasks]))
    curves = [np.interp(display.fpr, *roc_curve(*task)[:2]) for task in tasks]
    np.testing.assert_allclose(display.tpr["a"], np.mean(curves, axis=0), atol=1e-9)


def test_roc_keeps_columns_aligned_when_the_test_labels_differ():
    scores, y = {"a": [[1, 0, 0], [0, 0, 1], [0, 1, 0]]}, ["a", "c", "unseen"]
    display = RocComparisonDisplay.from_predictions(y, scores, classes=["a", "b", "c"])
    assert display.roc_auc == {"a": 1}
    with pytest.raises(ValueError, match="classes="):
        RocComparisonDisplay.from_predictions(["a", "c", "c"], scores)


def test_roc_of_binary_and_multi_label_estimators():
    models = {"STL": STLClassifier().fit(X, Y), "NB": MultinomialNB().fit(X, Y)}
    areas = RocComparisonDisplay.from_estimators(models, X, Y).roc_auc
    assert areas == pytest.approx({"STL": 1, "NB": 1})
    indicator = np.tri(6, 3, dtype=int)
    models = {"STL": STLClassifier().fit(X, indicator)}
    assert RocComparisonDisplay.from_estimators(models, X, indicator).roc_auc == {"STL": 1}


@pytest.mark.parametrize(
    ("classifier", "attribute"),
    [
        (TLNeighborhoodClassifier, "neighbor_similarities_"),
        (AdaptiveTransferClassifier, "neighbor_weights_"),
    ],
)
def test_borrowing_bars(classifier, attribute):
    model = Pipeline([("clf", classifier())]).fit(X, Y, clf__external=EXTERNAL)
    names = {"names": {"dog": "Dogs"}, "external_names": {"wolf": "Wolves"}}
    display = BorrowingDisplay.from_estimator(model, labels=["dog"], **names)
    np.testing.assert_allclose(display.bars_.datavalues, getattr(model[-1], attribute)[1])
    assert {"Dogs", "Wolves"} <= set(texts(display))


def test_borrowing_among_many_classes():
    features = np.eye(300)
    model = TLNeighborhoodClassifier(k=1)
    model.fit(features, range(300), external=Corpus(features[:250], range(250)))
    display = BorrowingDisplay.from_estimator(model)
    assert display.bars_.datavalues.tolist() == 8 * [1] + 2 * [0]
    assert "(nothing)" in texts(display)
    with pytest.raises(ValueError, match="1 to 200 bars"):
        BorrowingDisplay.from_estimator(model, labels=range(300))
    with pytest.raises(ValueError, match="'0', which is not in classes_"):
        BorrowingDisplay.from_estimator(model, labels=["0"])


def test_alpha_grid_of_a_search_takes_the_best_over_other_parameters():
    def scoring(model, X, y):
        return model[-1].alpha + 10 * model[-1].alpha_star - model[-1].k

    grid = [
        {"clf__alpha": [2, 1], "clf__alpha_star": [0.5], "clf__k": [2, 1]},
        {"clf__alpha": [1], "clf__alpha_star": [0]},
        {"clf__alpha": [3]},
    ]
    pipeline = Pipeline([("clf", TLNeighborhoodClassifier(alpha_star=0.005))])
    search = GridSearchCV(pipeline, grid, cv=2, scoring={"sum": scoring}, refit=False)
    search.fit(X, Y, clf__external=EXTERNAL)
    display = AlphaGridDisplay.from_estimator(search, score_name="sum")
    np.testing.assert_array_equal(display.scores, [[-1, 5], [np.nan, 6]])
    assert display.ax_.patches[0].get_center().tolist() == [1, 1]
    with pytest.raises(ValueError, match=r"one of \['sum'\]"):
        AlphaGridDisplay.from_estimator(search)


def test_alpha_grid_of_a_cross_validated_estimator():
    model = TLNeighborhoodClassifierCV(alphas=[1, 0.1, 10], alpha_stars=[0.1, 0])
    model.fit(X, Y, external=EXTERNAL)
    model.scores_ = np.arange(12).reshape(2, 3, 2)
    display = AlphaGridDisplay.from_estimator(model)
    assert display.scores.tolist() == [[6, 5], [4, 3], [8, 7]]
    assert [tick.get_text() for tick in display.ax_.get_yticklabels()] == ["0.1", "1", "10"]


def test_displays_name_what_an_estimator_lacks():
    search = GridSearchCV(STLClassifier(), {"alpha": [1]}, cv=2).fit(X, Y)
    with pytest.raises(ValueError, match="both alpha and alpha_star"):
        AlphaGridDisplay.from_estimator(search)
    with pytest.raises(ValueError, match="neighbors_; got STLClassifier"):
        BorrowingDisplay.from_estimator(search)
    with pytest.raises(ValueError, match="must be a dict"):
        ClassSizeDisplay.from_estimators([search], X, Y, Y)


def extents(display):
    boxes = (path.get_extents() for path in display.boxes_.get_paths())
    return {node: (b.x0, b.y0, b.y1) for node, b in zip(display.nodes_, boxes, strict=True)}


def test_taxonomy_layout():
    expected = {"oak": (0, 0, 1), "pet": (0, 1, 3), "cat": (1, 1, 2), "dog": (1, 2, 3)}
    display = TaxonomyDisplay(PETS)
    assert extents(display.plot()) == expected
    assert extents(display.plot(max_depth=1)) == {"oak": (0, 0, 1), "pet": (0, 1, 3)}
    assert extents(display.plot(root="pet")) == {"cat": (0, 0, 1), "dog": (0, 1, 2)}
    graph = Hierarchy.from_edges([(0, 2), (1, 2), (2, 3), (1, 3)])
    assert sorted(TaxonomyDisplay(graph).plot().nodes_) == [0, 1, 2, 3]


def test_a_taxonomy_is_drawn_with_its_own_names():
    hierarchy = Hierarchy.from_edges([(1, 11), (1, 12), (1, 13)], names={11: "Oak", 12: "Elm"})
    display = TaxonomyDisplay(hierarchy).plot(axes(), names={12: "Ash"})
    assert [text.get_text() for text in display.ax_.texts] == ["Oak", "Ash", "13"]


def test_taxonomy_errors_of_an_estimator():
    model = TopDownClassifier(PETS).fit(np.eye(3), ["cat", "dog", "oak"])
    display = TaxonomyDisplay.from_estimator(model, np.eye(3), 3 * ["cat"])
    errors = dict(zip(display.nodes_, display.boxes_.get_array().filled(-1), strict=True))
    assert errors == pytest.approx({"oak": -1, "pet": 1 / 3, "cat": 2 / 3, "dog": -1})


def test_edits_are_marked():
    edits = [("rewire", "dog", "pet", "oak"), ("flatten", "pet", "life", None)]
    display = TaxonomyDisplay(PETS, edits=edits).plot()
    marks = {mark.get_label(): mark.get_paths() for mark in display.ax_.collections[1:]}
    tops = {kind: [path.get_extents().y0 for path in paths] for kind, paths in marks.items()}
    assert tops == {"Moved": [2], "Flattened": [1]}
    assert "dog\n→ oak" in texts(display)


def test_repairs_are_drawn_on_the_original_taxonomy():
    model = TaxonomyFlattener(hierarchy=PETS, method="level").fit(np.eye(3), ["cat", "dog", "oak"])
    assert {"pet", "Flattened"} <= set(texts(TaxonomyDisplay.from_repair(model)))


def test_names_in_a_large_taxonomy_do_not_overlap():
    data = make_hierarchical_corpus(3000, n_classes=3000, document_length=1, random_state=0)
    display = TaxonomyDisplay(data.hierarchy).plot()
    display.figure_.draw_without_rendering()
    boxes = [text.get_window_extent() for text in display.ax_.texts]
    assert 10 < len(boxes) < 200
    for first, second in pairwise(boxes):
        assert not first.padded(-1).overlaps(second.padded(-1))


@pytest.mark.parametrize("label", [r"$\x$ or $5", "_first", "Ελληνικά, кириллица", "の"])
def test_labels_stay_text(label):
    """Bad mathtext raises, and a letter that no chosen font has warns."""
    displays = [
        ClassSizeDisplay.from_predictions(Y, {label: Y}, Y),
        RocComparisonDisplay.from_predictions(Y, {label: range(6)}),
        BorrowingDisplay({label: {label: 1}}).plot(),
        AlphaGridDisplay([[1]], [1], [1], label).plot(),
        TaxonomyDisplay(Hierarchy.from_edges([], [label])).plot(root=label),
    ]
    for display in displays:
        display.figure_.savefig(io.BytesIO(), dpi=30)
        assert any(label in text for text in texts(display))


def test_given_axes_are_used():
    ax = axes()
    assert TaxonomyDisplay(PETS).plot(ax).ax_ is ax
    assert not pyplot.get_fignums()


def test_drawing_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="Plots need matplotlib"):
        AlphaGridDisplay([[1]], [1], [1]).plot()


def test_example(monkeypatch, tmp_path):
    example = str(Path(__file__).parents[1] / "examples" / "plots.py")
    monkeypatch.setattr(sys, "argv", [example, str(tmp_path)])
    runpy.run_path(example, run_name="__main__")
    assert len(list(tmp_path.glob("*.png"))) == 7

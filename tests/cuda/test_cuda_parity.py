"""A choice of the CPU's own tests, with "cuda" as every estimator's default device."""

import pytest

import sklearn_mtl

from ..base import test_prediction as prediction
from ..engine import test_objectives as objectives
from ..flat import test_flat_classifiers as flat
from ..hierarchical import test_taxonomy_guided as guided
from ..oracles import LOSSES
from ..similarity import test_neighbors as neighbors


@pytest.fixture(autouse=True)
def cuda_by_default(card, monkeypatch):
    for name in sklearn_mtl.__all__:
        defaults = getattr(getattr(sklearn_mtl, name).__init__, "__kwdefaults__", None)
        if defaults and "device" in defaults:
            monkeypatch.setitem(defaults, "device", "cuda")


@pytest.mark.parametrize(
    ("test", "arguments"),
    [
        *[(objectives.test_stl, (loss, 34)) for loss in LOSSES],
        *[(objectives.test_ssl, (loss,)) for loss in LOSSES],
        *[(objectives.test_tl, (loss, "ina", 3)) for loss in LOSSES],
        *[(objectives.test_mtl, (loss, "npa", 2)) for loss in LOSSES],
        (objectives.test_mtl_with_different_numbers_of_neighbours, ("ina", True)),
        (objectives.test_collinear_features_of_huge_scale, ()),
        (guided.test_hier_cost_objective, ("etrd", "tree", guided.y, "log_loss")),
        (flat.test_all_rows_empty, ("log_loss", False)),
        (flat.test_all_rows_empty, ("hinge", True)),
        (flat.test_too_few_iterations_warn, (sklearn_mtl.STLClassifier,)),
        (flat.test_a_warm_start_finds_classes_that_have_moved, ()),
        (prediction.test_top_k_of_two_classes, ()),
        (neighbors.test_small_integer_matrices_match_brute_force, ()),
        (neighbors.test_dense_rows_closer_than_single_precision, ()),
        (neighbors.test_unsorted_duplicate_read_only_indices, ()),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_on_the_card(test, arguments):
    test(*arguments)

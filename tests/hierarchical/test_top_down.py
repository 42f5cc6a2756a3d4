"""The top-down classifier, against liblinear and against searches written out in full."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_expit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import LinearSVC

from sklearn_mtl import Hierarchy, STLClassifier, TopDownClassifier
from sklearn_mtl._hierarchical._top_down._policies import POLICIES
from sklearn_mtl.metrics import hierarchical_f1_score, hierarchical_scorers

from ..base.test_progress import Recorder
from ..checks import classifier_checks

EXACT = {"tol": 1e-9, "prune": 0, "random_state": 0}
UNREACHED = -1e6

# A DAG of ragged depth. "b" and "c" are labels and inner nodes, "f" is an only child, and "z" has
# no rows.
EDGES = ["ra", "rb", "rc", "ad", "ae", "be", "bg", "cf", "fh", "fi", "gj", "gk", "az"]
DAG = Hierarchy.from_edges(map(tuple, EDGES))
LABELS = np.array(list("bcdehijk"))
TREE = Hierarchy.from_paths(["a", "b/b1", "b/b2"])


def blobs(labels, n_each=12, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.tile(np.arange(len(labels)), n_each)
    X = 2 * np.eye(len(labels))[codes] + noise * rng.normal(size=(len(codes), len(labels)))
    return X, np.asarray(labels)[codes]


X, y = blobs(LABELS)


def children(node):
    return {child for parent, child in EDGES if parent == node}


def parents(node):
    return {parent for parent, child in EDGES if child == node}


def below(node):
    return {node}.union(*map(below, children(node)))


def above(node):
    return parents(node).union(*map(above, parents(node)))


def training_labels(rule, parent, child):
    """The positive labels of a branch and all that take part, straight from the definitions."""
    is_extra_leaf, everything = parent == child, set(LABELS)
    sub = {child} if is_extra_leaf else below(child)
    rivals = {parent} if is_extra_leaf else parents(child)

    def own(node):
        return {node} if node in everything else below(node)

    if rule == "per_parent":
        return sub, below(parent)
    if rule == "per_level":
        depth = dict(zip(DAG.nodes, DAG.depths, strict=True))
        level = [v for v in depth if depth[v] == depth[parent] and children(v)]
        return sub, set().union(*map(below, level))
    return {
        "siblings": (sub, set().union(*map(below, rivals))),
        "exclusive_siblings": (
            own(child),
            rivals.union(*[own(s) for p in rivals for s in children(p)]),
        ),
        "exclusive": (own(child), everything),
        "less_exclusive": (own(child), everything - sub),
        "less_inclusive": (sub, everything),
        "inclusive": (sub, everything - above(child)),
    }[rule]


@pytest.mark.parametrize("rule", ["per_parent", "per_level", *POLICIES])
def test_every_branch_matches_liblinear(rule):
    options = {"strategy": "per_node", "policy": rule} if rule in POLICIES else {"strategy": rule}
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = TopDownClassifier(DAG, alpha=2, **options, **EXACT).fit(X, y, sample_weight=weights)
    assert sorted(map("".join, model.branches_)) == sorted({*EDGES, "bb", "cc"} - {"az"})
    for (parent, child), coef, intercept in zip(
        model.branches_, model.coef_.toarray(), model.intercept_, strict=True
    ):
        positive, taking_part = training_labels(rule, parent, child)
        rows = np.isin(y, list(positive | taking_part))
        oracle = LinearSVC(C=0.5, dual=False, tol=1e-10)
        oracle.fit(X[rows], np.isin(y[rows], list(positive)), weights[rows])
        assert np.r_[coef, intercept] == pytest.approx(
            np.r_[oracle.coef_[0], oracle.intercept_], abs=1e-3
        )


def test_a_flat_hierarchy_gives_the_flat_model():
    options = {"alpha": 1, "loss": "squared_hinge", **EXACT}
    for labels in (y, y == "b"):
        ours = TopDownClassifier(**options).fit(X, labels).decision_function(X)
        flat = STLClassifier(**options).fit(X, labels).decision_function(X)
        assert ours == pytest.approx(flat, abs=1e-3)


# Search


def level_by_level(model, x, width):
    """The log-probability of each class that a plain beam search reaches, under the log loss."""
    scores = model.coef_ @ x + model.intercept_
    forks, found = set(model.branches_[:, 0]), {}
    beam = [(0.0, model.branches_[0, 0])]
    down = dict(model.hierarchy_.to_edges())
    while beam:
        candidates = []
        for log_p, fork in beam:
            for (parent, child), score in zip(model.branches_, scores, strict=True):
                if parent == fork:
                    while child not in forks and child in down:
                        child = down[child]
                    is_class = child == parent or child not in forks
                    candidates.append((log_p + log_expit(score), child, is_class))
        candidates.sort(key=lambda candidate: -candidate[0])
        if width == 1:
            candidates = [c for c in candidates if c[2] == candidates[0][2]]
        for log_p, node, is_class in candidates:
            if is_class:
                found[node] = max(log_p, found.get(node, -np.inf))
        beam = [(log_p, node) for log_p, node, is_class in candidates if not is_class][:width]
    return found


@st.composite
def taxonomies(draw, max_parents):
    """A random forest or DAG, whose leaves are all labels, and data for it."""
    n_nodes = draw(st.integers(4, 25))
    edges = [
        (parent, child)
        for child in range(2, n_nodes)
        for parent in draw(st.sets(st.integers(0, child - 1), min_size=1, max_size=max_parents))
    ]
    hierarchy = Hierarchy.from_edges(edges, range(n_nodes))
    inner_labels = draw(st.sets(st.integers(0, n_nodes - 1), min_size=2, max_size=4))
    labels = sorted({*hierarchy.nodes[hierarchy.is_leaf].tolist(), *inner_labels})
    return hierarchy, *blobs(labels, n_each=3, noise=2)


def check_search(hierarchy, X, y, width):
    model = TopDownClassifier(hierarchy, loss="log_loss", beam_width=width, random_state=0)
    if len(model.fit(X, y).classes_) == 2:
        return
    # A few rows are scored fork by fork, and a batch all at once.
    assert model.decision_function(X[:5]) == pytest.approx(
        model.decision_function(X[[*range(5)] * 2])[:5]
    )
    for x, scores in zip(X[:5], model.decision_function(X[:5]), strict=True):
        reached = {c: s for c, s in zip(model.classes_, scores, strict=True) if s > UNREACHED}
        assert {c: log_expit(s) for c, s in reached.items()} == pytest.approx(
            level_by_level(model, x, width)
        )


@given(taxonomies(max_parents=1), st.sampled_from([1, 2, 3, None]))
def test_search_of_a_forest_is_a_beam_search(problem, width):
    check_search(*problem, width)


@given(taxonomies(max_parents=3), st.sampled_from([1, None]))
def test_search_of_a_dag_finds_the_greedy_or_the_best_path(problem, width):
    check_search(*problem, width)


@given(taxonomies(max_parents=3), st.sampled_from([1, 2, None]), st.sampled_from([1, 3, 99]))
def test_predictions_agree_with_the_scores(problem, width, k):
    hierarchy, X, y = problem
    model = TopDownClassifier(hierarchy, beam_width=width, random_state=0).fit(X, y)
    X = sp.csr_array(np.r_[X, 0 * X[:1], 1e30 * X[:2]], dtype=np.float32)
    scores = model.decision_function(X)
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    labels, best = model.predict_top_k(X, k)
    assert np.isfinite(scores).all()
    assert (scores.max(axis=1) > UNREACHED).all()
    assert (model.predict(X) == model.classes_[order[:, 0]]).all()
    assert (labels == model.classes_[order]).all()
    assert (best == np.take_along_axis(scores, order, axis=1)).all()


def test_a_narrow_beam_opens_few_nodes():
    hierarchy = Hierarchy.from_edges([(1000 + leaf // 2, leaf) for leaf in range(200)])
    X = sp.eye_array(200, format="csr")
    model = TopDownClassifier(hierarchy).fit(X, np.arange(200))._model
    opened = [model.search(X, beam)[2] for beam in (1, 5, None)]
    assert opened == [200 * 2, 200 * 6, 200 * 101]


def test_large_batches_equal_single_rows():
    model = TopDownClassifier(DAG, n_jobs=2, random_state=0).fit(X, y)
    expected = np.tile([model.predict(sp.csr_matrix(x))[0] for x in X], 12)
    for container in (np.asarray, sp.csr_array, sp.coo_matrix):
        assert (model.predict(container(np.tile(X, (12, 1)))) == expected).all()


# Shapes of hierarchies


def test_a_shallow_leaf_gets_its_probability():
    X, y = blobs(["a", "b1", "b2"], noise=0.3)
    probabilities = TopDownClassifier(TREE, loss="log_loss").fit(X, y).predict_proba(X)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities[y == "a", 0].min() > 0.5
    assert not hasattr(TopDownClassifier(), "predict_proba")


def test_an_empty_leaf_is_reported_and_not_predicted():
    X, y = blobs(["a", "b1", "b2"], noise=0.3)
    for model in (
        TopDownClassifier(TREE).fit(X[y != "b2"], y[y != "b2"]),
        TopDownClassifier(TREE).fit(X, y, sample_weight=y != "b2"),
    ):
        assert model.empty_nodes_.tolist() == ["b2"]
        assert set(model.predict(X)) == {"a", "b1"}
        assert model.hierarchy_ == TREE


@pytest.mark.parametrize(
    ("paths", "labels"),
    [
        (["A/other", "A/x", "B/other"], ["A/other", "B/other", "x"]),
        (["top/parent/empty", "top/other"], ["parent", "other"]),
        (["root/a/b"], ["a", "b"]),
        (["root/a/b"], ["root", "a", "b"]),
        (["one", "two", "three"], ["one", "two", "three"]),
        ([range(3000), [0, -1]], [2999, 1500, -1]),
    ],
)
def test_awkward_shapes(paths, labels):
    hierarchy, (X, y) = Hierarchy.from_paths(paths), blobs(labels, noise=0.1)
    predicted = TopDownClassifier(hierarchy).fit(X, y).predict(X)
    assert predicted.dtype == y.dtype
    assert (predicted == y).all()
    assert hierarchical_f1_score(y, predicted, hierarchy=hierarchy) == 1


def test_one_class_has_all_the_weight():
    model = TopDownClassifier(DAG).fit(X, y, sample_weight=y == "j")
    assert set(model.predict(X)) == {"j"}


@pytest.mark.parametrize("labels", [[0.0, 1.0, 5.0, 7.0, 9.0], list("abcde"), [False, True]])
def test_a_learned_tree_has_the_labels_of_y(labels):
    X, y = blobs(labels, noise=0.2)
    model = TopDownClassifier(branching=2, max_leaves=2, random_state=0).fit(X, y)
    assert model.hierarchy_.nodes[model.hierarchy_.is_leaf].tolist() == labels
    assert model.hierarchy_.children.sum(axis=1).max() == 2
    assert model.score(X, y) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchy": TREE}, "not in the hierarchy: .*'c'"),
        ({"hierarchy": Hierarchy.from_edges([*DAG.to_edges(), ("h", "c")])}, "cycle"),
        ({"hierarchy": DAG.to_edges()}, "Hierarchy.from_edges"),
        ({"strategy": "global"}, "strategy"),
        ({"policy": "inclusive"}, "per_node"),
        ({"beam_width": 0}, "beam_width"),
        ({"branching": 1}, "branching"),
        ({"max_leaves": 1}, "max_leaves"),
        ({"feature_selection": "chi2"}, "feature_selection"),
        ({"max_features": 1.5}, "max_features"),
        ({"max_features": "all"}, "max_features"),
        ({"orphan_rate": 0}, "orphan_rate"),
        ({"orphan_rate": 0.1, "strategy": "per_level"}, "per_parent"),
    ],
)
def test_bad_parameters(options, message):
    model = TopDownClassifier(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_integer_labels_against_a_hierarchy_of_strings():
    with pytest.raises(ValueError, match=r"\[1, 2\].*did you mean .*'1'"):
        TopDownClassifier(Hierarchy.from_paths(["r/1", "r/2"])).fit(X[:2], [1, 2])


# Weights


@pytest.mark.parametrize(
    "options",
    [
        {"hierarchy": DAG},
        {"branching": 2, "max_leaves": 3},
        {"hierarchy": DAG, "feature_selection": "kruskal_wallis", "max_features": 4},
    ],
)
def test_a_weight_is_a_repetition(options):
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    model = TopDownClassifier(**options, **EXACT)
    weighted = model.fit(X, y, sample_weight=counts).decision_function(X)
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).decision_function(X)
    assert weighted == pytest.approx(repeated, abs=1e-3)


def test_class_weight_is_a_row_weight():
    by_class = TopDownClassifier(DAG, class_weight={"j": 5}, **EXACT).fit(X, y)
    by_row = TopDownClassifier(DAG, **EXACT).fit(X, y, sample_weight=np.where(y == "j", 5, 1))
    assert by_class.decision_function(X) == pytest.approx(by_row.decision_function(X))


# Several labels a row


def several_labels():
    rng = np.random.default_rng(0)
    Y = rng.random((200, len(LABELS))) < 0.2
    return 3 * Y + rng.normal(0, 0.1, Y.shape), Y.astype(np.int8)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_multi_label(container):
    X, Y = several_labels()
    model = TopDownClassifier(DAG, classes=LABELS, beam_width=1, alpha=0.01).fit(X, container(Y))
    predicted, scores = model.predict(X), model.decision_function(X)
    assert (type(predicted), predicted.dtype) == (type(container(Y)), Y.dtype)
    assert (Y.sum(axis=1) == 0).any()
    assert (sp.csr_array(predicted).toarray() == Y).all()
    assert ((scores > 0) == Y).all()
    assert scores.min() == UNREACHED
    with pytest.raises(ValueError, match="one label a row"):
        model.predict_node(X)


def test_unlabelled_rows_are_negative_even_above_a_single_class():
    X, Y = several_labels()
    Y[:, 1:] = 0
    model = TopDownClassifier(DAG, classes=LABELS)
    assert (model.fit(X, Y).predict(X) == Y).all()
    assert not model.fit(X, 0 * Y).predict(X).any()


@pytest.mark.parametrize("classes", [None, LABELS[1:], ["b"] * 8])
def test_columns_need_their_labels(classes):
    with pytest.raises(ValueError, match=r"classes must|with classes="):
        TopDownClassifier(DAG, classes=classes).fit(*several_labels())


def test_columns_may_have_numbers_and_names():
    classes, Y = [1, "a", "b"], np.eye(3, dtype=int)
    model = TopDownClassifier(Hierarchy.from_edges([(0, c) for c in classes]), classes=classes)
    assert model.fit(Y, Y).classes_.tolist() == classes


# Stopping early


def test_stopping_at_inner_nodes():
    model = TopDownClassifier(DAG, alpha=1, loss="log_loss", beam_width=1, random_state=0)
    model.fit(X, y)
    assert (model.predict_node(X, 0) == model.predict(X)).all()
    probabilities = expit(X @ model.coef_.T + model.intercept_)
    nodes = model.predict_node(X, 0.8)
    assert {"a", "d"} <= set(nodes)
    for node, row in zip(nodes, probabilities, strict=True):
        place = "r"
        while (options := np.flatnonzero(model.branches_[:, 0] == place)).size:
            best = options[row[options].argmax()]
            if (row[best] < 0.8 and place != "r") or model.branches_[best, 1] == place:
                break
            place = model.branches_[best, 1]
        assert node == place


def test_a_hidden_leaf_is_flagged_under_its_parent():
    hierarchy = Hierarchy.from_edges([(10 + leaf // 4, leaf) for leaf in range(8)])
    X, y = blobs(range(8), n_each=300, noise=0.3)
    X = np.c_[X, 5 * np.eye(2)[y // 4]]
    train = (np.arange(len(y)) < 1600) & (y != 0)
    model = TopDownClassifier(hierarchy, orphan_rate=0.05, random_state=0).fit(X[train], y[train])
    nodes, is_orphan = model.predict_orphans(X[~train])
    is_hidden = y[~train] == 0
    assert (is_orphan & (nodes == 10))[is_hidden].mean() > 0.6
    # A known row passes two nodes, each of which flags one in twenty.
    assert 0.05 < is_orphan[~is_hidden].mean() < 0.15
    assert (nodes == y[~train])[~is_hidden & ~is_orphan].mean() > 0.99
    assert not hasattr(TopDownClassifier(), "predict_orphans")


def test_orphan_thresholds_need_rows_to_hold_out():
    with pytest.raises(ValueError, match="hold out"):
        TopDownClassifier(orphan_rate=0.05).fit(np.eye(3), [0, 1, 2])


# With scikit-learn


@classifier_checks(
    [TopDownClassifier(tol=1e-3)],
    variants=[TopDownClassifier(loss="log_loss", branching=2, max_leaves=2, beam_width=1)],
)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scoring", [None, next(iter(hierarchical_scorers(DAG).values()))])
def test_grid_search(scoring):
    model = TopDownClassifier(DAG, random_state=0)
    search = GridSearchCV(model, {"alpha": [1e6, 1]}, scoring=scoring, cv=KFold(2))
    unbalanced = (y == "d") | (np.arange(len(y)) % 3 > 0)
    assert search.fit(X[unbalanced] + 5, y[unbalanced]).best_params_ == {"alpha": 1}


def test_threads_do_not_change_the_result():
    X, y = blobs(range(150), n_each=3)
    model = TopDownClassifier(branching=3, max_leaves=70, random_state=0)
    one, two = (clone(model).set_params(n_jobs=n).fit(X, y).decision_function(X) for n in (1, 2))
    assert (one == two).all()


def test_progress(capsys):
    recorder = Recorder()
    TopDownClassifier(DAG, verbose=1).set_callbacks(recorder).fit(X, y)
    stage = ["<branches", *2 * ["<block", "block>"], "branches>"]
    assert recorder.events == ["setup", "<fit", *stage, "fit>", "teardown"]
    assert "branches: block 2 of 2" in capsys.readouterr().out


def test_memory_follows_the_kept_weights():
    X = sp.random_array((2000, 100_000), density=1e-4, format="csr", rng=0)
    hierarchy = Hierarchy.from_edges([(5000 + leaf // 2, leaf) for leaf in range(1000)])
    model = TopDownClassifier(hierarchy).fit(X, np.arange(2000) % 1000)
    tracemalloc.start()
    model.fit(X, np.arange(2000) % 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.coef_.shape == (1500, 100_000)  # 600 MB if it were dense.
    assert peak < 5e6 + 4 * 8 * model.coef_.nnz < 60e6


def damaged(**arrays):
    X = sp.csr_array(np.eye(2, len(LABELS)) + np.eye(2, len(LABELS), 3))
    for name, values in arrays.items():
        setattr(X, name, np.array(values, getattr(X, name).dtype))
    return X


@pytest.mark.parametrize(
    "bad",
    [
        damaged(indices=[0, 8, 1, 4]),
        damaged(indices=[-1, 3, 1, 4]),
        damaged(indices=[0, 3, 1]),
        damaged(indptr=[0, 9, 4]),
        damaged(indptr=[0, -2, 4]),
        damaged(indptr=[1, 2, 4]),
        damaged(indptr=[0, 4]),
        damaged(data=[1, np.nan, 1, 1]),
        damaged(data=[1, 1, 1, -np.inf]),
        damaged()[:0],
        damaged()[:, 1:],
        damaged()[0],
    ],
)
def test_the_fast_path_is_as_strict(bad):
    for model in (TopDownClassifier(), STLClassifier()):
        with pytest.raises(ValueError, match=r"malformed|NaN|infinity|0 sample|features|dimens"):
            model.fit(X, y).predict(bad)


def test_unsorted_indices_and_missing_names_take_the_slow_path():
    model, messy = TopDownClassifier(DAG).fit(X, y), damaged(indices=[3, 0, 1, 1])
    assert model.decision_function(messy) == pytest.approx(model.decision_function(messy.toarray()))
    assert messy.indices.tolist() == [3, 0, 1, 1]
    with pytest.warns(UserWarning, match="feature names"):
        model.fit(pd.DataFrame(X, columns=LABELS), y).predict(damaged())

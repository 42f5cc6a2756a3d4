import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_mtl import Corpus, Embedded, TextClassifier
from sklearn_mtl._blended import Familiarity

from .trades import HIERARCHY, titles

TEXTS, Y = titles(10)
FOREIGN = ["where is my new credit card", "what will the weather be", "zzzz dentist qqqq xxyy", ""]


def best(model, texts):
    return model.predict_proba(texts).max(axis=1)


@pytest.mark.parametrize("external", [None, Corpus(FOREIGN[:2], ["bank", "weather"])])
def test_foreign_texts_are_unsure_and_typos_are_not(external):
    model = TextClassifier(HIERARCHY, external=external, random_state=0).fit(TEXTS, Y)
    assert best(model, FOREIGN).max() < 0.45
    assert best(model, ["dentist", "senior dentist teeht", "head plumbr drains"]).min() > 0.6
    probabilities = model.predict_top_k(FOREIGN, 1, probabilities=True)[1][:, 0]
    assert probabilities == pytest.approx(best(model, FOREIGN))


@pytest.mark.parametrize("y", [Y, [code < "2" for code in Y], [(code, code[0]) for code in Y]])
def test_doubt_keeps_the_ranking_and_spares_most_own_texts(y):
    model, own = TextClassifier(random_state=0).fit(TEXTS, y), titles(30, seed=1)[0]
    doubted, ranked = best(model, FOREIGN + own), model.predict_top_k(FOREIGN[:3] + own, 9)[0]
    model.estimator_._familiarity = None
    loss = best(model, FOREIGN + own) - doubted
    assert (model.predict_top_k(FOREIGN[:3] + own, 9)[0] == ranked).all()
    assert loss[:4].min() > 0
    assert loss[4:].mean() < 0.01


def test_blank_texts_that_were_labelled_keep_their_confidence():
    model = TextClassifier(random_state=0).fit([*TEXTS, ""], [*Y, "none"])
    doubted = best(model, [""])
    model.estimator_._familiarity = None
    assert doubted == best(model, [""])


def test_a_rare_kind_of_text_is_not_doubted():
    # Most rows share one term. The others share a term with one row each.
    columns = np.r_[np.zeros(92, int), np.arange(2, 10) // 2]
    rows = sp.csr_array(np.eye(6)[columns])
    familiarity = Familiarity.learn(rows, rows[:0], np.ones(6))
    assert familiarity.of(Embedded(sp.csr_array(np.eye(6)), None)) == pytest.approx(
        [1, 1, 1, 1, 1, 0.1]
    )


def test_a_vector_vouches_for_unknown_terms():
    terms, vectors = sp.csr_array(np.eye(3)[[0, 1] * 20]), np.eye(3)[[0, 1] * 20]
    familiarity = Familiarity.learn(Embedded(terms, vectors), terms[:0], np.ones(3))
    new = Embedded(sp.csr_array(np.eye(3)[[2, 2, 0]]), np.eye(3)[[0, 2, 2]])
    assert familiarity.of(new) == pytest.approx([1, 0.1, 1], abs=1e-5)


def test_texts_that_share_nothing_show_nothing():
    rows = sp.eye_array(40, format="csr")
    assert Familiarity.learn(rows, rows[:0], np.ones(40)) is None

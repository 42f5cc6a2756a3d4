import numpy as np
import pytest

from sklearn_mtl._blended._calibration import best_tempering, by_rank


@pytest.mark.parametrize(("n_classes", "most_bins"), [(2, 2), (30, 30), (3000, 150)])
def test_bins_of_ranks_give_the_tempering_of_all_classes(n_classes, most_bins):
    random = np.random.default_rng(0)
    scores = 5 * random.normal(size=(400, n_classes))
    truth = (scores / 2 + random.gumbel(size=scores.shape)).argmax(axis=1)[:, None]
    truth, rest = truth == np.arange(n_classes), (np.ones(400), np.array([0, -0.45]))
    *binned, counts = by_rank(scores, truth)
    assert len(counts) <= most_bins
    expected = best_tempering(scores, truth, *rest)
    assert best_tempering(*binned, *rest, counts) == pytest.approx(expected, abs=0.01)

import numpy as np
import pytest
from scipy import stats

from mlf.measures.intervals import average_intervals, label_intervals
from mlf.measures.sets import counts, f_from_counts, summary

RNG = np.random.default_rng(0)
TRUTH = RNG.random((40_000, 5)) < [0.5, 0.4, 0.3, 0.2, 0.15]
PREDICTED = TRUTH ^ (RNG.random(TRUTH.shape) < 0.1)


@pytest.mark.parametrize(("beta", "key"), [(1, "f1"), (2, "f_beta")])
def test_the_intervals_cover_the_whole_populations_value(beta, key):
    whole = summary(TRUTH, PREDICTED, beta)
    values = [whole[f"{average}_{key}"] for average in ("instance", "micro", "macro")]
    values = np.r_[values, f_from_counts(*counts(TRUTH, PREDICTED, axis=0), beta)]
    covered = []
    for rows in np.arange(len(TRUTH)).reshape(400, 100):
        sample = TRUTH[rows], PREDICTED[rows]
        ends = np.r_[
            list(average_intervals(*sample, beta).values()),
            label_intervals(*counts(*sample, axis=0), beta),
        ]
        covered.append((ends[:, 0] <= values) & (values <= ends[:, 1]))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_a_perfect_score_gets_wilsons_interval():
    truth = np.ones((20, 1), bool)
    expected = stats.binomtest(20, 20).proportion_ci(method="wilson")
    for ends in average_intervals(truth, truth, 1).values():
        assert ends == pytest.approx(list(expected))
    nothing = average_intervals(~truth, ~truth, 1)
    assert all(0 < low < high == 1 for low, high in nothing.values())

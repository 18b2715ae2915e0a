import numpy as np
import pytest
from scipy.stats import binomtest

from mlf.measures.bounds import BoundCurve, binomial_bound, trials_needed


def test_without_groups_the_bound_on_flags_is_clopper_and_pearsons():
    values = (np.random.default_rng(0).random(200) < 0.8).astype(float)
    curve = BoundCurve.of(np.ones(200), np.ones(200), values, np.arange(200), np.ones(200))
    peer = binomtest(int(values.sum()), 200, alternative="greater").proportion_ci(0.9).low
    assert curve.bounds[-1] == pytest.approx(peer, abs=1e-4)
    assert binomial_bound(values.mean(), 200) == pytest.approx(peer)
    assert (trials_needed(0.9), trials_needed(0.95)) == (22, 45)


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize("flattery", [0.0, 0.1])
def test_a_cut_misses_its_target_in_at_most_one_case_in_ten(n_copies, flattery):
    """Scores are uniform, so the true mean above a threshold t is (1 + t) / 2."""
    rng, n_missed, n_made = np.random.default_rng(1), 0, 0
    for _ in range(400):
        scores = rng.random(300)
        values = (rng.random(300) < scores).astype(float)
        groups = np.repeat(np.arange(300), n_copies)
        forecasts = (scores + flattery).clip(max=1)
        curve = BoundCurve.of(
            scores[groups], forecasts[groups], values[groups], groups, np.ones(len(groups))
        )
        if (k := curve.cut(0.75)) is not None:
            n_made += 1
            n_missed += (1 + curve.thresholds[k]) / 2 < 0.75
    assert n_made > 350 and 8 < n_missed < 52  # 40 would be the most, and 6 its deviation

import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from mlf.decode.calibration import EDGES, Calibrator, Tally
from mlf.decode.marginals import Marginals
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut
from mlf.splits.split import Split


def one_pair(values):
    ones = np.ones(1, np.intp)
    return Marginals(values[:, None].astype("f"), 0 * ones, ones, np.zeros(len(values), "f"), 1)


@pytest.mark.parametrize("seed", range(5))
def test_the_curve_runs_through_the_steps_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    values = rng.choice(EDGES[300:-2], 3000).astype(float)  # binning changes no such value
    hits = rng.random(3000) < values**0.5
    calibrator = Calibrator.fit("pooled", Tally.of(one_pair(values), Split(hits[:, None]), 1))

    steps = IsotonicRegression().fit_transform(values, hits).round(9)
    levels = np.unique(steps)
    centres = np.array([values[steps == level].mean() for level in levels])
    assert len(levels) > 8
    # Between two edges the stored curve is straight, so it can cut a corner at a centre.
    below = np.searchsorted(EDGES, centres, side="right") - 1
    for edge in (below, below + 1):
        expected = np.interp(EDGES[edge], np.r_[0, centres], np.r_[0, levels])
        assert calibrator(one_pair(EDGES[edge])).values[:, 0] == pytest.approx(expected, abs=1e-5)


def biased_toward_small_sets(n_rows, seed):
    """Return marginals that underrate larger sets, the true ones, and sets drawn from those."""
    rng = np.random.default_rng(seed)
    support = Support.of(
        np.unpackbits(np.arange(1, 16, dtype=np.uint8)[:, None], axis=1)[:, 4:] > 0
    )
    scores = rng.normal(size=(n_rows, 4)) @ support.sets.T.toarray()
    drawn = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    biased = support.marginals(scores - 1.5 * support.sizes)
    return biased, support.marginals(scores), support.sets[drawn] > 0


def test_a_fit_for_each_size_mends_a_bias_that_one_fit_cannot():
    biased, true, Y = biased_toward_small_sets(5000, 0)
    held_out = HeldOut([(biased, Split(Y))], 1.0)
    pooled, per_size = (
        np.abs(held_out.calibrator(kind)(biased).values - true.values).mean()
        for kind in ("pooled", "per-size")
    )
    assert per_size < 0.5 * pooled
    assert held_out.settle("auto").startswith("per-size")


def test_a_part_is_calibrated_without_its_own_labels():
    (first, _, Y), (second, _, other) = (biased_toward_small_sets(300, seed) for seed in (0, 1))
    honest, garbled = (
        HeldOut([(first, Split(y)), (second, Split(other))], 1.0) for y in (Y, Y[::-1])
    )
    assert np.array_equal(*(each.calibrated("pooled", 0).values for each in (honest, garbled)))
    assert not np.array_equal(*(each.calibrated("pooled", 1).values for each in (honest, garbled)))


def test_unnormalised_marginals_sum_the_model_over_the_support_alone():
    support = Support.of(np.array([[0, 0], [1, 0], [1, 1]], bool))
    marginals = support.marginals(np.log([[0.1, 0.2, 0.3]])).unnormalised()
    assert marginals.by_label()[0] == pytest.approx([0.5, 0.3])
    assert marginals.empty == pytest.approx([0.1])

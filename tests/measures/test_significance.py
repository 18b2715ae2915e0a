from itertools import product

import numpy as np
import pytest
from scipy import stats

from mlf.measures import significance
from mlf.measures.resampling import label_tally, paired_test, row_tally
from mlf.measures.sets import counts, summary


def predictions(n_rows, flipped):
    rng = np.random.default_rng(0)
    truth = rng.random((n_rows, 5)) < [0.5, 0.3, 0.3, 0.1, 0.02]
    good = truth ^ (rng.random(truth.shape) < 0.15)
    return truth, good, good ^ (rng.random(truth.shape) < flipped)


def compared(truth, a, b):
    by_row = (row_tally(np.column_stack(counts(truth, each, axis=1)), 5) for each in (a, b))
    return paired_test(*by_row) | paired_test(label_tally(truth, a), label_tally(truth, b))


def gaps(truth, a, b):
    first, second = summary(truth, a), summary(truth, b)
    return np.array([second[name] - first[name] for name in sorted(first)])


def test_intervals_agree_with_scipy():
    truth, a, b = predictions(300, 0.05)
    found = [result for _, result in sorted(compared(truth, a, b).items())]
    peer = stats.bootstrap(
        (np.arange(300),),
        lambda rows: gaps(truth[rows], a[rows], b[rows]),
        n_resamples=2000,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert [each["difference"] for each in found] == pytest.approx(gaps(truth, a, b))
    for bound in ("low", "high"):
        error = [each[bound] for each in found] - getattr(peer, bound)
        assert (np.abs(error) < 0.08 * (peer.high - peer.low)).all()


def test_p_values_agree_with_every_swap_of_few_rows():
    truth, a, b = predictions(10, 0.3)
    swaps = (np.array(each)[:, None] for each in product([False, True], repeat=10))
    null = np.array([gaps(truth, np.where(s, b, a), np.where(s, a, b)) for s in swaps])
    exact = (np.abs(null) >= np.abs(gaps(truth, a, b)) - 1e-12).mean(axis=0)
    found = [result["p"] for _, result in sorted(compared(truth, a, b).items())]
    assert found == pytest.approx(exact, abs=0.035) and np.ptp(exact) > 0.2


def test_equal_predictions_do_not_differ():
    truth, a, _ = predictions(30, 0)
    assert {(r["low"], r["high"], r["p"]) for r in compared(truth, a, a).values()} == {(0, 0, 1)}


@pytest.mark.parametrize(("n_methods", "q"), [(2, 1.960), (4, 2.569), (10, 3.164)])
def test_critical_differences_are_those_of_demsars_table(n_methods, q):
    gap = significance.critical_difference(n_methods, 14)
    assert gap == pytest.approx(q * np.sqrt(n_methods * (n_methods + 1) / (6 * 14)), rel=3e-4)
    assert significance.nemenyi(-gap, n_methods, 14) == pytest.approx(0.05)


def test_tests_over_data_sets_have_their_textbook_values():
    scores = np.arange(3)[:, None] * np.arange(1.0, 7)  # the same order on six data sets
    assert significance.mean_ranks(scores).tolist() == [3, 2, 1]
    assert significance.friedman(scores) == pytest.approx((12, np.exp(-6)))
    assert significance.wilcoxon(scores[0], scores[1]) == pytest.approx(2 / 2**6)
    assert significance.wins_ties_losses(np.array([0.1 + 0.2, 2, 0, 0]), np.r_[0.3, 1, 1, 1]) == (
        1,
        1,
        2,
    )
    assert significance.friedman(0 * scores) == (0, 1)
    assert significance.wilcoxon(scores[1], scores[1]) == 1

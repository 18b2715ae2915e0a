import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from mlf.errors import InputError
from mlf.measures.precision import LEAST_PREDICTED, PrecisionCurve


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("wanted", [0.3, 0.6, 0.8])
def test_a_point_has_the_highest_recall_at_its_precision(seed, wanted):
    rng = np.random.default_rng(seed)
    scores = rng.random(400).round(2).astype(np.float32)  # with ties
    hit = rng.random(400) < scores
    point = PrecisionCurve.of(scores, hit, hit.sum()).at(wanted)
    on = scores > point.threshold
    assert point[1:] == pytest.approx((hit[on].mean(), hit[on].sum() / hit.sum(), on.sum()))
    precision, recall, _ = precision_recall_curve(hit, scores)
    assert point.recall == pytest.approx(recall[precision >= wanted].max())


def test_a_few_lucky_labels_promise_nothing():
    hit = np.r_[np.ones(LEAST_PREDICTED - 1), np.zeros(11), np.ones(5)] > 0
    curve = PrecisionCurve.of(-np.arange(25.0), hit, 14)
    with pytest.raises(InputError, match=r"reached a precision of 0\.56, not 0\.9"):
        curve.at(0.9)

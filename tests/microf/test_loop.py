import numpy as np
import pytest

from mlf.decode.thresholds import Cuts, micro_thresholds
from mlf.measures.sets import micro_f
from mlf.microf.loop import Binary, climb
from mlf.models.order import label_order


class Thresholds:
    """A learner whose features are the labels' scores."""

    def __init__(self, seed, beta=1.0):
        rng = np.random.default_rng(seed)
        self.Y, self.beta = rng.random((80, 7)) < rng.uniform(0.05, 0.5, 7), beta
        self.scores = (rng.normal(size=self.Y.shape) + rng.uniform(0, 3, 7) * self.Y).round(1)

    def first_pass(self):
        return [self.retrain(label, 0.0, 0.0) for label in range(7)]

    def retrain(self, label, numerator, denominator):
        scores, truth = self.scores[:, label], self.Y[:, label]
        threshold = Cuts.of(scores, truth).best(self.beta, numerator, denominator)
        return Binary.counted(np.r_[np.eye(7)[label], -threshold], scores > threshold, truth)


def run(learner, order="given", **options):
    visits = label_order(learner.Y, order, 0)
    binaries, trace = climb(learner, learner.first_pass(), visits, beta=learner.beta, **options)
    return learner.scores + [binary.weights[-1] for binary in binaries] > 0, trace


@pytest.mark.parametrize("order", ["given", "frequency", "random"])
@pytest.mark.parametrize("beta", [0.5, 1.0, 2.0])
def test_an_exact_learner_reaches_the_global_maximum(order, beta):
    for seed in range(10):
        learner = Thresholds(seed, beta)
        predicted, trace = run(learner, order, held_out=(learner.scores, learner.Y))
        best = learner.scores > micro_thresholds(learner.scores, learner.Y, beta)
        assert trace["train"][-1] == pytest.approx(micro_f(learner.Y, best, beta))
        assert trace["train"][-1] == pytest.approx(micro_f(learner.Y, predicted, beta))
        assert trace["held_out"] == trace["train"]


def test_a_worse_classifier_is_not_kept():
    class Worsening(Thresholds):
        def retrain(self, label, numerator, denominator):
            if denominator and label % 2:
                return Binary.counted(
                    np.r_[np.eye(7)[label], 99], np.ones(80, bool), self.Y[:, label]
                )
            return super().retrain(label, numerator, denominator)

    learner = Worsening(0)
    predicted, trace = run(learner)
    rises = np.diff(trace["train"])
    assert rises.min() == 0
    assert trace["updated"] == list(1 + np.flatnonzero(rises)) != []
    assert not predicted[:, 1::2].all(axis=0).any()


def test_stopping_rules():
    _, whole = run(Thresholds(0))
    assert whole["loops"] >= 3
    assert len(whole["train"]) == 1 + 7 * (whole["loops"] - 1)
    assert whole["train"][-8] == whole["train"][-1] > whole["train"][-15]
    for options, loops in ({"max_loops": 1}, 1), ({"max_loops": 2}, 2), ({"min_gain": 0.5}, 2):
        _, trace = run(Thresholds(0), **options)
        assert trace["loops"] == loops
        assert trace["train"] == whole["train"][: 1 + 7 * (loops - 1)]


def test_orders():
    Y = np.arange(9)[:, None] < [2, 7, 0, 7, 3]
    assert list(label_order(Y, "frequency", 0)) == [1, 3, 4, 0, 2]
    first, again, other = (list(label_order(Y, "random", seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert sorted(first) == list(label_order(Y, "given", 0))

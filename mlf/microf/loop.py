"""Algorithm 1 of Pillai, Fumera and Roli: raise micro-F by retraining one label at a time."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.measures.sets import f_from_counts
from mlf.system.progress import progress

logger = logging.getLogger("mlf")


@dataclass(frozen=True)
class Binary:
    """One label's classifier, and its counts on the rows that the loop scores."""

    weights: Floats  # the intercept comes last
    hits: int
    n_predicted: int
    others: tuple[float, float] = (0.0, 0.0)  # the N_k and D_k that new weights were fitted for

    @classmethod
    def counted(cls, weights: Floats, predicted: Labels, truth: Labels) -> "Binary":
        return cls(weights, int((predicted & truth).sum()), int(predicted.sum()))

    @classmethod
    def never(cls, n_features: int) -> "Binary":
        """Return the classifier of a label that has no positive training row."""
        return cls(np.append(np.zeros(n_features), -1).astype(np.float32), 0, 0)


class Learner(Protocol):
    """A binary learner that can aim at F_k, a label's F with two constants added."""

    Y: Labels  # the truth of the rows that the loop scores

    def first_pass(self) -> list[Binary]:
        """Return each label's classifier for its own F."""

    def retrain(self, label: int, numerator: float, denominator: float) -> Binary:
        """Return a classifier for `label`, given the other labels' parts of micro-F."""


def climb(
    learner: Learner,
    first: Sequence[Binary],
    order: Ints,
    *,
    beta: float = 1.0,
    max_loops: int | None = None,
    min_gain: float = 0.0,
    held_out: tuple[Matrix, Labels] | None = None,
) -> tuple[list[Binary], dict[str, Any]]:
    """Return the final classifiers and the trace. The first pass counts as loop 1.

    The trace's `train` and `held_out` hold micro-F after the first pass and then after each step.
    `updated` lists the steps, counted from 1, that replaced a classifier. `held_out` only watches.
    """
    current = list(first)
    train = _Tally(learner.Y, beta)
    watch = None if held_out is None else _Watch(*held_out, beta)
    for label, binary in enumerate(current):
        train.counts[label] = binary.hits, binary.n_predicted
        if watch:
            watch.put(label, binary)
    curve, watched, updated = [train.f()], [watch.f()] if watch else [], []

    loops = 1
    for loop in count(2) if max_loops is None else range(2, max_loops + 1):
        loops, before = loop, curve[-1]
        for label in progress(order.tolist(), desc=f"loop {loop}"):
            binary = learner.retrain(label, *train.others(label))
            train.counts[label] = binary.hits, binary.n_predicted
            if train.f() > curve[-1]:
                current[label] = binary
                updated.append(len(curve))
                if watch:
                    watch.put(label, binary)
            train.counts[label] = current[label].hits, current[label].n_predicted
            curve.append(train.f())
            if watch:
                watched.append(watch.f())
        logger.debug("loop %d: training micro-F %.4f", loop, curve[-1])
        if curve[-1] == before or curve[-1] - before < min_gain:
            break
    return current, {
        "beta": beta,
        "order": order.tolist(),
        "loops": loops,
        "updated": updated,
        "train": curve,
        "held_out": watched or None,
    }


class _Tally:
    """Each label's hits and predictions, and the micro-F that they add up to."""

    def __init__(self, Y: Labels, beta: float) -> None:
        self.beta, self.n_true = beta, Y.sum(axis=0)
        self.counts = np.zeros((Y.shape[1], 2), dtype=np.int64)

    def f(self) -> float:
        hits, n_predicted = self.counts.sum(axis=0)
        return float(f_from_counts(hits, self.n_true.sum(), n_predicted, self.beta))

    def others(self, label: int) -> tuple[float, float]:
        """Return N_k and D_k."""
        hits, n_predicted = self.counts.sum(axis=0) - self.counts[label]
        n_true = self.n_true.sum() - self.n_true[label]
        return float((1 + self.beta**2) * hits), float(self.beta**2 * n_true + n_predicted)


class _Watch(_Tally):
    """A tally on held-out rows. Columns of `Y` beyond the model's labels count as misses."""

    def __init__(self, X: Matrix, Y: Labels, beta: float) -> None:
        super().__init__(Y, beta)
        self.X, self.Y = X, Y

    def put(self, label: int, binary: Binary) -> None:
        predicted = self.X @ binary.weights[:-1] + binary.weights[-1] > 0
        self.counts[label] = (predicted & self.Y[:, label]).sum(), predicted.sum()

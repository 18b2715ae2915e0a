"""The learner that keeps elastic-net weights fixed and moves only each label's threshold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlf.core.arrays import Floats, Labels, Matrix
from mlf.decode.thresholds import cross_validate_shrinkage, label_cuts, shrink
from mlf.microf.loop import Binary
from mlf.models.br import BinaryRelevance, Regressions
from mlf.splits.examples import Fold
from mlf.splits.split import Split
from mlf.system.parallel import n_threads
from mlf.tuning.edges import warn_of_edges


class ThresholdLearner:
    """Scores thresholds on out-of-fold logits, and applies them to regressions on all of `X`.

    Each step is exact, so without shrinkage the loop ends at the highest micro-F that any
    thresholds reach (Property 1 of Pillai et al.).
    """

    def __init__(
        self,
        model: BinaryRelevance,
        X: Matrix,
        Y: Labels,
        folds: Sequence[Fold],
        shrinkages: Sequence[float],
        *,
        metric: str,
        beta: float,
        seed: int,
    ) -> None:
        self.Y, self.beta = np.concatenate([fold.Y_valid for fold in folds]), beta
        self.held = held = Split.join([fold.held for fold in folds])

        def judge(models: Sequence[Regressions], goals: Sequence[str]) -> dict[str, Any]:
            logits = [each.linear(fold.X_valid) for each, fold in zip(models, folds, strict=True)]
            scores = np.concatenate(logits)
            f = cross_validate_shrinkage(scores, held, metric, beta, seed, shrinkages)
            return {metric: (f.max(), (scores, shrinkages[int(np.argmax(f))]))}

        outcome = model.search(X, folds, judge, [metric], model.n_jobs)[metric]
        warn_of_edges(outcome.edges)
        self.settings, (self.scores, self.shrinkage) = outcome.settings, outcome.learned
        self.linear = next(model.walk(X, Y, [self.settings], n_threads(model.n_jobs))).linear
        self.cuts, self.shared = label_cuts(self.scores, self.Y, beta)
        self.trained = Y.sum(axis=0) > 0

    def first_pass(self) -> list[Binary]:
        return [self.retrain(label, 0.0, 0.0) for label in range(len(self.cuts))]

    def retrain(self, label: int, numerator: float, denominator: float) -> Binary:
        if not self.trained[label]:
            return Binary.never(self.linear.coef.shape[1])
        cuts = self.cuts[label]
        own = cuts.best(self.beta, numerator, denominator)
        threshold = shrink(own, self.shared, cuts.hits[-1], self.shrinkage)
        coef: Floats = self.linear.coef[[label]].toarray()[0]
        weights = np.append(coef, np.float32(self.linear.intercept[label] - threshold))
        return Binary.counted(weights, self.scores[:, label] > threshold, self.Y[:, label])

    def held_out(self, binaries: Sequence[Binary]) -> tuple[Floats, Split] | None:
        """Return the held-out logits less the final classifiers' thresholds, and their rows."""
        limits = self.linear.intercept - np.array([binary.weights[-1] for binary in binaries])
        return np.where(self.trained, self.scores - limits, -1.0), self.held

    def chosen(self) -> dict[str, Any]:
        # JSON has no infinity.
        shrinkage = float(self.shrinkage) if self.shrinkage < np.inf else "inf"
        return {**self.settings, "shrinkage": shrinkage}

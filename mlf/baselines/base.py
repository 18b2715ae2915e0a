"""What the baselines share: tuning for instance-F1, and prediction by a threshold on scores."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.arrays import Floats, Labels, Matrix, row_batches
from mlf.decode.thresholds import instance_threshold
from mlf.errors import InputError
from mlf.estimator import Classifier, Decisions, Fold
from mlf.measures.sets import instance_f
from mlf.parallel import single_threaded_blas
from mlf.tuning.folds import N_FOLDS, make_folds
from mlf.tuning.search import Attempt, Outcome, Plan, Search, SettingsPath

LADDER_STEP = 3.0
LADDER_LENGTH = 8


@dataclass(eq=False, repr=False, kw_only=True)
class Baseline(Classifier):
    """A comparison method. A subclass writes `_train` and `_scores`; its fields are its options."""

    cv: int = N_FOLDS
    n_jobs: int | None = None
    random_state: int = 0

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        """Tune and train. Return what was chosen, with a `threshold` unless it is 0."""
        raise NotImplementedError

    def _scores(self, X: Matrix) -> Floats:
        raise NotImplementedError

    def _fit(self, X: Matrix, Y: Labels, folds: Sequence[Fold] | None) -> None:
        with single_threaded_blas():
            self.chosen_ = self._train(X, Y, folds or make_folds(X, Y, self.cv, self.random_state))

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        if beta not in (None, 1):
            raise InputError("the baselines are tuned for F1, and take no other beta")
        with single_threaded_blas():
            batches = row_batches(X.shape[0], len(self.classes_))
            values = np.concatenate([self._scores(X[rows]) for rows in batches])
        labels = values > np.float64(self.chosen_.get("threshold", 0))
        return Decisions(labels, scores=values if scores else None)

    def rules(self) -> tuple[str, ...]:
        return ("threshold",)

    def chosen(self) -> dict[str, Any]:
        return self.chosen_


def judge(scores: Floats, Y: Labels, tune_threshold: bool) -> tuple[float, float]:
    """Return the instance-F1 of held-out scores, and the threshold that gives it."""
    threshold = instance_threshold(scores, Y) if tune_threshold else 0.0
    return instance_f(Y, scores > threshold), float(threshold)


def tune(
    folds: Sequence[Fold],
    walk: Callable[[Fold, SettingsPath, int], Iterator[Floats]],
    plan: Plan,
    n_jobs: int | None,
    *,
    tune_threshold: bool = False,
) -> dict[str, Any]:
    """Return the best settings. `walk` yields a fold's validation scores at each step of a path."""
    truth = np.concatenate([fold.Y_valid for fold in folds])

    def pooled(scores: Sequence[Floats], goals: Sequence[str]) -> dict[str, tuple[float, Any]]:
        return {"f": judge(np.concatenate(scores), truth, tune_threshold)}

    best = Search(folds, walk, pooled, n_jobs).run(plan, ["f"])["f"]
    threshold = {"threshold": best.learned} if tune_threshold else {}
    return {**best.settings, **threshold, "cv_instance_f": best.score}


def ladder(
    name: str, listed: Sequence[float] | None, first: float, step: float, **fixed: Any
) -> Plan:
    """Return the plan that tries the `listed` values, or else climbs from `first` to a peak of F.

    Multiplying by `step` weakens the penalty.
    """

    def plan(attempt: Attempt) -> Outcome:
        if listed:
            return attempt([{name: value, **fixed} for value in listed], True)

        def rung(power: int) -> Outcome:
            return attempt([{name: float(f"{first * step**power:.2g}"), **fixed}])

        best = start = rung(0)
        for direction in (1, -1):
            for power in range(1, LADDER_LENGTH):
                tried = rung(direction * power)
                # Under a strong penalty every model is alike: that plateau is no peak.
                if tried.score > best.score:
                    best = tried
                elif not (direction == 1 and tried.score == start.score == best.score):
                    break
            if best is not start:
                break
        return best

    return plan


def row_squares(X: Matrix) -> Floats:
    """Return each row's squared length."""
    return sparse.csr_array(X, dtype=np.float64).power(2).sum(axis=1)


def mean_row_square(X: Matrix) -> float:
    """Return the unit in which a useful L2 penalty is about the same for all data."""
    return float(row_squares(X).mean()) or 1.0

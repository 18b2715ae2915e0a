"""Choosing the members of `auto`: tuning each, and dropping those that add nothing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mlf.auto.ensemble import Viewed, label_logits
from mlf.auto.fitting import Fitter
from mlf.auto.members.base import BEST, Trial
from mlf.auto.plan import Plan
from mlf.auto.pool import PoolLikelihood
from mlf.auto.views import SUPERVISED
from mlf.core.arrays import FARTHEST, Floats, batch_of, row_batches
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.independent import softplus
from mlf.splits.examples import Fold
from mlf.tuning.budget import Budget, timed
from mlf.tuning.racing import MOST_STEPS, race

FITS_TO_FINISH = 3  # the fit to all rows, and predicting for the second stage, in fits to one fold
USUAL_STEPS = 4  # of a path of penalties
LEAST_WEIGHT = 0.04  # a member with a smaller share of the vote is dropped


class Tried(NamedTuple):
    """A trial with its final settings, and its model for each of the folds that judged it."""

    trial: Trial
    models: Sequence[Viewed] = ()


class MemberSearch:
    """Tunes one trial after another on `folds`.

    Under a `budget`, one fit of BR takes `unit` seconds, and each trial that is kept must be
    fitted to `n_other_folds` more.
    """

    def __init__(
        self, fitter: Fitter, folds: Sequence[Fold], budget: Budget, unit: float, n_other_folds: int
    ) -> None:
        self.fitter, self.folds = fitter, folds
        self.budget, self.unit = budget, unit
        self.n_later = n_other_folds + FITS_TO_FINISH
        self.tried: list[Tried] = []
        self.best: tuple[float, Trial] | None = None  # the regression of least loss
        self.factor = 1.0  # from the start of the first path of penalties to its best

    def run(self, plan: Plan, window: Window) -> list[Tried]:
        """Return the trials that are worth keeping, with their weights."""
        for trial in plan.trials:
            if trial.view == BEST and self.best:
                trial = replace(self.best[1], member=trial.member, is_raced=False)
            if self.tried and not self._affords(trial):
                continue
            if trial.member.has_penalty:
                self._tune(trial)
            else:
                self._add(trial)
        by_fold = list(zip(*(each.models for each in self.tried), strict=True))
        weights = vote_weights(by_fold, self.folds, window)
        if plan.is_pooled:
            in_pool = PoolLikelihood.of(by_fold, self.folds, self.fitter.request.n_jobs).weights()
            weights = (weights + _shares(in_pool[: len(weights)])) / 2
        weights = _shares(weights * (weights >= min(LEAST_WEIGHT, weights.max())))
        return [
            Tried(replace(trial, weight=weight), models)
            for (trial, models), weight in zip(self.tried, weights.tolist(), strict=True)
            if weight
        ]

    def _affords(self, trial: Trial) -> bool:
        n_fits = (USUAL_STEPS if trial.is_raced else 1) * len(self.folds) + self.n_later
        return self.budget.allows(self.unit * trial.cost * n_fits)

    def _tune(self, trial: Trial) -> None:
        first = self.fitter.first_strength(trial, self.folds[0])
        start = {"strength": first if trial.is_raced else first * self.factor, **trial.settings}
        step_seconds = self.unit * trial.member.cost * (len(self.folds) + self.n_later)
        loss, settings, models = race(
            partial(self.fitter.walk, trial),
            self.folds,
            start,
            self.fitter.request.n_jobs,
            go_on=lambda: self.budget.allows(step_seconds),
            most_steps=MOST_STEPS if trial.is_raced else 1,
        )
        if not self.tried:
            self.factor = settings["strength"] / first
        trial = replace(trial, settings=settings)
        self.tried.append(Tried(trial, models))
        is_best = self.best is None or loss < self.best[0]
        if is_best and trial.view != SUPERVISED:  # whose many weights would make a CRF slow
            self.best = loss, trial
        self.budget.reserved += self.unit * self.n_later

    def _add(self, trial: Trial) -> None:
        seconds, models = timed(lambda: self.fitter.fit_each(trial, self.folds))
        X = self.folds[0].X_valid  # what neighbours cost is their predictions
        asking = self.budget.seconds_for(lambda n: models[0].given(X[:n]), X.shape[0], 100)
        later = self.n_later * seconds / len(self.folds) + asking * (self.n_later + 3 * len(models))
        if not self.tried or self.budget.allows(later):
            self.tried.append(Tried(trial, models))
            self.budget.reserved += later


def vote_weights(
    by_fold: Sequence[Sequence[Viewed]], folds: Sequence[Fold], window: Window
) -> Floats:
    """Return each member's share in the sum of logits that best predicts the held-out labels."""
    tables = []
    for models, fold in zip(by_fold, folds, strict=True):
        width, held = max(model.width for model in models) * len(models), fold.held
        for rows in row_batches(len(held), width):
            logits = [label_logits(model.given(batch_of(fold.X_valid, rows))) for model in models]
            candidates = Candidates.best(np.max(logits, axis=0), window.n_candidates // 2 + 1)
            weights = held.row_weights[rows, None] * np.ones(candidates.labels.shape, np.float32)
            if held.unknown is not None:
                weights *= ~candidates.gather(held.unknown[rows])
            own = [candidates.gather(each).clip(-FARTHEST, FARTHEST) for each in logits]
            columns = *own, np.ones_like(weights), candidates.gather(held.Y[rows]), weights
            tables.append(np.stack(columns, dtype=np.float32).reshape(len(columns), -1))
    table, n_members = np.hstack(tables), len(by_fold[0])
    terms, truth, weights = table[:-2], table[-2], table[-1]
    # A few cases' worth of belief in the plain mean steadies the fit on small data.
    prior, firmness = (
        np.r_[np.full(n_members, 1 / n_members), 0],
        np.r_[np.full(n_members, 20), 0.1],
    )

    def objective(own: Floats) -> tuple[float, Floats]:
        z = own.astype(np.float32) @ terms
        loss = np.sum(weights * (softplus(z) - truth * z), dtype=float)
        slope = terms @ (weights * (expit(z) - truth)) + 2 * firmness * (own - prior)
        return (loss + firmness @ (own - prior) ** 2) / len(z), slope / len(z)

    from scipy.optimize import minimize  # slow to import

    bounds = [(0, None)] * n_members + [(None, None)]
    return _shares(minimize(objective, prior, jac=True, bounds=bounds).x[:-1])


def _shares(weights: Floats) -> Floats:
    return (weights + 1e-9 * (weights.max() <= 0)) / (weights.sum() or 1e-9 * len(weights))

"""Choosing the members of `auto`: tuning each, and dropping those that add nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mlf.auto.ensemble import Viewed, label_logits
from mlf.auto.members import SUPERVISED, Member, MemberTrainer
from mlf.auto.pool import PoolLikelihood
from mlf.core.arrays import FARTHEST, Floats, row_batches
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.independent import softplus
from mlf.splits.examples import Fold
from mlf.tuning.budget import Budget, timed
from mlf.tuning.goals import RARELY_KNOWN, Goal, Judge, known_share
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Attempt, Outcome, Search, SettingsPath

ROWS_TO_TUNE = 3000  # settings are judged on the first folds that hold so many rows
# What one fit roughly costs, in fits of BR; only a budget needs these.
COSTS = {"br": 1.5, "neighbours": 3.0, "forest": 20.0, "kernel": 20.0, "crf": 12.0}
FITS_TO_FINISH = 3  # the fit to all rows, and predicting for the second stage, in fits to one fold
LEAST_WEIGHT = 0.04  # a member with a smaller share of the vote is dropped
NEARLY_ALL = 0.8  # with this share of known label sets, models are tuned over the support


def is_pooled(support: str, fold: Fold) -> bool:
    """Return whether the members get a pool: a distribution over the label sets of training."""
    if support != "auto" or fold.trained.unknown is not None:
        return support == "on"
    return known_share(fold) > RARELY_KNOWN


@dataclass(frozen=True)
class Tried:
    """A member, its model for each of the folds that tuned it, and its share of the vote."""

    member: Member
    models: Sequence[Viewed]
    weight: float = 0.0


class MemberSearch:
    """Tunes one member after another on `folds`, the cheap and useful first.

    Under a `budget`, one fit of BR takes `unit` seconds, and each member that is kept must be
    fitted `n_later` more times.
    """

    def __init__(
        self,
        trainer: MemberTrainer,
        folds: Sequence[Fold],
        beta: float,
        support: str,
        window: Window,
        budget: Budget,
        unit: float,
        n_later: int,
    ) -> None:
        self.trainer, self.folds, self.goal = trainer, folds, Goal("gfm", "per-size", beta)
        self.budget, self.unit, self.n_later = budget, unit, n_later + FITS_TO_FINISH
        self.window, self.is_pooled = window, is_pooled(support, folds[0])
        self.is_known = support == "on" or (self.is_pooled and known_share(folds[0]) > NEARLY_ALL)
        self.tried: list[Tried] = []

    def run(self) -> list[Tried]:
        """Return the members that are worth keeping."""
        trainer, linear = self.trainer, list(self.trainer.linear)
        sparse_rows = "tf-idf" in linear
        tuned = [self._regression(linear[0], (0.7, 0.2) if sparse_rows else (0.1, 0.7))]
        if trainer.has_embeddings:
            self._regression("embeddings", (0.0,))
            self._add(Member("neighbours", "embeddings", {}))
        tuned += [self._regression(view, (0.7,)) for view in linear[1:]]
        if sparse_rows:
            self._add(Member("neighbours", SUPERVISED, {}))
            self._regression(SUPERVISED, (0.2,))
        if trainer.table:
            self._add(Member("forest", "table", {}))
            tuned.append(self._regression("kernel", (0.0,)))
        if self.is_pooled:
            best = max(filter(None, tuned), key=lambda pair: pair[0])[1]
            self._add(replace(best, model="crf"))
        return self._useful()

    def _useful(self) -> list[Tried]:
        by_fold = list(zip(*(each.models for each in self.tried), strict=True))
        weights = vote_weights(by_fold, self.folds, self.window)
        if self.is_pooled:
            own = PoolLikelihood.of(by_fold, self.folds, self.trainer.n_jobs).weights()
            weights = (weights + _shares(own[: len(weights)])) / 2
        weights = _shares(weights * (weights >= min(LEAST_WEIGHT, weights.max())))
        return [
            replace(t, weight=w) for t, w in zip(self.tried, weights.tolist(), strict=True) if w
        ]

    def _affords(self, member: Member, n_steps: int) -> bool:
        if member.model not in self.trainer.models:
            return False
        cost = self.unit * COSTS[member.model] * (COSTS["kernel"] if member.view == "kernel" else 1)
        return not self.tried or self.budget.allows(
            cost * (n_steps * len(self.folds) + self.n_later)
        )

    def _regression(self, view: str, ratios: Sequence[float]) -> tuple[float, Member] | None:
        if not self._affords(member := Member("br", view, {}), 4):
            return None
        seen = self.trainer.view(view, self.folds[0])(self.folds[0].X_train)
        outcome = self._tune(member, PenaltyGrid.of(seen, None, None, ratios).search)
        self.tried.append(Tried(replace(member, settings=outcome.settings), outcome.learned))
        self.budget.reserved += self.unit * self.n_later
        return outcome.score, self.tried[-1].member

    def _tune(self, member: Member, plan: Callable[[Attempt], Outcome]) -> Outcome:
        """The outcome has `learned` the models of the best step."""
        trainer, window = self.trainer, None if self.is_known else self.window
        judge = Judge(self.folds, 0, trainer.seed, trainer.n_jobs, window)

        def walk(fold: Fold, path: SettingsPath, n_jobs: int) -> Iterator[Viewed]:
            return trainer.walk(member, fold, path, n_jobs)

        def score(models: Sequence[Viewed], goals: Sequence[Goal]) -> dict[Goal, tuple[float, Any]]:
            return {self.goal: (judge.held_out(models, self.goal.beta).score("per-size"), models)}

        def go_on() -> bool:
            return self.budget.allows(self.unit * COSTS["br"] * (len(self.folds) + self.n_later))

        return Search(self.folds, walk, score, trainer.n_jobs, go_on).run(plan, [self.goal])[
            self.goal
        ]

    def _add(self, member: Member) -> None:
        if not self._affords(member, 1):
            return
        seconds, models = timed(lambda: self.trainer.train(member, self.folds))
        X = self.folds[0].X_valid  # what neighbours cost is their predictions
        asking = self.budget.seconds_for(lambda n: models[0].given(X[:n]), X.shape[0], 100)
        later = self.n_later * seconds / len(self.folds) + asking * (self.n_later + 3 * len(models))
        if self.budget.allows(later):
            self.tried.append(Tried(member, models))
            self.budget.reserved += later


def vote_weights(
    by_fold: Sequence[Sequence[Viewed]], folds: Sequence[Fold], window: Window
) -> Floats:
    """Return each member's share in the sum of logits that best predicts the held-out labels."""
    tables = []
    for models, fold in zip(by_fold, folds, strict=True):
        width, held = max(model.width for model in models) * len(models), fold.held
        for rows in row_batches(len(held), width):
            logits = [label_logits(model.given(fold.X_valid[rows])) for model in models]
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

    bounds = [(0, None)] * n_members + [(None, None)]
    return _shares(minimize(objective, prior, jac=True, bounds=bounds).x[:-1])


def _shares(weights: Floats) -> Floats:
    return (weights + 1e-9 * (weights.max() <= 0)) / (weights.sum() or 1e-9 * len(weights))
